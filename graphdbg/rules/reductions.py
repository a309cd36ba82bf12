"""Rules about sums and other reductions."""

from __future__ import annotations

import math

from graphdbg.graph import Dim, DType, Expr, Value, op, params
from graphdbg.graph.dims import product
from graphdbg.ops import MeanOfSquares
from graphdbg.rewrite import Match, either, number, rule, var
from graphdbg.rewrite.matcher import broadcasts_into

x, size, c = var("x"), var("size"), number("c")

_MERGEABLE = ("ReduceSum", "ReduceProd", "ReduceMin", "ReduceMax")

# A factor beyond these keeps a sum in range that would otherwise overflow or vanish in float32.
_SMALLEST_FACTOR, _LARGEST_FACTOR = 1e-12, 1e12


def reduced_axes(m: Match, reduction: Value) -> tuple[int, ...]:
    axes = m.ask(params.reduced_axes, reduction)
    m.identify(axes, reduction, "reduces no axis")
    return axes


def _count(m: Match, total: Value) -> Dim:
    shape = m.shape_of(m.inputs_of(total)[0])
    return product(shape[axis] for axis in reduced_axes(m, total))


def require_mean(m: Match, total: Value, factor: float, constant: Value) -> None:
    """`factor` must turn the sum `total` into a mean, as exactly as the dtype can."""
    count = _count(m, total)
    if not isinstance(count, int) or count == 0:
        reason = f"is a sum over {count} elements, so no constant makes it a mean"
        m.refuse(total, reason, "write the mean as ReduceMean")
    dtype = total.dtype
    by_division = factor == 1 / dtype.round(count)
    m.require(
        by_division or dtype.round(factor) == dtype.round(1 / count),
        constant,
        f"gives a factor of {factor:#.6g}, which is not 1/{count}",
        f"divide by {count}",
    )


_sum_of_squares = either(op.ReduceSum(x * x), op.ReduceSumSquare(x)).named("reduction")


@rule(op.ReduceMean(x * x).named("reduction"), _sum_of_squares * c, _sum_of_squares / op.Cast(size))
def mean_of_squares(m: Match) -> Expr:
    """Squaring and averaging in one pass stores no squares, and in float32 they cannot overflow.

    A sum must be scaled by 1/n to the dtype's own rounding: 1/(n-1) is another statistic.
    """
    m.require_float(m.x, "MeanOfSquares")
    if m.c is not None:
        require_mean(m, m.reduction, m.c, m["c"])
    elif m.size:
        count = _count(m, m.reduction)
        is_count = m.size.fact.elements == (count,) and broadcasts_into(m.size, m.reduction)
        m.require(is_count, m.size, f"is not known to be {count}", "write the mean as ReduceMean")
    axes, keepdims = reduced_axes(m, m.reduction), m.param(m.reduction, "keepdims")
    return MeanOfSquares(m.x, axes=axes, keepdims=keepdims)


@rule(*(getattr(op, kind)(getattr(op, kind)(x).named("first")) for kind in _MERGEABLE))
def reduce_reduce(m: Match) -> Expr:
    """Two reductions of one kind are one over both sets of axes, with nothing stored between."""
    m.require_unshared(m.first)
    first, second = reduced_axes(m, m.first), reduced_axes(m, m.output)
    first_keeps, second_keeps = m.param(m.first, "keepdims"), m.param(m.node, "keepdims")
    surviving = [axis for axis in range(m.x.rank) if first_keeps or axis not in first]
    second = tuple(surviving[axis] for axis in second)
    dropped = {*(() if first_keeps else first), *(() if second_keeps else second)}
    axes = sorted({*first, *second})
    keepdims = int(dropped != set(axes))
    merged: Expr = getattr(op, m.node.op.type)(m.x, axes=axes, keepdims=keepdims)
    return op.Squeeze(merged, axes=sorted(dropped)) if keepdims and dropped else merged


_reduced = either(MeanOfSquares(x), *(getattr(op, kind)(x) for kind in (*_MERGEABLE, "ReduceMean")))


@rule(
    op.Unsqueeze(_reduced.named("reduction")),
    op.Reshape(_reduced.named("reduction")),
    cleanup=True,
    formula="Unsqueeze(Reduce(x, axes, keepdims=0), axes)",
)
def keep_reduced_axes(m: Match) -> Expr:
    """A reduction can keep its axes, where a second operator puts them back. Norms expect that."""
    axes, node = reduced_axes(m, m.reduction), m.node_of(m.reduction)
    kept = tuple(1 if axis in axes else n for axis, n in enumerate(m.shape_of(m.x)))
    m.identify(m.output.shape == kept, m.output, "is {shape}: other axes are added or merged")
    m.require_unshared(m.reduction)
    reduce = MeanOfSquares if node.op.is_fused else getattr(op, node.op.type)
    return reduce(m.x, axes=axes, keepdims=1)


@rule(op.ReduceSum((x * c).named("scaled")))
def scalar_mul_then_sum(m: Match) -> Expr:
    """Scaling the sum takes one multiplication for each result instead of one for each element."""
    m.require_unshared(m.scaled)
    m.identify(not m.x.const, m.x, "is a constant")
    if m.x.dtype.is_float:
        in_range = math.isfinite(m.c) and _SMALLEST_FACTOR <= abs(m.c) <= _LARGEST_FACTOR
        m.require(in_range, m["c"], f"is {m.c:g}, so the sum might leave the range of {{dtype}}")
        m.require(
            m.x.dtype != DType.F16 or 1 <= abs(m.c) <= DType.F16.largest,
            m.x,
            f"is float16, and its sum could overflow where the sum of x * {m.c:g} does not",
            "cast it to float32 first",
        )
    axes, keepdims = reduced_axes(m, m.output), m.param(m.node, "keepdims")
    total: Expr = op.ReduceSum(m.x, axes=axes, keepdims=keepdims)
    factor: float = m.c
    return total * factor
