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
    total: Expr = op.ReduceSum(wide * wide, axes=axes, keepdims=keepdims)
    count = static_size(x.shape and tuple(x.shape[axis] for axis in axes))
    # ONNX leaves the mean of no elements open, and onnxruntime's ReduceMean gives 0.
    if count is not None:
        return (total / max(count, 1)).cast(x.dtype)
    measured = op.ReduceProd(op.Gather(op.Shape(x), list(axes)), keepdims=0).cast(wide.dtype)
    return (total / op.Max(measured, 1)).cast(x.dtype)
