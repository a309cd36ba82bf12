"""Facts for operators that measure, reshape, pick or join elements without computing on them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphdbg.graph import dims, params
from graphdbg.graph.dims import Dim, Shape
from graphdbg.graph.dtypes import DType
from graphdbg.graph.facts import MOST_ELEMENTS, Fact
from graphdbg.graph.inference.arithmetic import as_array
from graphdbg.graph.inference.table import infers
from graphdbg.graph.operators import NotStatic, Op
from graphdbg.graph.params import Facts, from_front, shape_of


def _moved(shape: Shape, move: Callable[..., Any], *sources: Fact) -> Fact:
    """A fact of `shape`. If the elements of `sources` are known, `move` arranges them."""
    size = dims.static_size(shape)
    dtype = next((fact.dtype for fact in sources if fact.dtype), DType.UNKNOWN)
    if size is None or size > MOST_ELEMENTS or any(fact.elements is None for fact in sources):
        return Fact(dtype, shape)
    return Fact(dtype, shape, tuple(np.asarray(move(*map(as_array, sources)), object).flat))


def _reshaped(x: Fact, shape: Shape) -> Fact:
    return Fact(x.dtype, shape, x.elements if dims.static_size(shape) == x.size else None)


def _sizes(target: Fact) -> Shape:
    """The sizes that a shape tensor lists, each unknown if only their number is known."""
    if target.elements is not None:
        return target.elements
    if target.size is None or target.size > MOST_ELEMENTS:
        raise NotStatic("rank")
    return tuple(dims.unknown() for _ in range(target.size))


@infers("Identity")
def _identity(op: Op, inputs: Facts, x: Fact) -> Fact:
    return x


@infers("Shape")
def _shape(op: Op, inputs: Facts, x: Fact) -> Fact:
    if x.shape is None:
        return Fact(DType.I64, (dims.unknown(),))
    sizes = x.shape[op.attrs.get("start") : op.attrs.get("end")]
    return Fact(DType.I64, (len(sizes),), sizes)


@infers("Size")
def _size(op: Op, inputs: Facts, x: Fact) -> Fact:
    return Fact(DType.I64, (), None if x.shape is None else (dims.product(x.shape),))


@infers("Reshape")
def _reshape(op: Op, inputs: Facts, x: Fact, target: Fact) -> Fact:
    shape = list(_sizes(target))
    if not op.attrs.get("allowzero"):
        for axis in [axis for axis, dim in enumerate(shape) if dim == 0]:
            shape[axis] = dims.unknown() if x.shape is None else x.shape[axis]
    if -1 in shape:
        rest = dims.product(dim for dim in shape if dim != -1)
        known = x.shape is not None and rest != 0
        shape[shape.index(-1)] = dims.product(shape_of(x)) // rest if known else dims.unknown()
    if any(isinstance(dim, int) and dim < 0 for dim in shape):
        raise ValueError("a size is negative")
    return _reshaped(x, tuple(shape))


@infers("Flatten")
def _flatten(op: Op, inputs: Facts, x: Fact) -> Fact:
    shape, axis = shape_of(x), op.attrs["axis"]
    return _reshaped(x, (dims.product(shape[:axis]), dims.product(shape[axis:])))


@infers("Squeeze")
def _squeeze(op: Op, inputs: Facts, x: Fact, *_: Fact) -> Fact:
    try:
        axes = params.squeezed_axes(op, inputs)
    except NotStatic:
        return Fact(x.dtype)
    return _reshaped(x, tuple(dim for axis, dim in enumerate(shape_of(x)) if axis not in axes))


@infers("Unsqueeze")
def _unsqueeze(op: Op, inputs: Facts, x: Fact, *_: Fact) -> Fact:
    shape = list(shape_of(x))
    for axis in params.unsqueezed_axes(op, inputs):
        shape.insert(axis, 1)
    return _reshaped(x, tuple(shape))


@infers("Transpose")
def _transpose(op: Op, inputs: Facts, x: Fact) -> Fact:
    if x.shape is None:
        return Fact(x.dtype, tuple(dims.unknown() for _ in op.attrs["perm"]))
    perm, shape = params.permutation(op, inputs), x.shape
    return _moved(tuple(shape[axis] for axis in perm), lambda a: a.transpose(perm), x)


@infers("Expand")
def _expand(op: Op, inputs: Facts, x: Fact, target: Fact) -> Fact:
    shape = dims.broadcast(shape_of(x), _sizes(target))
    if not dims.is_fixed(shape):
        return Fact(x.dtype, shape)
    return _moved(shape, lambda a: np.broadcast_to(a, shape), x)


@infers("ConstantOfShape")
def _constant_of_shape(op: Op, inputs: Facts, target: Fact) -> Fact:
    fill = op.attrs["value"].fact if "value" in op.attrs else Fact(DType.F32, (1,))
    shape = _sizes(target)
    return _moved(shape, lambda a: np.full(shape, a.item(), object), fill)


@infers("Tile")
def _tile(op: Op, inputs: Facts, x: Fact, repeats: Fact) -> Fact:
    return Fact(x.dtype, tuple(a * b for a, b in zip(shape_of(x), _sizes(repeats), strict=True)))


@infers("Concat")
def _concat(op: Op, inputs: Facts, *parts: Fact) -> Fact:
    shapes = [shape_of(part) for part in parts]
    (axis,) = from_front([op.attrs["axis"]], len(shapes[0]))

    def plainest(sizes: tuple[Dim, ...]) -> Dim:
        return min(sizes, key=lambda dim: (not isinstance(dim, int), not dims.is_known(dim)))

    columns = enumerate(zip(*shapes, strict=True))
    shape = tuple(sum(sizes) if index == axis else plainest(sizes) for index, sizes in columns)
    return _moved(shape, lambda *arrays: np.concatenate(arrays, axis), *parts)


@infers("Split")
def _split(op: Op, inputs: Facts, x: Fact, *_: Fact) -> list[Fact]:
    shape = shape_of(x)
    (axis,) = from_front([op.attrs["axis"]], len(shape))
    lengths = op.param("split", inputs, symbolic=True) or ()
    return [Fact(x.dtype, (*shape[:axis], length, *shape[axis + 1 :])) for length in lengths]


@infers("Gather")
def _gather(op: Op, inputs: Facts, x: Fact, indices: Fact) -> Fact:
    sizes = shape_of(x)
    (axis,) = from_front([op.attrs["axis"]], len(sizes))
    shape = (*sizes[:axis], *shape_of(indices), *sizes[axis + 1 :])
    if not dims.is_fixed(indices.elements):
        return Fact(x.dtype, shape)
    return _moved(shape, lambda a: a.take(as_array(indices).astype(np.int64), axis), x)


@infers("Slice")
def _slice(op: Op, inputs: Facts, x: Fact, *_: Fact) -> Fact:
    sizes = shape_of(x)
    try:
        windows = params.slice_windows(op, inputs)
    except NotStatic:
        axes = params.axes_param(op, inputs) or range(len(sizes))
        cut = from_front(axes, len(sizes))
        return Fact(x.dtype, tuple(dims.unknown() if i in cut else d for i, d in enumerate(sizes)))
    shape = tuple(windows[i].length if i in windows else dim for i, dim in enumerate(sizes))
    ranges = {axis: range(*window) for axis, window in windows.items() if dims.is_fixed(window)}
    if len(ranges) < len(windows):
        return Fact(x.dtype, shape)

    def cut_out(array: Any) -> Any:
        for axis, kept in ranges.items():
            array = array.take(np.array(kept, np.int64), axis)
        return array

    return _moved(shape, cut_out, x)


@infers("Pad")
def _pad(op: Op, inputs: Facts, x: Fact, *_: Fact) -> Fact:
    padded = zip(shape_of(x), params.pad_widths(op, inputs), strict=True)
    return Fact(x.dtype, tuple(before + size + after for size, (before, after) in padded))
