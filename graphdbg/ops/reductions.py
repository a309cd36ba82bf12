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
    if count is None:
        measured = op.ReduceProd(op.Gather(op.Shape(x), list(axes)), keepdims=0)
        # Not Max, which onnxruntime lacks for integers and float64 at old opsets.
        is_empty = ~measured.cast(DType.BOOL)
        divisor: Expr | int = measured.cast(wide.dtype) + is_empty.cast(wide.dtype)
    else:
        divisor = max(count, 1)
    return (total / divisor).cast(x.dtype)
