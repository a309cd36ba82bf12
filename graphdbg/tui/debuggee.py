"""The session that is being debugged, with all that has been found out about it so far."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, cast

from graphdbg.draw import Outline
from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import Probe, Report, StepResult, Verdict
from graphdbg.graph import Graph, Node, Value
from graphdbg.session import Session
from graphdbg.trace import RuleInfo
from graphdbg.trace.breakpoints import Breakpoint
from graphdbg.trace.lineage import Lineage
from graphdbg.tui.runs import Runs

if TYPE_CHECKING:
    from graphdbg.axes import BatchifyRefused
    from graphdbg.respell import Respelling
    from graphdbg.why import Explanation, Group, Miss


class Debuggee:
    """Jobs only add to it, through `add_result` and the trace; the rest is the UI thread's."""

    def __init__(self, session: Session) -> None:
        self.session, self.trace = session, session.trace
        self.lineage, self.runs = Lineage(self.trace), Runs(self.trace)
        self.cursor = self.trace.cursor()
        self.results: dict[int, StepResult] = {}
        self.bad: list[int] = []
        self.report: Report | None = None
        self.explanation: Explanation | None = None
        self.refusal: BatchifyRefused | None = None
        self.is_cut_short = False
        self._why_unchecked = "checking is not done yet"
        self.problems: list[str] = []

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.trace.first)

    @cached_property
    def own_rules(self) -> dict[str, RuleInfo]:
        """The rules that ran or, where a tool or files made the steps, that `why` asks about."""
        return {rule.name: rule.info for each in self.session.rule_sets for rule in each.rules}

    @property
    def miss_groups(self) -> tuple[Group, ...]:
        return self.explanation.groups if self.explanation else ()

    @property
    def respelling(self) -> Respelling | None:
        """Another tool's misses are in the graph as loaded, and have a trace of their own."""
        return cast("Respelling", self.explanation) if self.session.source.tool else None

    def group_of(self, miss: Miss | None) -> int | None:
        """The line of the list of misses that `miss` is on."""
        return next((i for i, group in enumerate(self.miss_groups) if miss in group.misses), None)

    def add_result(self, result: StepResult) -> None:
        self.results[result.index] = result
        if result.verdict.is_bad:
            self.bad.append(result.index)

    def give_up_checking(self, reason: str) -> None:
        """No step is left pending for ever."""
        self._why_unchecked = reason
        for step in self.trace.steps:
            if step.index not in self.results:
                self.add_result(StepResult(step.index, Verdict.UNCHECKED, reason=reason))

    def verdict(self, index: int) -> Verdict | None:
        result = self.results.get(index)
        return result.verdict if result else None

    def is_fusion(self, index: int) -> bool:
        return not self.trace.rules[self.trace.step(index).rule].cleanup

    def breakpoint_at(self, index: int, breakpoints: Iterable[Breakpoint]) -> Breakpoint | None:
        step, result = self.trace.step(index), self.results.get(index)
        error = result.error if result else None
        return next((point for point in breakpoints if point.hits(step, error)), None)

    def graph_with(self, node: Node, index: int) -> Graph:
        """The graph nearest to step `index` that has `node`. It holds until the cursor moves."""
        return self.cursor.seek(self.lineage.nearest_step(node, index))

    def site(self, index: int) -> Node | None:
        """The node that stands for a step: the last that it adds, or else the last it removes."""
        if index == 0:
            return None
        change = self.trace.step(index).change
        readers = [reader for reader, _ in change.previous if reader]
        return [None, *readers[:1], *change.removed, *change.added][-1]

    def has_value(self, value: Value, index: int) -> bool:
        """Whether the graph after step `index` computes `value`, or is given it."""
        node = value.producer
        if node is None:
            return value.const is not None or value in self.cursor.seek(index).inputs
        return self.knows(node) and self.lineage.nearest_step(node, index) == index

    def knows(self, node: Node) -> bool:
        """Whether any step has `node`. Those of a body or of a respelling are in none."""
        return node in self.trace.first or self.lineage.made_by(node) > 0

    def probe_for(self, index: int) -> Probe:
        """The inputs on which a step has its largest error, or else the first ones."""
        if self.report is None:
            raise GraphdbgError(f"There are no tensors: {self._why_unchecked}.")
        result, probes = self.results.get(index), self.report.probes
        telling = result.probe if result and (result.error or result.verdict.is_bad) else None
        return next((probe for probe in probes if probe.name == telling), probes[0])
