"""Conditions on steps, and the search for the next step that meets one."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from graphdbg.trace.lineage import every_node
from graphdbg.trace.steps import Step
from graphdbg.trace.trace import Trace


class Kind(StrEnum):
    RULE = "rule"
    OP = "op"
    NODE = "node"
    ERROR = "error"


@dataclass(frozen=True)
class Breakpoint:
    """Stops where a rule fires, an operator comes or goes, a node is touched or an error is big."""

    kind: Kind
    subject: str

    def __str__(self) -> str:
        return f"{self.kind} {'> ' if self.kind is Kind.ERROR else ''}{self.subject}"

    def hits(self, step: Step, error: float | None) -> bool:
        """Whether to stop at `step`, whose local error is `error` (None until it is checked)."""
        change = step.change
        if self.kind is Kind.RULE:
            return step.rule == self.subject
        if self.kind is Kind.ERROR:
            return error is not None and not error <= float(self.subject)
        nodes = [*change.added, *change.removed]
        if self.kind is Kind.OP:
            return any(node.op.type == self.subject for node in nodes)
        nodes += [reader for reader, _ in change.previous if reader]
        return any(node.name == self.subject for node in nodes)


def named_breakpoints(trace: Trace) -> list[Breakpoint]:
    """One for each rule, operator and node that the trace has."""
    nodes = every_node(trace).nodes
    return [
        *(Breakpoint(Kind.RULE, name) for name in list(trace.rules)),
        *(Breakpoint(Kind.OP, name) for name in sorted({node.op.type for node in nodes})),
        *(Breakpoint(Kind.NODE, name) for name in dict.fromkeys(node.name for node in nodes)),
    ]


def error_breakpoint(text: str) -> Breakpoint | None:
    """The one that "1e-6" or "error > 1e-6" means, or None if `text` is no size."""
    try:
        size = float(text.strip().removeprefix(Kind.ERROR).lstrip("> "))
    except ValueError:
        return None
    return Breakpoint(Kind.ERROR, f"{size:g}") if 0 <= size < math.inf else None


def find_step(
    trace: Trace, start: int, direction: int, wanted: Callable[[Step], bool]
) -> int | None:
    """The nearest wanted step after `start`, or before it if `direction` is -1."""
    indices = range(start + 1, len(trace) + 1) if direction > 0 else range(start - 1, 0, -1)
    return next((index for index in indices if wanted(trace.steps[index - 1])), None)
