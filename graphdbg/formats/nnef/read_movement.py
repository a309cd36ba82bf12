"""NNEF's operators that reshape, pick or join elements, with tract's additions."""

from __future__ import annotations

from collections.abc import Sequence

from graphdbg.formats.nnef.operands import (
    Size,
    concatenated,
    converted,
    dims_of,
    of_one_dtype,
    rank_of,
    reads,
    size_tensor,
    sizes_of,
)
from graphdbg.formats.nnef.vocabulary import BORDERS
from graphdbg.graph import DType, Expr, constant, op
from graphdbg.graph.expr import END, Call
from graphdbg.graph.params import from_front

_MOST_PARTS = 4096
_PAD_MODES = {border: mode for mode, border in BORDERS.items()} | {"replicate": "edge"}


def reshaped(x: Expr, sizes: Sequence[Size]) -> Expr:
    return Call("Reshape", [x, size_tensor(sizes)], {"allowzero": 1} if 0 in sizes else {})


def transposed(x: Expr, perm: Sequence[int]) -> Expr:
    if sorted(perm) != list(range(rank_of(x))):
        raise ValueError(f"{list(perm)} is not an order of the axes of {x.fact}")
    return Call("Transpose", [x], {"perm": list(perm)})


@reads("reshape")
def _reshape(input: Expr, shape: Sequence[Size], axis_start: int = 0, axis_count: int = -1) -> Expr:
    old = sizes_of(input)
    end = len(old) if axis_count == -1 else axis_start + axis_count
    if not 0 <= axis_start <= end <= len(old):
        raise ValueError(f"{input.fact} has no axes {axis_start} to {end}")
    new = [old[axis_start + index] if size == 0 else size for index, size in enumerate(shape)]
    result = reshaped(input, [*old[:axis_start], *new, *old[end:]])
    if None not in (input.fact.size, result.fact.size) and input.fact.size != result.fact.size:
        raise ValueError(f"{input.fact} does not fill {result.fact.shape_text}")
    return result


@reads("transpose")
def _transpose(input: Expr, axes: Sequence[int]) -> Expr:
    return transposed(input, [*axes, *range(len(axes), rank_of(input))])


@reads("squeeze")
def _squeeze(input: Expr, axes: Sequence[int]) -> Expr:
    return Call("Squeeze", [input], {"axes": axes}) if axes else input


@reads("unsqueeze")
def _unsqueeze(input: Expr, axes: Sequence[int]) -> Expr:
    if len(set(axes)) == len(axes):
        return Call("Unsqueeze", [input], {"axes": axes}) if axes else input
    # tract adds the axes one after the other, so [0, 0] adds two.
    for axis in sorted(axes):
        input = op.Unsqueeze(input, axes=[axis])
    return input


@reads("concat")
def _concat(values: Sequence[Expr], axis: int) -> Expr:
    return concatenated([converted(part, values[0].dtype) for part in values], axis)


@reads("stack")
def _stack(values: Sequence[Expr], axis: int) -> Expr:
    return _concat([op.Unsqueeze(part, axes=[axis]) for part in values], axis)


