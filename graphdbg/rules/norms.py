"""RMSNorm and LayerNorm."""

from __future__ import annotations

from graphdbg.graph import Expr, Value, op, sqrt
from graphdbg.graph.dims import is_fixed
from graphdbg.ops import LayerNorm, MeanOfSquares, RmsNorm
from graphdbg.rewrite import Match, either, number, rule, variables
from graphdbg.rewrite.matcher import broadcasts_into
from graphdbg.rules.merges import is_lossless
from graphdbg.rules.reductions import reduced_axes, require_mean

x, scale, bias = variables("x scale bias")
epsilon, c = number("epsilon"), number("c")


def _spread(value: Expr) -> Expr:
    variance = either(MeanOfSquares(value), op.ReduceMean(value * value)).named("variance")
    return either(variance + epsilon, variance)


def _normalised(value: Expr) -> Expr:
    return either(value / sqrt(_spread(value)), value * sqrt(1 / _spread(value)))


def _widened(value: Expr) -> Expr:
    wide: Expr = op.Cast(value)
    return wide.named("wide")


def _require_floats(m: Match, operator: str) -> None:
    m.require_float(m.x, operator)
    if m.wide:
        m.identify(is_lossless(m.x.dtype, m.wide.dtype), m.wide, "is {dtype}, which is no wider")
        m.identify(m.output.dtype == m.x.dtype, m.output, "is {dtype}, and the input is not")


def _kept_axes(m: Match, reduction: Value) -> tuple[int, ...]:
    keeps = m.param(reduction, "keepdims")
    reason = "drops the axes that it reduces, so it lines up with other axes of x"
    m.require(keeps, m.node_of(reduction), reason, "set keepdims=1")
    return reduced_axes(m, reduction)


def _require_weight(m: Match, weight: Value | None) -> None:
    """A scale or bias belongs to the norm; a gate or a residual, as large as x, does not."""
    if weight is not None:
        shape = m.shape_of(weight)
        fits = is_fixed(shape) and broadcasts_into(weight, m.x)
        m.identify(fits, weight, "is {fact}, which is no weight for each channel")
        is_weight = weight.const or weight.default or sum(size != 1 for size in shape) <= 1
        m.identify(is_weight, weight, "is {fact}, which is no weight for each channel")


_rms = _normalised(x)


@rule(
    _rms * scale,
    _rms,
    x * op.Cast(1 / sqrt(_spread(_widened(x)))),
    regroup=True,
    formula="x / sqrt(mean(x * x) + epsilon) * scale",
)
def rms_norm(m: Match) -> Expr:
    """One kernel reads each row once, where the separate operators read it three times."""
    _require_floats(m, "RmsNorm")
    _require_weight(m, m.scale)
    axes = _kept_axes(m, m.variance)
    norm = RmsNorm(m.wide or m.x, m.scale, axes=axes, epsilon=float(m.epsilon or 0))
    return norm.cast(m.x.dtype)


_mean = either(op.ReduceMean(x).named("mean"), op.ReduceSum(x).named("mean") * c)
# Below opset 17, PyTorch takes the middle of a float16 LayerNorm to float64 and back.
_standard = either(_normalised(x - _mean), op.Cast(_normalised(_widened(x - _mean))))
# TensorFlow multiplies the difference out.
_gain = scale / sqrt(_spread(x - _mean))
# Flax takes the variance in one pass. It is matched only so that `why` can say why it stays.
_by_moments = (MeanOfSquares(x).named("variance") - _mean * _mean).named("moments")
_clamped = either(op.Max(_by_moments, 0), op.Clip(_by_moments), _by_moments)
_in_one_pass = (x - _mean) / sqrt(_clamped + epsilon)


@rule(
    _standard * scale + bias,
    _standard * scale,
    _standard + bias,
    _standard,
    x * _gain + (bias - _mean * _gain),
    _in_one_pass * scale,
    _in_one_pass,
    formula="(x - mean(x)) / sqrt(mean((x - mean(x)) ** 2) + epsilon) * scale + bias",
)
def layer_norm(m: Match) -> Expr:
    """One kernel keeps each row in cache, where the separate operators read it five times."""
    _require_floats(m, "LayerNorm")
    if m.moments:
        reason = "takes the variance as mean(x²) − mean(x)², which parts from LayerNorm's own"
        m.refuse(m.node_of(m.moments), f"{reason} where the mean is large", "use mean((x − mean)²)")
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
    wide = m.wide and int(m.wide.dtype)
    return LayerNorm(
        m.x, m.scale, m.bias, axes=axes, epsilon=float(m.epsilon or 0), stash_type=wide
    )
