"""Rotary position embedding."""

from __future__ import annotations

from graphdbg.graph import Expr, op
from graphdbg.ops.fused import fused


@fused
def RotateHalf(x: Expr) -> Expr:
    """concat(-upper half of x, lower half of x), on the last axis, whose size is even"""
    size = x.shape[-1] if x.shape else None
    if isinstance(size, int):
        lower, upper = x[..., : size // 2], x[..., size // 2 :]
    else:
        lower, upper = op.Split(x, axis=-1, outputs=2)
    rotated: Expr = op.Concat(-upper, lower, axis=-1)
    return rotated


@fused
def ApplyRope(x: Expr, cos: Expr, sin: Expr) -> Expr:
    """x * cos + RotateHalf(x) * sin"""
    return x * cos + RotateHalf(x) * sin
