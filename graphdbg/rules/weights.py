"""Arithmetic on weights, for the rules that fold one operator into another."""

from __future__ import annotations

import numpy as np

from graphdbg.graph import Array, DType, Tensor, Value, constant
from graphdbg.rewrite import Match

_LARGEST_FACTOR = 1e12


def as_float64(m: Match, value: Value) -> Array:
    return m.tensor_of(value).array.astype(np.float64)


def scaled_weight(m: Match, weight: Value, factors: Array | float, source: Value) -> Value:
    """`weight * factors`, rounded once. `source` is where the factors come from."""
    tensor, sizes = m.tensor_of(weight), np.abs(factors)
    moderate = np.all((sizes == 0) | ((sizes > 1 / _LARGEST_FACTOR) & (sizes < _LARGEST_FACTOR)))
    m.require(moderate, source, "gives a factor too extreme to be folded into the weights")

    def scale(array: Array) -> Array:
        return array.astype(np.float64) * factors

    if tensor.dtype == DType.F16 and tensor.size:
        peak, half = np.abs(scale(tensor.array)).max(), np.finfo(np.float16)
        # Well above the subnormals, where the smaller weights would lose their digits.
        fits = peak == 0 or half.tiny * 64 <= peak <= half.max
        reason = f"is float16, and would peak at {peak:.3g} once scaled"
        m.require(fits, weight, reason, "keep the weights in float32")
    return constant(Tensor.derived(tensor.dtype, tensor.shape, scale, tensor))
