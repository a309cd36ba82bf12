"""The answers of `why`, as plain data."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from graphdbg.graph import Node


class Cause(StrEnum):
    FOREIGN_NODE = "foreign node"
    OPERATOR = "wrong operator"
    CONSTANT = "wrong constant"
    NOT_CONSTANT = "not a constant"
    SOURCES = "different sources"
    ATTRIBUTE = "wrong attribute"
    GUARD = "failed guard"
    TAKEN = "taken by another step"
    UNFUSED_PART = "unfused part"
    NOT_APPLIED = "not applied"


class Fit(StrEnum):
    MATCHED = "matched"
    FOREIGN = "foreign"
    MISMATCHED = "mismatched"


class Part(NamedTuple):
    """One line of a pattern laid over the graph: what it asks for, and what is there.

    A part's operands follow it, one `depth` further in. A foreign node has no `pattern`.
    """

    depth: int
    pattern: str
    found: str
    fit: Fit
    node: Node | None = None


@dataclass(frozen=True)
class Miss:
    """One place where a rule did not fire, or took in less than it could.

    The nodes are those of the trace's last graph, and `blocker_names` what the user's own file
    calls the nodes and constants in the way. `broken_by` is the step before which the pattern was
    whole. `followers` would fire once this one did. `key` is equal for misses that are alike.
    """

    rule: str
    node: Node
    reason: str
    hint: str = ""
    cause: Cause = Cause.NOT_APPLIED
    formula: str = ""
    matched: tuple[Node, ...] = ()
    blockers: tuple[Node, ...] = ()
    blocker_names: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()
    broken_by: int | None = None
    followers: tuple[Miss, ...] = ()
    respelling: str | None = None
    key: str = ""
    root_name: str = ""

    @property
    def name(self) -> str:
        """What the user's own file calls the root."""
        return self.root_name or self.node.stem

    def held_up(self) -> Iterator[Miss]:
        """Its followers, and theirs."""
        for follower in self.followers:
            yield follower
            yield from follower.held_up()

    def as_json(self) -> dict[str, Any]:
        return {
            "rule": self.rule,
            "node": self.name,
            "blockers": list(self.blocker_names),
            "reason": self.reason,
            "hint": self.hint,
            "respelling": self.respelling,
            "cause": self.cause.value,
            "matched": list(dict.fromkeys(node.stem for node in self.matched)),
            "broken_by": self.broken_by,
            "followers": [follower.as_json() for follower in self.followers],
        }


class Group(NamedTuple):
    """The same miss in several places, such as once in each layer."""

    misses: tuple[Miss, ...]

    @property
    def first(self) -> Miss:
        return self.misses[0]

    @property
    def size(self) -> int:
        return len(self.misses)


class Tally(NamedTuple):
    rule: str
    fired: int
    missed: int


@dataclass(frozen=True)
class Explanation:
    """`misses` come nearest first. `notes` are answers that are no miss: "it fired in step 12"."""

    misses: tuple[Miss, ...]
    census: tuple[Tally, ...] = ()
    notes: tuple[str, ...] = ()

    @cached_property
    def groups(self) -> tuple[Group, ...]:
        alike: dict[tuple[str, str, str | None], list[Miss]] = {}
        for miss in self.misses:
            alike.setdefault((miss.rule, miss.key or miss.reason, miss.respelling), []).append(miss)
        return tuple(Group(tuple(misses)) for misses in alike.values())

    def as_json(self) -> dict[str, Any]:
        return {
            "misses": [miss.as_json() for miss in self.misses],
            "census": {t.rule: {"fired": t.fired, "missed": t.missed} for t in self.census},
            "notes": list(self.notes),
        }
