"""RMSNorm and LayerNorm."""

from __future__ import annotations

from graphdbg.graph import Expr, Value, op, sqrt
from graphdbg.ops import LayerNorm, MeanOfSquares, RmsNorm
from graphdbg.rewrite import Match, either, number, rule, variables
from graphdbg.rewrite.matcher import broadcasts_into
from graphdbg.rules.merges import is_fixed
from graphdbg.rules.reductions import reduced_axes, require_mean

x, scale, bias = variables("x scale bias")
epsilon, c = number("epsilon"), number("c")


def _normalised(value: Expr) -> Expr:
    variance = either(MeanOfSquares(value), op.ReduceMean(value * value)).named("variance")
    return value / sqrt(either(variance + epsilon, variance))


def _kept_axes(m: Match, reduction: Value) -> tuple[int, ...]:
    keeps = m.param(reduction, "keepdims")
    reason = "drops the axes that it reduces, so it lines up with other axes of x"
    m.require(keeps, m.node_of(reduction), reason, "set keepdims=1")
    return reduced_axes(m, reduction)


def _require_weight(m: Match, weight: Value | None) -> None:
    """A scale or bias belongs to the norm; a gate or a residual, as large as x, does not."""
    if weight is not None:
        shape = m.shape_of(weight)
        fits = is_fixed(*shape) and broadcasts_into(weight, m.x)
        m.identify(fits, weight, "is {fact}, which is no weight for each channel")
        is_weight = weight.const or weight.default or sum(size != 1 for size in shape) <= 1
        m.identify(is_weight, weight, "is {fact}, which is no weight for each channel")


_rms = _normalised(x)


@rule(_rms * scale, _rms, formula="x / sqrt(mean(x * x) + epsilon) * scale")
def rms_norm(m: Match) -> Expr:
    """One kernel reads each row once, where the separate operators read it three times."""
    m.require_float(m.x, "RmsNorm")
    _require_weight(m, m.scale)
    return RmsNorm(m.x, m.scale, axes=_kept_axes(m, m.variance), epsilon=float(m.epsilon or 0))


_mean = either(op.ReduceMean(x).named("mean"), op.ReduceSum(x).named("mean") * c)
_standard = _normalised(x - _mean)


@rule(
    _standard * scale + bias,
    _standard * scale,
    _standard + bias,
    _standard,
    formula="(x - mean(x)) / sqrt(mean((x - mean(x)) ** 2) + epsilon) * scale + bias",
)
def layer_norm(m: Match) -> Expr:
    """One kernel keeps each row in cache, where the separate operators read it five times."""
    m.require_float(m.x, "LayerNorm")
    _require_weight(m, m.scale)
    _require_weight(m, m.bias)
    axes, mean_axes = _kept_axes(m, m.variance), _kept_axes(m, m.mean)
    m.require(
        axes == mean_axes,
        m.node_of(m.mean),
        f"averages axes {list(mean_axes)}, and the variance axes {list(axes)}",
        "reduce the same axes in both",
    )
    if m.c is not None:
        require_mean(m, m.mean, m.c, m["c"])
    return LayerNorm(m.x, m.scale, m.bias, axes=axes, epsilon=float(m.epsilon or 0))
