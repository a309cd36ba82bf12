"""Parameters in one form, whatever the opset and however the model spells them.

Each function takes an operator and its inputs' facts, and raises NotStatic where the answer
depends on something that is not known before the graph runs.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from graphdbg.graph.dims import Dim, Shape, is_fixed, is_nonnegative, maximum, minimum
from graphdbg.graph.facts import Fact
from graphdbg.graph.operators import NotStatic, Op

Facts: TypeAlias = Sequence[Fact | None]

# Exporters write "to the end" as the largest int32 or int64. No symbolic axis is that long.
TO_THE_END = 2**31 - 1


def shape_of(fact: Fact | None) -> Shape:
    if fact is None or fact.shape is None:
        raise NotStatic("rank")
    return fact.shape


def from_front(axes: Iterable[int], rank: int) -> tuple[int, ...]:
    """`axes` counted from 0. Raises ValueError for one that the rank does not have."""
    axes = tuple(axes)
    if not all(-rank <= axis < rank for axis in axes):
        raise ValueError(f"axes {list(axes)} do not fit rank {rank}")
    return tuple(axis % rank for axis in axes)


def axes_param(op: Op, inputs: Facts) -> tuple[int, ...] | None:
    axes = op.param("axes", inputs)
    return (axes,) if isinstance(axes, int) else axes


def reduced_axes(op: Op, inputs: Facts) -> tuple[int, ...]:
    """The sorted axes that a Reduce, ArgMax, ArgMin or MeanOfSquares works over."""
    rank = len(shape_of(inputs[0]))
    axes = (op.attrs["axis"],) if op.type in ("ArgMax", "ArgMin") else axes_param(op, inputs)
    if not axes:
        return () if op.attrs.get("noop_with_empty_axes") else tuple(range(rank))
    return tuple(sorted(set(from_front(axes, rank))))


def permutation(op: Op, inputs: Facts) -> tuple[int, ...]:
    perm = op.attrs.get("perm")
    if perm is None:
        return tuple(reversed(range(len(shape_of(inputs[0])))))
    axes = from_front(perm, len(perm))
    if len(set(axes)) < len(axes):
        raise ValueError(f"perm {list(perm)} repeats an axis")
    return axes


def squeezed_axes(op: Op, inputs: Facts) -> tuple[int, ...]:
    """The sorted axes of its input that a Squeeze removes."""
    shape, axes = shape_of(inputs[0]), axes_param(op, inputs)
    if axes:
        return tuple(sorted(set(from_front(axes, len(shape)))))
    # Runtimes disagree about an empty list, and a symbolic axis goes only when it happens to be 1.
    if axes is not None or not is_fixed(shape):
        raise NotStatic("axes")
    return tuple(axis for axis, dim in enumerate(shape) if dim == 1)


def unsqueezed_axes(op: Op, inputs: Facts) -> tuple[int, ...]:
    """The sorted axes of its output that an Unsqueeze adds."""
    axes = axes_param(op, inputs) or ()
    return tuple(sorted(from_front(axes, len(shape_of(inputs[0])) + len(axes))))


def softmax_axes(op: Op, inputs: Facts) -> tuple[int, ...]:
    """The axes that a Softmax, LogSoftmax or Hardmax works over: before opset 13, all the rest."""
    rank = len(shape_of(inputs[0]))
    (axis,) = from_front([op.attrs["axis"]], rank)
    return tuple(range(axis, rank)) if op.version < 13 else (axis,)


def pad_widths(op: Op, inputs: Facts) -> list[tuple[Dim, Dim]]:
    """What a Pad adds before and after each axis."""
    rank, pads = len(shape_of(inputs[0])), op.param("pads", inputs, symbolic=True)
    axes = from_front(axes_param(op, inputs) or range(rank), rank)
    widths = {axis: (pads[i], pads[i + len(axes)]) for i, axis in enumerate(axes)}
    return [widths.get(axis, (0, 0)) for axis in range(rank)]


class Window(NamedTuple):
    """What a Slice keeps of one axis: `range(start, stop, step)`, clamped to the axis."""

    start: Dim
    stop: Dim
    step: int

    @property
    def length(self) -> Dim:
        span = self.stop - self.start if self.step > 0 else self.start - self.stop
        return (maximum(span, 0) + abs(self.step) - 1) // abs(self.step)


def slice_windows(op: Op, inputs: Facts) -> dict[int, Window]:
    """The window of each axis that a Slice names."""
    shape = shape_of(inputs[0])
    starts, ends = (op.param(name, inputs, symbolic=True) for name in ("starts", "ends"))
    axes = from_front(axes_param(op, inputs) or range(len(starts)), len(shape))
    steps = op.param("steps", inputs) or (1,) * len(starts)
    return {
        axis: _window(shape[axis], start, end, step)
        for axis, start, end, step in zip(axes, starts, ends, steps, strict=True)
    }


def _window(size: Dim, start: Dim, end: Dim, step: int) -> Window:
    def clamp(index: Dim, low: Dim, high: Dim) -> Dim:
        if isinstance(index, int) and not isinstance(size, int) and abs(index) >= TO_THE_END:
            return high if index > 0 else low
        if index == size or is_nonnegative(index):
            return low if index == low and step > 0 else minimum(index, high)
        if is_nonnegative(-index - 1):
            return maximum(index + size, low)
        raise NotStatic("sign of a bound")

    if step > 0:
        return Window(clamp(start, 0, size), clamp(end, 0, size), step)
    if step == 0 or (isinstance(end, int) and end >= TO_THE_END):
        # onnxruntime reads a backward slice to the largest integer as "to the front"; ONNX not.
        raise NotStatic("ends")
    return Window(minimum(clamp(start, 0, size - 1), size - 1), clamp(end, -1, size - 1), step)
