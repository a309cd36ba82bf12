"""Normalisations."""

from __future__ import annotations

from graphdbg.graph import Expr, op, sqrt
from graphdbg.ops.fused import fused
from graphdbg.ops.reductions import MeanOfSquares


def _normalised(x: Expr, scale: Expr | None, axes: tuple[int, ...], epsilon: float) -> Expr:
    variance = MeanOfSquares(x, axes=axes)
    unit = x / sqrt(variance + epsilon if epsilon else variance)
    return unit if scale is None else unit * scale


@fused
def RmsNorm(x: Expr, scale: Expr | None = None, *, axes: tuple[int, ...], epsilon: float) -> Expr:
    """x / sqrt(mean(x²) + epsilon) * scale"""
    return _normalised(x, scale, axes, epsilon)


@fused
def LayerNorm(
    x: Expr,
    scale: Expr | None = None,
    bias: Expr | None = None,
    *,
    axes: tuple[int, ...],
    epsilon: float,
) -> Expr:
    """(x - mean(x)) / sqrt(variance(x) + epsilon) * scale + bias"""
    scaled = _normalised(x - op.ReduceMean(x, axes=axes), scale, axes, epsilon)
    return scaled if bias is None else scaled + bias
