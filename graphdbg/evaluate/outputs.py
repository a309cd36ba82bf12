"""The verdict on final outputs, where the small errors of many steps may have added up."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from functools import cache

from graphdbg.evaluate import compare
from graphdbg.evaluate.evaluator import Evaluation, Row
from graphdbg.evaluate.judge import Compared, Judge
from graphdbg.evaluate.probes import Probe
from graphdbg.evaluate.referee import Referee
from graphdbg.evaluate.report import StepResult, Verdict
from graphdbg.graph import Array, Graph, Node

_LONGEST_WALK = 8
# A step that multiplies the error of the outputs by less is one of many that add up.
_LEAST_JUMP = 4


def judge_outputs(
    graph: Graph, probes: Sequence[Probe], results: Sequence[Sequence[Array]], index: int = 0
) -> StepResult:
    """The verdict on what another runtime made: for each probe, a tensor for each output."""
    evaluation = Evaluation(graph.inputs_of, [probe.feeds for probe in probes])
    rows: list[Row] = list(zip(*results, strict=True))
    sides = zip(graph.outputs, graph.outputs, evaluation.rows(graph.outputs), rows, strict=True)
    pairs = [Compared(*side) for side in sides]
    return judge_final(index, graph, evaluation, dict(enumerate(probes)), pairs)


def judge_final(
    index: int,
    first: Graph,
    evaluation: Evaluation,
    probes: Mapping[int, Probe],
    pairs: Sequence[Compared],
    answerable: Container[Node] = (),
    *,
    roundings: int = 1,
    with_referee: bool = True,
) -> StepResult:
    """The verdict on `pairs`, whose old values are outputs of `first`, which `evaluation` runs.

    The errors of several `roundings`, such as steps that are close, add up as a random walk does.
    """
    limit = compare.limit_for(first)

    @cache
    def referee(column: int) -> Referee | None:
        if not with_referee:
            return None
        nodes = {node: first.inputs_of(node) for node in first.cone(first.outputs)}
        return Referee(nodes, first.outputs, lambda value: evaluation.row(value)[column], limit)

    walk = compare.FLOAT32_LIMIT * min(math.sqrt(roundings), _LONGEST_WALK)
    return Judge(index, probes, max(limit, walk), answerable, referee, is_final=True).verdict(pairs)


def culprit(
    results: Sequence[StepResult], outputs_after: Callable[[int], StepResult]
) -> StepResult | None:
    """The step that spoils the outputs, where none of `results` is bad by its local error.

    What follows may magnify a small error without bound, as a root does of a sum just below 0.
    """
    suspects = [result for result in results if result.verdict is not Verdict.SAME]
    found = bisect_left(suspects, True, key=lambda r: outputs_after(r.index).verdict.is_bad)
    if found == len(suspects):
        return None
    step, after = suspects[found], outputs_after(suspects[found].index)
    before = outputs_after(suspects[found - 1].index).error if found else 0.0
    if after.error is not None and after.error < _LEAST_JUMP * (before or 0.0):
        return None
    reason = f"no large error shows at the step itself, but from it on {after.reason}"
    return replace(after, reason=reason, pair=step.pair or after.pair)
