"""The trace, and cursors that move through it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphdbg.errors import GraphdbgError
from graphdbg.graph import Graph, Patch
from graphdbg.trace.steps import RuleInfo, Step, Stop


class Trace:
    """A first graph and a list of steps.

    One thread may `record` while others read: steps are only ever appended, and each reader moves
    a `cursor` of its own. `stop` is None until the source is done. `notes` are things that a
    reader should know about the whole trace, and `files` what no export of it may overwrite.
    """

    def __init__(self, first: Graph, name: str = "") -> None:
        self.first = first
        self.name = name or first.header.name
        self.steps: list[Step] = []
        self.rules: dict[str, RuleInfo] = {}
        self.stop: Stop | None = None
        self.notes: list[str] = []
        self.files: list[Path] = list(first.header.files)
        # The graph after the last step. It changes with each `record`, so it is the recorder's.
        self.last = first.copy()
        self._sizes = [len(first)]

    def __len__(self) -> int:
        return len(self.steps)

    def __repr__(self) -> str:
        return f"Trace({self.name!r}, {len(self)} steps)"

    def record(
        self,
        rule: RuleInfo,
        patch: Patch,
        *,
        title: str = "",
        fault: str | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> Step:
        """Apply `patch` to the last graph, as the next step."""
        change = self.last.apply(patch)
        step = Step(len(self.steps) + 1, rule.name, change, title, fault, details or {})
        self.rules.setdefault(rule.name, rule)
        self._sizes.append(len(self.last))
        self.steps.append(step)
        return step

    def step(self, index: int) -> Step:
        """Step `index`, counted from 1."""
        if self.resolve(index) == 0:
            raise GraphdbgError("step 0 is the graph as loaded: it has no patch")
        return self.steps[index - 1]

    def resolve(self, index: int | None) -> int:
        """`index` if the trace has such a step, or the last step for None."""
        if index is None:
            return len(self.steps)
        if not 0 <= index <= len(self.steps):
            raise GraphdbgError(f"there is no step {index}: the steps are 0 to {len(self.steps)}")
        return index

    def node_count(self, index: int | None = None) -> int:
        return self._sizes[self.resolve(index)]

    def rule_counts(self) -> dict[str, int]:
        return dict(Counter(step.rule for step in self.steps[:]))

    def branch(self, index: int | None = None) -> Trace:
        """A new trace with the steps up to `index`, to record others onto."""
        branch = Trace(self.first, self.name)
        for step in self.steps[:index]:
            rule, patch = self.rules[step.rule], step.change.patch
            branch.record(rule, patch, title=step.title, fault=step.fault, details=step.details)
        return branch

    def up_to(self, index: int | None) -> Trace:
        """The trace that ends after step `index`."""
        if self.resolve(index) == len(self.steps):
            return self
        short = self.branch(index)
        short.notes, short.files, short.stop = self.notes, self.files, Stop.FINISHED
        return short

    def cursor(self, index: int | None = 0) -> Cursor:
        cursor = Cursor(self)
        cursor.seek(index)
        return cursor

    def graph_at(self, index: int | None = None) -> Graph:
        """A graph of your own, as it is after step `index`: by default, the last."""
        return self.cursor(index).graph


class Cursor:
    """A graph that moves through a trace, at the cost of the patches that it passes."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.graph = trace.first.copy()
        self.index = 0

    def seek(self, index: int | None) -> Graph:
        target, steps = self.trace.resolve(index), self.trace.steps
        while self.index < target:
            self.graph.redo(steps[self.index].change)
            self.index += 1
        while self.index > target:
            self.index -= 1
            self.graph.undo(steps[self.index].change)
        return self.graph
