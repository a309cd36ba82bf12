"""SiLU and the GELUs."""

from __future__ import annotations

import math

from graphdbg.graph import Expr, erf, exp, op, sigmoid, tanh
from graphdbg.ops import BiasGelu, Gelu, GeluTanh, Silu
from graphdbg.ops.activations import GELU_TANH_CUBIC, GELU_TANH_SCALE
from graphdbg.rewrite import Match, about, either, rule, variables

x, bias = variables("x bias")


@rule(x * sigmoid(x), x / (1 + exp(-x)), regroup=True)
def silu(m: Match) -> Expr:
    """x * sigmoid(x) is one pass over memory instead of two."""
    m.require_float(m.x, "Silu")
    return Silu(m.x)


def _gated_by(gate: Expr) -> Expr:
    factored = either(x * 0.5 * (1 + gate), x * (0.5 + 0.5 * gate))
    return either(factored, 0.5 * (x + x * gate), 0.5 * x + 0.5 * x * gate)


@rule(_gated_by(erf(x / about(math.sqrt(2)))), regroup=True)
def gelu(m: Match) -> Expr:
    """The exact GELU is one pass over memory instead of five."""
    m.require_float(m.x, "Gelu")
    return Gelu(m.x)


_biased = (x + bias).named("biased")


@rule(Gelu(_biased), op.Gelu(_biased, approximate="none"), op["com.microsoft"].Gelu(_biased))
def bias_gelu(m: Match) -> Expr:
    """A bias that no matrix product took in is added on the way into the GELU, in any domain."""
    is_bias = m.bias.const and m.bias.rank == 1 and m.bias.const.size > 1
    m.identify(is_bias, m.bias, "is {fact}, which is no constant bias vector")
    m.require_float(m.x, "BiasGelu")
    m.require_unshared(m.biased)
    return BiasGelu(m.x, m.bias)


_scale, _cubic = about(GELU_TANH_SCALE), about(GELU_TANH_CUBIC)
_scaled_cubic = about(GELU_TANH_SCALE * GELU_TANH_CUBIC)
_polynomial = either(
    _scale * (x + _cubic * x**3),
    _scale * x * (1 + _cubic * x**2),
    _scale * x + _scaled_cubic * x**3,
    x * (_scale + _scaled_cubic * x**2),
)


@rule(_gated_by(tanh(_polynomial)), regroup=True)
def gelu_tanh(m: Match) -> Expr:
    """The tanh approximation of GELU is one pass over memory instead of eight."""
    m.require_float(m.x, "GeluTanh")
    return GeluTanh(m.x)
