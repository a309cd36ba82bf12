"""Normalisations."""

from __future__ import annotations

from graphdbg.graph import Expr, op, sqrt
from graphdbg.ops.fused import fused
from graphdbg.ops.reductions import MeanOfSquares


def _normalised(x: Expr, axes: tuple[int, ...], epsilon: float) -> Expr:
    variance = MeanOfSquares(x, axes=axes)
    return x / sqrt(variance + epsilon if epsilon else variance)


@fused
def RmsNorm(x: Expr, scale: Expr | None = None, *, axes: tuple[int, ...], epsilon: float) -> Expr:
    """x / sqrt(mean(x²) + epsilon) * scale"""
    unit = _normalised(x, axes, epsilon)
    return unit if scale is None else unit * scale


@fused
def LayerNorm(
    x: Expr,
    scale: Expr | None = None,
    bias: Expr | None = None,
    *,
    axes: tuple[int, ...],
    epsilon: float,
    stash_type: int | None = None,
) -> Expr:
    """(x - mean(x)) / sqrt(variance(x) + epsilon) * scale + bias

    The variance and the division are in the dtype `stash_type`, where a tiny epsilon is not lost.
    """
    centred = x - op.ReduceMean(x, axes=axes)
    unit = _normalised(centred.cast(stash_type or x.dtype), axes, epsilon).cast(x.dtype)
    scaled = unit if scale is None else unit * scale
    return scaled if bias is None else scaled + bias
