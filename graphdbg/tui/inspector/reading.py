"""What the inspector looks at, and all that is measured of it. This runs in a job's thread."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphdbg.evaluate import Failure, Inspector, Probe
from graphdbg.evaluate.blocks import Derived, Index
from graphdbg.evaluate.data import describe
from graphdbg.evaluate.difference import Difference, Distances, are_floats, difference, distances
from graphdbg.evaluate.measures import Span, Summary, covering, histogram, is_numeric, summarise
from graphdbg.graph import Array, Value
from graphdbg.ops.quantized import Quantization, quantization_of
from graphdbg.progress import Progress

# It has many divisors, so that a pane of any width can merge the bins evenly.
HISTOGRAM_BINS = 720


@dataclass(frozen=True)
class Subject:
    """`pair` is a value of the graph after step `span[0]` and one after `span[1]`, or None.

    `limit` is the largest error of floats that is rounding. `item` counts within a sequence.
    `real` asks for what quantised integers stand for.
    """

    pair: tuple[Value | None, Value | None]
    span: tuple[int, int]
    probe: Probe
    limit: float
    against_first: bool = False
    item: int = 0
    real: bool = False


@dataclass(frozen=True, eq=False)
class Side:
    """A value at one step. `data` is what the graph gives, and `array` the tensor that is shown.

    Where there is no such tensor, `absence` says why. Of a quantised value, `twin` is the form
    that is not shown: its real values, or its integers.
    """

    label: str
    step: int
    value: Value | None
    data: Any = None
    quantization: Quantization | None = None
    array: Array | None = None
    absence: str = ""
    summary: Summary | None = None
    counts: Array | None = None
    twin: Side | None = None


@dataclass(frozen=True, eq=False)
class Reading:
    """Both sides are drawn over `span`. Errors above `limit` are wrong."""

    before: Side
    after: Side
    span: Span | None
    difference: Difference | None = None
    limit: float = 0.0
    distances: Distances | None = None
    error_counts: Array | None = None

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.before, self.after

    @property
    def lead(self) -> Side:
        """The later of the sides that have a tensor."""
        return self.before if self.after.array is None else self.after

    def listed(self, *, before: bool) -> Side:
        return self.before if before else self.lead

    @property
    def is_quantised(self) -> bool:
        return any(side.twin for side in self.sides)

    @property
    def arrays(self) -> tuple[Array, Array]:
        """Both tensors, where there is a `difference`."""
        assert self.before.array is not None and self.after.array is not None
        return self.before.array, self.after.array

    @property
    def items(self) -> int:
        """The length of the longer sequence; 0 for plain tensors."""
        return max(len(side.data) if isinstance(side.data, list) else 0 for side in self.sides)

    @property
    def worst(self) -> Index | None:
        """The element with the largest error or, with no errors, the most extreme one."""
        if self.difference and self.difference.largest:
            return self.difference.errors.extreme
        return self.lead.summary.extreme if self.lead.summary else None


def fetch(inspector: Inspector, subject: Subject, progress: Progress) -> tuple[Side, Side]:
    """Run the graphs as far as the two values."""

    def side(label: str, value: Value | None, step: int, absence: str) -> Side:
        if value is None:
            return Side(label, step, None, absence=absence)
        data = inspector.tensor(value, step, progress)
        is_whole = is_numeric(data) and "int" in data.dtype.name
        quantization = quantization_of(inspector.trace.graph_at(step), value) if is_whole else None
        return Side(label, step, value, data, quantization)

    (old, new), (since, step) = subject.pair, subject.span
    if new and not old and since < step:
        old = inspector.counterpart(new, step, since)
    if subject.against_first and since:
        first = inspector.counterpart(old, since) if old else None
        new, step = (new, step) if new else (old, since)
        old, since = first, 0
    lacking = f"no counterpart {f'after step {since}' if since else 'in the first graph'}"
    return (
        side("before", old, since, lacking if step else "nothing comes before the first graph"),
        side("after", new, step, f"no counterpart after step {step}"),
    )


def measure(sides: tuple[Side, Side], subject: Subject, progress: Progress) -> Reading:
    opened = [_opened(side, subject, progress) for side in sides]
    span = covering(side.summary.span for side in opened if side.summary)
    before, after = (_with_histogram(side, span, progress) for side in opened)
    a, b = before.array, after.array
    if a is None or b is None or a.shape != b.shape:
        return Reading(before, after, span)
    found = difference(a, b, progress)
    reading = Reading(before, after, span, found, subject.limit * are_floats(a, b))
    if found.differing and before.summary and after.summary:
        errors = Derived(found.measure, a, b)
        nonzero = Span(math.ulp(0.0), error_span(found).high)
        return replace(
            reading,
            distances=distances(a, b, (before.summary, after.summary), progress),
            error_counts=histogram(errors, nonzero, HISTOGRAM_BINS, progress),
        )
    return reading


def error_span(found: Difference) -> Span:
    """The range that errors are drawn over. Infinite ones, and those of masks, lie beyond it."""
    return Span(0.0, found.errors.span.reach if found.errors.span else 1.0)


def _opened(side: Side, subject: Subject, progress: Progress) -> Side:
    """`side` with the tensor to show, or with the reason why there is none."""
    data = side.data
    if side.value is None:
        return side
    if isinstance(data, list):
        if subject.item >= len(data):
            return replace(side, absence=f"a {describe(data)}, with no item {subject.item}")
        data = data[subject.item]
    if isinstance(data, dict):
        data = np.array(list(data.values()))
    if isinstance(data, Failure):
        return replace(side, absence=str(data))
    if not isinstance(data, np.ndarray):
        return replace(side, absence="an optional value that holds nothing")
    plain = _summarised(side, data, progress)
    if side.quantization is None:
        return plain
    real = _summarised(side, _dequantised(data, side.quantization, progress), progress)
    return replace(real, twin=plain) if subject.real else replace(plain, twin=real)


def _summarised(side: Side, array: Array, progress: Progress) -> Side:
    summary = summarise(array, progress) if is_numeric(array) else None
    return replace(side, array=array, summary=summary)


def _dequantised(integers: Array, quantization: Quantization, progress: Progress) -> Array:
    def real(block: Array, scale: Array, zero_point: Array) -> Array:
        return Quantization(scale, zero_point).real(block).astype(np.float32)

    spread = (np.broadcast_to(array, integers.shape) for array in quantization)
    return Derived(real, integers, *spread).whole(progress)


def _with_histogram(side: Side, span: Span | None, progress: Progress) -> Side:
    if span is None or side.summary is None or side.array is None:
        return side
    return replace(side, counts=histogram(side.array, span, HISTOGRAM_BINS, progress))