@reads("split")
def _split(value: Expr, axis: int, ratios: Sequence[int]) -> list[Expr]:
    size = dims_of(value)[axis]
    if not isinstance(size, int) or min(ratios) < 1 or size % sum(ratios):
        raise ValueError(f"an axis of size {size} does not divide into these ratios")
    lengths = [size // sum(ratios) * ratio for ratio in ratios]
    return list(op.Split(value, split=lengths, axis=axis, outputs=len(lengths)))


@reads("unstack")
def _unstack(value: Expr, axis: int) -> list[Expr]:
    size = dims_of(value)[axis]
    if not isinstance(size, int) or size > _MOST_PARTS:
        raise ValueError(f"it would make {size} tensors, and the limit is {_MOST_PARTS:,}")
    return [op.Squeeze(part, axes=[axis]) for part in _split(value, axis, [1] * size)]


@reads("slice")
def _slice(
    input: Expr,
    axes: Sequence[int],
    begin: Sequence[Size],
    end: Sequence[Size],
    stride: Sequence[int] = (),
) -> Expr:
    # An end of 0 stands for the end of the axis, but tract writes an empty slice as 0 to 0.
    ends = [END if b == 0 and a != 0 else b for a, b in zip(begin, end, strict=True)]
    steps = dict(zip(from_front(axes, rank_of(input)), stride or [1] * len(begin), strict=True))
    if 0 in steps.values():
        raise ValueError("a stride is 0")
    if not axes:
        return input
    bounds = {"starts": size_tensor(begin), "ends": size_tensor(ends), "axes": axes}
    if max(steps.values()) > 1:
        bounds["steps"] = [max(step, 1) for step in steps.values()]
    result: Expr = Call("Slice", [input], bounds)
    for axis, step in steps.items():
        if step < 0:
            result = _downsample(result, axis, step)
    return result


@reads("tract_core_downsample")
def _downsample(input: Expr, axis: int, stride: int, modulo: int = 0) -> Expr:
    start, end = (modulo, END) if stride > 0 else (-1 - modulo, -END)
    if stride == 0:
        raise ValueError("the stride is 0")
    window = {"starts": [start], "ends": [end], "axes": [axis], "steps": [stride]}
    return Call("Slice", [input], window)


@reads("tract_core_dyn_slice")
def _dynamic_slice(input: Expr, start: Size, end: Size, len: Size, axis: int) -> Expr:
    return Call("Slice", [input, size_tensor([start]), size_tensor([end]), [axis]])


@reads("tile")
def _tile(input: Expr, repeats: Sequence[Size]) -> Expr:
    return Call("Tile", [input, size_tensor(repeats)])


@reads("tract_core_broadcast")
def _broadcast(input: Expr, shape: Sequence[Size]) -> Expr:
    return Call("Expand", [input, size_tensor(shape)])


@reads("constant")
def _constant(shape: Sequence[Size], value: Expr) -> Expr:
    if value.fact.size == 1:
        return _broadcast(reshaped(value, []), shape)
    return reshaped(value, shape)


@reads("pad")
def _pad(
    input: Expr, padding: Sequence[tuple[int, int]], border: str = "constant", value: float = 0.0
) -> Expr:
    if border not in _PAD_MODES:
        raise ValueError(f"the border {border!r} is not supported")
    before, after = zip(*padding, *[(0, 0)] * (rank_of(input) - len(padding)), strict=True)
    fill = converted(constant(value), input.dtype) if border == "constant" else None
    return Call("Pad", [input, [*before, *after], fill], {"mode": _PAD_MODES[border]})


@reads("tract_core_shape_of")
def _shape_of(input: Expr) -> Expr:
    return Call("Shape", [input])


@reads("tract_core_range")
def _range(start: Expr, end: Expr, step: Expr) -> Expr:
    bounds = of_one_dtype(start, end, step)
    return Call("Range", [reshaped(bound, []) if bound.rank else bound for bound in bounds])


@reads("tract_core_gather")
def _gather(input: Expr, indices: Expr, axis: int, datum_type: DType | None = None) -> Expr:
    picked = Call("Gather", [input, converted(indices, DType.I64)], {"axis": axis})
    return picked.cast(datum_type or input.dtype)


@reads("tract_core_gather_elements")
def _gather_elements(input: Expr, indices: Expr, axis: int) -> Expr:
    return Call("GatherElements", [input, converted(indices, DType.I64)], {"axis": axis})


@reads("tract_core_gather_nd")
def _gather_nd(input: Expr, indices: Expr, batch_dims: int = 0) -> Expr:
    from_front([batch_dims], min(rank_of(input), rank_of(indices)))
    return Call("GatherND", [input, converted(indices, DType.I64)], {"batch_dims": batch_dims})


@reads("tract_core_scatter_elements")
def _scatter_elements(
    input: Expr, indices: Expr, updates: Expr, axis: int, reduction: str = "none"
) -> Expr:
    operands = [input, converted(indices, DType.I64), converted(updates, input.dtype)]
    return Call("ScatterElements", operands, {"axis": axis, "reduction": reduction})


@reads("tract_core_scatter_nd")
def _scatter_nd(input: Expr, indices: Expr, updates: Expr, reduction: str = "none") -> Expr:
    operands = [input, converted(indices, DType.I64), converted(updates, input.dtype)]
    return Call("ScatterND", operands, {"reduction": reduction})


@reads("tract_core_trilu")
def _trilu(input: Expr, k: Expr, upper: bool = True) -> Expr:
    return Call("Trilu", [input, converted(k, DType.I64)], {"upper": int(upper)})


@reads("tract_core_one_hot")
def _one_hot(
    input: Expr, axis: int, dim: int, value_off: float = 0.0, value_on: float = 1.0
) -> Expr:
    operands = [converted(input, DType.I64), constant(dim), constant([value_off, value_on])]
    return Call("OneHot", operands, {"axis": axis})
