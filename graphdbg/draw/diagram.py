"""What a picture says, before anything has a place: cards, and the wires between them.

Scenes make diagrams. The terminal's layout and Graphviz both read them.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import TypeAlias

from graphdbg.graph import Node, Value

ModulePath: TypeAlias = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Output:
    """A graph output."""

    name: str


@dataclass(frozen=True, slots=True)
class Group:
    """A folded module, or a run of repeated ones.

    A module that the data leaves and enters again is drawn in parts, counted from 0.
    """

    paths: tuple[ModulePath, ...]
    part: int = 0


@dataclass(frozen=True, slots=True)
class Summary:
    """Stands for things that are too many to draw."""

    about: Hashable


# What a box stands for. A Value is a graph input. Keys hold across steps, panes and zoom levels.
Key: TypeAlias = Node | Value | Output | Group | Summary

# A card, and which of its outlets.
Wire: TypeAlias = tuple[Key, int]


class Detail(IntEnum):
    """The zoom levels. SLIM says what COMPACT does, in boxes of one row."""

    TINY = 0
    SLIM = 1
    COMPACT = 2
    FULL = 3

    @property
    def has_frames(self) -> bool:
        return self >= Detail.COMPACT

    @property
    def has_notes_beside(self) -> bool:
        """Such notes claim no room, but may use what is spare."""
        return Detail.TINY < self < Detail.FULL


class Status(Enum):
    """What a step does to a card: the sign before its title, and its role in the theme."""

    PLAIN = "", "box"
    CONTEXT = "", "dim"
    REMOVED = "− ", "removed"
    ADDED = "+ ", "added"
    CHANGED = "~ ", "changed"

    def __init__(self, sign: str, role: str) -> None:
        self.sign, self.role = sign, role


@dataclass(slots=True)
class Card:
    """The contents of one box.

    `inputs` are in operand order, which counts if `ordered`; None comes from outside the picture.
    `rewired` has the positions of those that the step moves. `note` describes the `values` that
    the card gives. `members` are the keys that it hides.
    """

    key: Key
    title: str
    arguments: str = ""
    note: str = ""
    inputs: tuple[Wire | None, ...] = ()
    outlets: int = 1
    values: tuple[Value, ...] = ()
    ordered: bool = False
    status: Status = Status.PLAIN
    rewired: frozenset[int] = frozenset()
    members: tuple[Key, ...] = ()

    @property
    def wires(self) -> list[Wire]:
        """Those that start here."""
        return [(self.key, outlet) for outlet in range(self.outlets)]

    @property
    def role(self) -> str:
        """The theme's role for its border."""
        return "group" if isinstance(self.key, Group) else self.status.role

    @property
    def title_role(self) -> str:
        return self.role if self.status.sign or isinstance(self.key, Group) else "text"


# It has no cycle, and every wire starts at one of its cards.
Diagram: TypeAlias = dict[Key, Card]


def wire_roles(diagram: Diagram) -> dict[Wire, str]:
    """The theme's role for each wire that a step adds, removes or moves as a whole."""
    roles: dict[Wire, str] = {}
    untouched = set()
    for card in diagram.values():
        for position, wire in enumerate(card.inputs):
            if wire is None:
                continue
            ends = diagram[wire[0]].status, card.status
            if Status.REMOVED in ends or Status.ADDED in ends:
                roles[wire] = "removed" if Status.REMOVED in ends else "added"
            elif position in card.rewired:
                roles[wire] = "changed"
            else:
                untouched.add(wire)
    return {wire: role for wire, role in roles.items() if wire not in untouched}
