"""Reductions."""

from __future__ import annotations

from graphdbg.graph import DType, Expr, op
from graphdbg.graph.dims import static_size
from graphdbg.ops.fused import fused


def widened(x: Expr) -> Expr:
    """`x` in float32, unless it is wider already."""
    return x if x.dtype == DType.F64 else x.cast(DType.F32)


@fused
def MeanOfSquares(x: Expr, *, axes: tuple[int, ...], keepdims: int = 1) -> Expr:
    """sum(x²) / count over `axes`, accumulated in float32"""
    wide = widened(x)
    count: Expr | int | None = static_size(x.shape and tuple(x.shape[axis] for axis in axes))
    if count is None:
        sizes = op.Gather(op.Shape(x), list(axes))
        count = op.ReduceProd(sizes, keepdims=0).cast(wide.dtype)
    total: Expr = op.ReduceSum(wide * wide, axes=axes, keepdims=keepdims)
    return (total / count).cast(x.dtype)
