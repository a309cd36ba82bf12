"""Checking a trace: each step by its local error, then the final outputs.

Every node that the trace ever had is run once, on the inputs that it was born with. That gives
each value one tensor that never goes stale, and that a bad step does not spoil downstream. A step
then needs only its own site run again, and only where earlier steps have rewired it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from graphdbg.evaluate import compare, declared
from graphdbg.evaluate.aimed import AimedProbes
from graphdbg.evaluate.evaluator import Evaluation, Feeds, Row
from graphdbg.evaluate.generator import LEFT_PADDING
from graphdbg.evaluate.handover import baseline_of
from graphdbg.evaluate.judge import Compared, Judge
from graphdbg.evaluate.leads import leads_of
from graphdbg.evaluate.outputs import culprit, judge_final
from graphdbg.evaluate.probes import Probe
from graphdbg.evaluate.referee import Referee
from graphdbg.evaluate.report import Report, StepResult, Verdict
from graphdbg.evaluate.sites import Site, paired_outputs, site_of
from graphdbg.evaluate.stacked import check_stacked
from graphdbg.graph import Graph, Inputs, Node, Value
from graphdbg.graph.nodes import facts_of
from graphdbg.progress import Progress, silent
from graphdbg.trace import Step, Trace

# How far above a site the sum of a score and a mask is looked for.
_ATTENTION_NODES = 32


def check(
    trace: Trace,
    feeds: Feeds | None = None,
    dims: Mapping[str, int] | None = None,
    progress: Progress = silent,
    on_result: Callable[[StepResult], None] | None = None,
) -> Report:
    """Judge every step of `trace`, on the user's `feeds` if any and on generated probes.

    `dims` pins symbols in the probes. `on_result` gets each step's result, in any order, and a
    second one for a step that only the final outputs show to be bad.
    """
    return _Checker(trace, feeds, dims or {}, progress, on_result).report()


class _Checker:
    def __init__(
        self,
        trace: Trace,
        feeds: Feeds | None,
        dims: Mapping[str, int],
        progress: Progress,
        on_result: Callable[[StepResult], None] | None,
    ) -> None:
        self.trace, self.progress, self.on_result = trace, progress, on_result
        self.steps, first = trace.steps[:], trace.first
        self.limit = compare.limit_for(first)
        self.born_with = {node: first.inputs_of(node) for node in first.nodes}
        for step in self.steps:
            self.born_with.update(step.change.added)
        self.feeds, self.dims = feeds, {**dims, **declared.pinned_sizes(self.steps)}
        aliases = declared.input_aliases(self.steps)
        self.baseline = baseline_of(trace, self.born_with.__getitem__, feeds, dims, progress)
        self.history = self.baseline.evaluation
        self.results: dict[int, StepResult] = {}
        self.aimed = AimedProbes(self.baseline, trace, self.limit, aliases)

    def report(self) -> Report:
        self._check_steps()
        baseline = self.baseline
        results = [self.results[step.index] for step in self.steps]
        outputs = self._check_outputs(results)
        failures = baseline.failures[next(iter(baseline.usable))]
        return Report(
            self.trace,
            [self.results[step.index] for step in self.steps],
            outputs,
            [*baseline.usable.values(), *self.aimed.exposing],
            self.limit,
            min(failures, key=lambda failure: failure.is_unsupported, default=None),
            baseline.dropped,
            baseline.notes,
        )

    def _settle(self, result: StepResult) -> None:
        self.results[result.index] = result
        if self.on_result:
            self.on_result(result)
        self.progress("Checking steps", len(self.results), len(self.steps))

    def _check_steps(self) -> None:
        doubted, pursued = [], []
        for step, site in self._sites_in_order_of_flow():
            result = self._judge(step, site, self.history)
            if result.verdict.is_bad and not site.balanced:
                doubted.append((step, site, result))
            elif result.verdict.is_good and site.taps and (probes := self._aimed_at(step)):
                pursued.append((step, site, result, probes))
            else:
                self._settle(self._unless_untaken(step, site, result))
        for step, site, result, probes in pursued:
            exposed = next(filter(None, (self._pursue(step, site, p) for p in probes)), None)
            self._settle(exposed or self._unless_untaken(step, site, result))
        self._confirm(sorted(doubted, key=lambda entry: entry[0].index))

    def _aimed_at(self, step: Step) -> list[Probe]:
        return self.aimed.probes_for(leads_of(step.change, self.born_with.__getitem__))

    def _pursue(self, step: Step, site: Site, probe: Probe) -> StepResult | None:
        """The finding, if `probe` exposes the step."""
        result = self._judge(step, site, self.aimed.history_on(probe), {0: probe})
        return result if result.verdict.is_bad and self.aimed.confirm(probe) else None

    def _unless_untaken(self, step: Step, site: Site, result: StepResult) -> StepResult:
        """A new If is good only if its two sides agree in a branch that no probe takes too.

        If they do not, that proves no fault: a branch may rely on its condition.
        """
        for node, inputs in step.change.added.items() if result.verdict.is_good else ():
            if node.op.kind != "If" or not (condition := inputs[0]) or condition not in site.taps:
                continue
            row = self.history.row(condition)
            taken = {bool(np.all(row[column])) for column in self.baseline.usable}
            if len(taken) > 1 or not any(old.op.kind == "If" for old in step.change.removed):
                continue
            turned = tuple(np.asarray(~x) if isinstance(x, np.ndarray) else x for x in row)
            if self._judge(step, site, self.history, forced={condition: turned}).verdict.is_bad:
                branch = "else" if True in taken else "then"
                reason = f"the {branch} branch of If {node.name!r} changes, and no probe takes it"
                return StepResult(step.index, Verdict.UNCHECKED, reason=reason)
        return result

    def _sites_in_order_of_flow(self) -> list[tuple[Step, Site]]:
        """In this order one pass serves all steps, however few tensors the cache holds."""
        cursor, sites = self.trace.cursor(), []
        depth: dict[Node | None, int] = {n: i for i, n in enumerate(cursor.graph.sorted_nodes())}
        depth[None] = -1
        for step in self.steps:
            graph = cursor.seek(step.index - 1)
            if result := declared.own_result(step):
                self._settle(result)
                continue
            if declared.is_batchify(step):
                self._settle(check_stacked(self.trace, step, self.feeds, self.dims))
                continue
            site = site_of(graph, step.change)
            ends = [*site.taps, *(old for old, _ in site.pairs)]
            place = max((depth.get(value.producer, -1) for value in ends), default=-1)
            depth.update(dict.fromkeys(step.change.added, place))
            sites.append((place, step, site))
        return [entry[1:] for entry in sorted(sites, key=lambda entry: entry[0])]

    def _confirm(self, doubted: list[tuple[Step, Site, StepResult]]) -> None:
        """Judge again, on the tensors that the graph really has there, each step that may be
        bad only because its taps were made before and after some earlier, inexact step."""
        inexact = [i for i, result in self.results.items() if result.verdict is not Verdict.SAME]
        earliest = min([*inexact, *(step.index for step, _, _ in doubted)], default=0)
        cursor = self.trace.cursor()
        actual = Evaluation(cursor.graph.inputs_of, self.history.feeds, self.history.runner)
        for step, site, result in doubted:
            if step.index > earliest:
                passed = self.steps[cursor.index : step.index - 1]
                actual.follow(cursor.seek(step.index - 1), [earlier.change for earlier in passed])
                second = self._judge(step, site, actual)
                if second.verdict.is_good:
                    result = second
            self._settle(result)

    def _judge(
        self,
        step: Step,
        site: Site,
        source: Evaluation,
        probes: Mapping[int, Probe] | None = None,
        forced: Mapping[Value, Row] | None = None,
    ) -> StepResult:
        """`probes` are the columns of `source`, if not the general ones. `forced` replaces taps."""
        if not site.pairs:
            return StepResult(step.index, Verdict.SAME, 0.0)
        row_of = self._run_site(site, source, step.change.added, forced or {})

        @cache
        def referee(column: int) -> Referee:
            olds = [old for old, _ in site.pairs]
            return Referee(site.cone(olds), olds, lambda v: row_of(v)[column], self.limit)

        added, probes = step.change.added, probes or self.baseline.usable
        judge = Judge(step.index, probes, self.limit, added, referee, bool(site.taps))
        result = judge.verdict([Compared(a, b, row_of(a), row_of(b)) for a, b in site.pairs])
        if result.verdict is Verdict.UNCHECKED and (misfit := step.change.misfit()):
            return StepResult(step.index, Verdict.INVALID, reason=misfit)
        if result.exposed_by == (LEFT_PADDING.name,) and self._is_swallowed(result, site, source):
            reason = "only rounding differs, in rows that are all masked"
            return replace(result, verdict=Verdict.CLOSE, reason=reason, exposed_by=())
        return _unless_random(result, added)

    def _is_swallowed(self, result: StepResult, site: Site, source: Evaluation) -> bool:
        """Whether the sides part only by how half precision adds a mask to a score.

        Left padding masks whole rows, and the mask swallows their scores or not by rounding alone.
        """
        if self.limit == compare.FLOAT32_LIMIT or result.error in (None, math.inf):
            return False
        column = next(i for i, p in self.baseline.usable.items() if p.name == result.probe)
        ends = [value for pair in site.pairs for value in pair]
        nodes = site.widened(source.inputs_of, _ATTENTION_NODES)
        referee = Referee(nodes, ends, lambda value: source.row(value)[column], self.limit)
        return referee.finds_alike(site.pairs)

    def _run_site(
        self,
        site: Site,
        source: Evaluation,
        added: Mapping[Node, Inputs],
        forced: Mapping[Value, Row],
    ) -> Callable[[Value], Row]:
        """The rows of both sides, from the same taps. What `source` has is not run again."""
        rerun = dict(forced)

        def row_of(value: Value) -> Row:
            return rerun.get(value) or source.row(value)

        for node, inputs in site.nodes.items():
            is_held = source.inputs_of == self.history.inputs_of or node not in added
            is_rewired = not is_held or source.inputs_of(node) != inputs
            if is_rewired or any(value in rerun for value in inputs):
                rows = source.runner.run(node, inputs, row_of)
                rerun.update(zip(node.outputs, rows, strict=True))
        return row_of

    def _check_outputs(self, results: Sequence[StepResult]) -> StepResult:
        index = declared.last_comparable(self.steps)
        outputs_after = cache(partial(self._outputs_after, results))
        result = outputs_after(index)
        if result.verdict.is_bad and not any(found.verdict.is_bad for found in results):
            if blamed := culprit(results[:index], outputs_after):
                self._settle(blamed)
        elif result.verdict.is_good and self.steps and self.steps[-1].fault:
            reason = f"the run broke off at step {len(self.steps)}"
            result = StepResult(index, Verdict.UNCHECKED, reason=reason)
        # What a tool did out of sight is not in the last graph, but it is in the tool's outputs.
        unseen = [self.results[step.index] for step in self.steps if "measured" in step.details]
        return max([result, *unseen], key=lambda found: found.verdict.severity)

    def _outputs_after(self, results: Sequence[StepResult], index: int) -> StepResult:
        """Extreme probes are left out: a whole model amplifies their rounding without bound."""
        first, baseline = self.trace.first, self.baseline
        probes = {column: probe for column, probe in baseline.usable.items() if probe.ordinary}
        probes = probes or baseline.usable
        old_rows = dict(zip(first.outputs, baseline.outputs, strict=True))
        last, new_rows = first, old_rows
        if any(result.verdict is not Verdict.SAME for result in results[:index]):
            last = self.trace.graph_at(index)
            new_rows = self._outputs_of(last, list(probes))
        pairs = [
            Compared(old, new, old_rows[old], new_rows[new])
            for old, new in paired_outputs(first.interface, last.interface)
        ]
        sound = not any(result.verdict.is_bad for result in results)
        close = sum(result.verdict is Verdict.CLOSE for result in results)
        result = judge_final(
            index, first, self.history, probes, pairs, last, roundings=close, with_referee=sound
        )
        added = {node: last.inputs_of(node) for node in last.nodes if node not in first}
        return _unless_random(result, added)

    def _outputs_of(self, graph: Graph, columns: list[int]) -> dict[Value, Row]:
        # The other columns repeat the first, which costs nothing: equal operands are run once.
        feeds = self.history.feeds
        chosen = [own if i in columns else feeds[columns[0]] for i, own in enumerate(feeds)]
        self.history.clear()
        evaluation = Evaluation(graph.inputs_of, chosen, self.history.runner)
        return dict(zip(graph.outputs, evaluation.rows(graph.outputs, self.progress), strict=True))


def _unless_random(result: StepResult, added: Mapping[Node, Inputs]) -> StepResult:
    """A difference proves nothing where a new node draws random numbers of its own."""
    for node, inputs in added.items() if result.verdict is Verdict.DIFFERS else ():
        if node.op.is_random(facts_of(inputs)):
            reason = f"{node.op.kind} {node.name!r} draws new random numbers"
            return StepResult(result.index, Verdict.UNCHECKED, reason=reason)
    return result
