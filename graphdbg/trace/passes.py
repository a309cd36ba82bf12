"""What each rule did over a whole trace."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from graphdbg.trace.trace import Trace


@dataclass
class Pass:
    """All the steps of one rule. `operators` counts by type: added ones up, removed ones down."""

    rule: str
    steps: list[int] = field(default_factory=list)
    operators: Counter[str] = field(default_factory=Counter)

    @property
    def growth(self) -> int:
        """By how many nodes the graph grew; negative if it shrank."""
        return self.operators.total()

    @property
    def came(self) -> list[tuple[str, int]]:
        return (+self.operators).most_common()

    @property
    def went(self) -> list[tuple[str, int]]:
        return (-self.operators).most_common()


def passes(trace: Trace) -> list[Pass]:
    """One entry per rule, in the order in which the rules first fired."""
    by_rule: dict[str, Pass] = {}
    for step in trace.steps[:]:
        entry = by_rule.setdefault(step.rule, Pass(step.rule))
        entry.steps.append(step.index)
        entry.operators.update(node.op.type for node in step.change.added)
        entry.operators.subtract(node.op.type for node in step.change.removed)
    return list(by_rule.values())
