"""Two operators in a row that only move or convert elements become one, or none."""

from __future__ import annotations

import numpy as np

from graphdbg.graph import DType, Expr, Shape, Value, op, params
from graphdbg.graph.dims import is_fixed, maximum, product
from graphdbg.graph.families import RESHAPES
from graphdbg.graph.params import Window
from graphdbg.rewrite import Match, rule, var
from graphdbg.rules.shapes import constant_target

x = var("x")


def transposed(value: Expr, perm: list[int]) -> Expr:
    """Transpose, unless `perm` moves nothing."""
    return value if perm == sorted(perm) else op.Transpose(value, perm=perm)


@rule(op.Transpose(op.Transpose(x).named("first")), cleanup=True)
def merge_transposes(m: Match) -> Expr:
    """Two Transposes are one, and cancel if the second undoes the first."""
    first, second = m.ask(params.permutation, m.first), m.ask(params.permutation, m.node)
    m.require(len(first) == len(second), m.node, "does not fit the rank of its input")
    return transposed(m.x, [first[axis] for axis in second])


def _added_unit_axes(short: Shape, long: Shape) -> list[int] | None:
    """The axes of size 1 without which `long` is `short`, if there are such."""
    remaining, added = list(short), []
    for axis, size in enumerate(long):
        if remaining and remaining[0] == size:
            remaining.pop(0)
        elif size == 1:
            added.append(axis)
        else:
            return None
    return None if remaining else added


@rule(*RESHAPES, cleanup=True, formula="Reshape(Reshape(x)), and so for Flatten and (Un)squeeze")
def merge_reshapes(m: Match) -> Expr:
    """Reshaping keeps the order of the elements, so only the last shape matters."""
    source: Value = m.inputs_of(m.producer(m.inputs[0], *RESHAPES))[0]
    old, new = m.shape_of(source), m.shape_of(m.output)
    merged: Expr
    if old == new:
        merged = source
    elif axes := _added_unit_axes(old, new):
        merged = op.Unsqueeze(source, axes=axes)
    elif axes := _added_unit_axes(new, old):
        merged = op.Squeeze(source, axes=axes)
    else:
        merged = reshaped_as(m, source, old)
    return merged


def reshaped_as(m: Match, source: Expr, shape: Shape) -> Expr:
    """The root's reshaping, done to `source`, which has the same elements in `shape`."""
    target = m.inputs[-1]
    if target.producer and m.node.op.kind == "Reshape":
        sizes = target.fact.elements
        m.require(sizes and 0 not in sizes, target, "may copy an axis of its present input")
        allowzero = m.node.op.attrs.get("allowzero")
    else:
        target, allowzero = constant_target(m, shape, m.node), None
    reshaped: Expr = op.Reshape(source, target, allowzero=allowzero)
    return reshaped


def _grouped(fine: Shape, coarse: Shape) -> list[list[int]] | None:
    """For each axis of `coarse`, the neighbouring axes of `fine` that it merges."""
    groups: list[list[int]] = []
    start = 0
    for size in coarse:
        ends = [end for end in range(start, len(fine) + 1) if product(fine[start:end]) == size]
        if not ends:
            return None
        # Axes of size 1 could go with either neighbour. Each group takes as few as it can, but one.
        is_last = len(groups) == len(coarse) - 1
        end = ends[-1] if is_last else next((end for end in ends if end > start), start)
        groups.append(list(range(start, end)))
        start = end
    return groups if start == len(fine) else None


@rule(op.Reshape(op.Transpose(op.Reshape(x).named("merged")).named("moved")), cleanup=True)
def reshaped_transpose(m: Match) -> Expr:
    """Merging axes, transposing, and splitting them again is one Transpose."""
    shape = m.shape_of(m.x)
    groups = _grouped(shape, m.shape_of(m.merged))
    if groups is None:
        m.refuse(m.merged, "is {shape}, which does more than merge axes")
    perm = [axis for group in m.ask(params.permutation, m.moved) for axis in groups[group]]
    restored = tuple(shape[axis] for axis in perm) == m.output.shape
    m.require(restored, m.node, "makes {shape}, which does not split the same axes again")
    return transposed(m.x, perm)


def sliced(value: Expr, windows: dict[int, Window]) -> Expr:
    """The Slice that keeps these windows, whose bounds must be plain numbers."""
    starts, stops, steps = zip(*windows.values(), strict=True)
    result: Expr = op.Slice(value, starts=starts, ends=stops, axes=list(windows), steps=steps)
    return result


@rule(op.Slice(op.Slice(x).named("first")), cleanup=True)
def merge_slices(m: Match) -> Expr:
    """A Slice of a Slice is one Slice."""
    m.require_unshared(m.first)
    first, second = (m.ask(params.slice_windows, part) for part in (m.first, m.node))
    m.identify(first and second, m.node, "and the Slice before it do not both cut")
    if first.keys().isdisjoint(second):
        written = {**_as_written(m, m.first, first), **_as_written(m, m.output, second)}
        return sliced(m.x, written)
    for windows, part in ((first, m.first), (second, m.output)):
        forwards = all(window.step > 0 and is_fixed(window) for window in windows.values())
        m.require(forwards, part, "is cut backwards, or at a place that depends on a size")
    for axis, inner in second.items():
        outer = first.get(axis, Window(0, 0, 1))
        start, step = outer.start + inner.start * outer.step, outer.step * inner.step
        first[axis] = Window(start, start + maximum(0, (inner.length - 1) * step + 1), step)
    return sliced(m.x, first)


def _as_written(m: Match, part: Value, windows: dict[int, Window]) -> dict[int, Window]:
    """The bounds before clamping, which are plain numbers even on an axis of symbolic size."""
    bounds = zip(windows.items(), m.param(part, "starts"), m.param(part, "ends"), strict=True)
    return {axis: Window(start, end, window.step) for (axis, window), start, end in bounds}


def is_lossless(source: DType, target: DType) -> bool:
    """Whether `target` holds every number of `source`."""
    if source.is_float and target.is_float:
        return target.epsilon <= source.epsilon and target.largest >= source.largest
    if source.is_int and target.is_int:
        return bool(np.can_cast(source.numpy, target.numpy))
    return source == DType.BOOL and (target.is_int or target.is_float)


@rule(op.Cast(op.Cast(x).named("between")), cleanup=True)
def merge_casts(m: Match) -> Expr:
    """A Cast that loses nothing need not come before another. One that rounds must stay."""
    lossless = is_lossless(m.x.dtype, m.between.dtype)
    m.require(lossless, m.between, f"is {{dtype}}, which cannot hold every {m.x.dtype.long_name}")
    target = m.output.dtype
    plain = target.is_float or target.is_int or target == DType.BOOL
    m.require(plain, m.output, "is {dtype}, which has its own rules of rounding")
    result: Expr = m.x.cast(target)
    return result
