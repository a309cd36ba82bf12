"""The check of a batchify step: one run for three callers equals three single runs, stacked.

The step's `details["batchify"]` says what it did. `size` is a number or a symbol. `inputs` and
`outputs` name those that have the batch axis, each with the axis that it had before, or None for a
new one. `pinned` has the sizes that the step fixed.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from graphdbg.evaluate.compare import is_inexact
from graphdbg.evaluate.data import describe
from graphdbg.evaluate.evaluator import Evaluation, Feeds
from graphdbg.evaluate.failures import Failure
from graphdbg.evaluate.judge import Compared
from graphdbg.evaluate.limits import LARGEST_PROBE_BYTES, size_text
from graphdbg.evaluate.outputs import judge_final
from graphdbg.evaluate.probes import Probe, make_probes
from graphdbg.evaluate.report import StepResult, Verdict
from graphdbg.graph import Array, Graph
from graphdbg.trace import Step, Trace

CALLERS = 3

_Axes = Mapping[str, int | None]


def check_stacked(
    trace: Trace, step: Step, feeds: Feeds | None = None, dims: Mapping[str, int] | None = None
) -> StepResult:
    """The verdict on a batchify step. `feeds` and `dims` are for the graph before it."""
    details = step.details["batchify"]
    size, inputs = details["size"], details["inputs"]
    before, after = trace.graph_at(step.index - 1), trace.graph_at(step.index)
    sizes = {name: n for name, n in {**(dims or {}), **details["pinned"]}.items() if name != size}
    if any(axis is not None for axis in inputs.values()):
        sizes[size] = 1
    given = feeds and {name: _one_caller(data, inputs.get(name)) for name, data in feeds.items()}
    count = size if isinstance(size, int) else CALLERS
    results = [
        _check_probe(step, before, after, probe, count)
        for probe in make_probes(before, given, sizes)
        if probe.ordinary
    ]
    checked = [result for result in results if result.verdict is not Verdict.UNCHECKED]
    nothing = StepResult(step.index, Verdict.UNCHECKED, reason="no ordinary probe runs")
    return max(
        checked or results or [nothing],
        key=lambda found: (found.verdict.severity, found.error or 0),
    )


def batched_feeds(step: Step, feeds: Feeds, dims: Mapping[str, int] | None = None) -> Feeds:
    """Inputs for the graph after a batchify step, from those of the graph before it.

    An input that has the batch axis keeps its callers. Any other goes to every caller.
    """
    size, inputs = (step.details["batchify"][key] for key in ("size", "inputs"))
    moved = {n: np.moveaxis(feeds[n], axis, 0) for n, axis in inputs.items() if axis is not None}
    count = size if isinstance(size, int) else (dims or {}).get(size, CALLERS)
    count = next(map(len, moved.values()), count)
    gaining = {name: axis for name, axis in inputs.items() if axis is None}
    return _stacked([feeds], gaining, count) | moved


def first_caller(step: Step, feeds: Feeds) -> dict[str, Any]:
    """Inputs for the graph before a batchify step, from those of the graph after it."""
    inputs = step.details["batchify"]["inputs"]
    return {n: _share(data, 0, inputs[n]) if n in inputs else data for n, data in feeds.items()}


def _one_caller(data: Array, axis: int | None) -> Array:
    return data if axis is None else data.take([0], axis)


def _check_probe(step: Step, before: Graph, after: Graph, probe: Probe, count: int) -> StepResult:
    def result(verdict: Verdict, reason: str) -> StepResult:
        return StepResult(step.index, verdict, probe=probe.name, reason=reason)

    inputs, outputs = (step.details["batchify"][key] for key in ("inputs", "outputs"))
    if count * sum(probe.feeds[name].nbytes for name in inputs) > LARGEST_PROBE_BYTES:
        limit = size_text(LARGEST_PROBE_BYTES)
        return result(Verdict.UNCHECKED, f"the inputs of {count:,} callers are over {limit}")
    for callers in _callers(probe.feeds, inputs, min(count, CALLERS)):
        singles = Evaluation(before.inputs_of, callers)
        old_rows = singles.rows(before.outputs)
        failure = next((x for row in old_rows for x in row if isinstance(x, Failure)), None)
        if failure is None:
            break
    else:
        return result(Verdict.UNCHECKED, str(failure))
    # One runner serves both graphs, so that shared random numbers are drawn once. It takes a
    # column for each caller, and runs equal columns once.
    feeds = _stacked(callers, inputs, count)
    together = Evaluation(after.inputs_of, [feeds] * len(callers), singles.runner)
    pairs = []
    sides = zip(before.header.ports, before.outputs, after.outputs, old_rows, strict=True)
    for port, old, new, old_row in sides:
        data = together.row(new)[0]
        new_row = (data,) * len(callers)
        if port.name in outputs and not isinstance(data, Failure):
            if np.shape(data)[:1] != (count,):
                return result(
                    Verdict.INVALID, f"{port.name} is {describe(data)} for {count} callers"
                )
            new_row = tuple(_share(data, i, outputs[port.name]) for i in range(len(callers)))
        pairs.append(Compared(old, new, old_row, new_row))
    columns = dict.fromkeys(range(len(callers)), probe)
    found = judge_final(step.index, before, singles, columns, pairs, step.change.added)
    return replace(found, pair=None, exposed_by=found.exposed_by[:1])


def _callers(feeds: Feeds, inputs: _Axes, count: int) -> Iterator[list[Feeds]]:
    """Inputs for each caller: first all varied, then for a model that minds, only the floats."""
    rng = np.random.default_rng(0)
    floats = [name for name in inputs if is_inexact(feeds[name].dtype)]
    for names in (inputs, floats) if floats else (inputs,):
        varied = ({name: _varied(feeds[name], rng) for name in names} for _ in range(count - 1))
        yield [feeds, *({**feeds, **own} for own in varied)]


def _varied(data: Array, rng: Generator) -> Array:
    """Other contents, in the range of `data`: token ids stay valid, and signs stay."""
    if data.dtype.kind in "iub" and data.size:
        low, high = int(data.min()), int(data.max())
        low = low if low < high else min(low, 0)
        return np.asarray(rng.integers(low, high, data.shape, data.dtype.type, endpoint=True))
    shuffled = rng.permutation(data.ravel()).reshape(data.shape)
    if not is_inexact(data.dtype):
        return shuffled
    return np.asarray(shuffled * rng.uniform(0.5, 1, data.shape), data.dtype)


def _stacked(callers: Sequence[Feeds], inputs: _Axes, count: int) -> dict[str, Any]:
    feeds = dict(callers[0])
    for name, axis in inputs.items():
        each = [own[name] if axis is None else own[name].squeeze(axis) for own in callers]
        feeds[name] = np.stack(each)[np.arange(count) % len(each)]
    return feeds


def _share(data: Array, caller: int, axis: int | None) -> Array:
    """One caller's part of a batched tensor, in the shape that a single run gives."""
    part = data[caller, ...]
    return part if axis is None else np.expand_dims(part, axis)
