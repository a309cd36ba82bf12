"""Attention and its parts."""

from __future__ import annotations

import numpy as np

from graphdbg.errors import GraphdbgError
from graphdbg.graph import DType, Expr, op
from graphdbg.ops.fused import fused
from graphdbg.ops.linear import scaled


def swap_last_axes(rank: int) -> list[int]:
    return [*range(rank - 2), rank - 1, rank - 2]


@fused
def ScaledMaskedSoftmax(
    x: Expr,
    mask: Expr | None = None,
    *,
    scale: float = 1.0,
    fill: float | None = None,
    upcast: int = 0,
    nan_to_zero: int = 0,
) -> Expr:
    """softmax(x * scale + mask) on the last axis

    A boolean mask keeps scores where it is true, and puts `fill` elsewhere. With `upcast` the
    softmax itself is in float32. With `nan_to_zero` a row that is wholly masked gives zeros.
    """
    scores = scaled(x, scale)
    if mask is not None:
        scores = op.Where(mask, scores, fill) if mask.dtype == DType.BOOL else scores + mask
    weights: Expr = op.Softmax(scores.cast(DType.F32) if upcast else scores, axis=-1)
    if upcast:
        weights = weights.cast(x.dtype)
    if nan_to_zero:
        weights = op.Where(op.IsNaN(weights), 0, weights)
    return weights


@fused
def RepeatKV(x: Expr, *, repeats: int, axis: int = 1) -> Expr:
    """each head of x, `repeats` times in a row"""
    heads = x.shape[axis] if x.shape else None
    if not isinstance(heads, int):
        raise GraphdbgError(f"RepeatKV needs a fixed number of heads, and its input is {x.fact}")
    repeated: Expr = op.Gather(x, np.arange(heads, dtype=np.int64).repeat(repeats), axis=axis)
    return repeated


@fused
def Attention(
    q: Expr,
    k: Expr,
    v: Expr,
    mask: Expr | None = None,
    *,
    q_scale: float = 1.0,
    k_scale: float = 1.0,
    scale: float = 1.0,
    fill: float | None = None,
    upcast: int = 0,
    nan_to_zero: int = 0,
) -> Expr:
    """ScaledMaskedSoftmax((q * q_scale) @ (k * k_scale)ᵀ, mask) @ v

    The three scales stay apart, since in float16 their places decide whether the scores overflow.
    From the scores on, it works in the dtype of v.
    """
    if k.rank is None or k.rank < 2:
        raise GraphdbgError(f"Attention needs keys of rank 2 or more, and they are {k.fact}")
    keys = op.Transpose(k, perm=swap_last_axes(k.rank))
    scores = (scaled(q, q_scale) @ scaled(keys, k_scale)).cast(v.dtype)
    weights = ScaledMaskedSoftmax(
        scores, mask, scale=scale, fill=fill, upcast=upcast, nan_to_zero=nan_to_zero
    )
    return weights @ v
