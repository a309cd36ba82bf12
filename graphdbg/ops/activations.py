"""Activation functions."""

from __future__ import annotations

import math

from graphdbg.graph import Expr, erf, sigmoid, tanh
from graphdbg.ops.fused import fused

GELU_TANH_SCALE = math.sqrt(2 / math.pi)
GELU_TANH_CUBIC = 0.044715


@fused
def Silu(x: Expr) -> Expr:
    """x * sigmoid(x)"""
    return x * sigmoid(x)


@fused
def Gelu(x: Expr) -> Expr:
    """x/2 * (1 + erf(x / √2))"""
    return x * 0.5 * (erf(x / math.sqrt(2)) + 1)


@fused
def GeluTanh(x: Expr) -> Expr:
    """x/2 * (1 + tanh(√(2/π) * (x + 0.044715 x³)))"""
    return x * 0.5 * (tanh(GELU_TANH_SCALE * (x + GELU_TANH_CUBIC * x**3)) + 1)


@fused
def BiasGelu(x: Expr, bias: Expr) -> Expr:
    """Gelu(x + bias)"""
    return Gelu(x + bias)
