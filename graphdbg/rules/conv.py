"""What folds into a convolution: BatchNorm, a per-channel Add or Mul, and zero padding."""

from __future__ import annotations

import numpy as np

from graphdbg.graph import Array, Expr, Value, call, constant, op, params
from graphdbg.rewrite import Match, const, either, optional, rule, variables
from graphdbg.rules.weights import as_float64, scaled_weight

x, weight, gamma, beta, mean, variance = variables("x weight gamma beta mean variance")
bias, c = optional("bias"), const("c")

_conv = either(op.Conv(x, weight, bias), op.ConvTranspose(x, weight, bias)).named("conv")


def _channels(m: Match) -> int:
    node, shape = m.node_of(m.conv), m.tensor_of(m.weight).shape
    m.require(len(shape) >= 3, m.weight, "is {fact}, which is no kernel")
    return shape[0] if node.op.kind == "Conv" else int(shape[1] * node.op.attrs["group"])


def _conv_then(m: Match, factors: Array | None, offsets: Array | float, source: Value) -> Expr:
    """The convolution that also multiplies each channel by a factor, then adds an offset."""
    m.require_float(m.weight, "folding")
    m.require_unshared(m.conv)
    node, weights, shape = m.node_of(m.conv), m.weight, m.tensor_of(m.weight).shape
    biases = as_float64(m, m.bias) if m.bias else np.zeros(_channels(m))
    m.require(biases.shape == (_channels(m),), m.bias or node, "is not one number for each channel")
    if factors is not None:
        per_weight = factors[:, None]
        if node.op.kind == "ConvTranspose":
            groups = node.op.attrs["group"]
            per_weight = factors.reshape(groups, -1).repeat(shape[0] // groups, axis=0)
        per_weight = per_weight.reshape(per_weight.shape + (1,) * (len(shape) - 2))
        weights, biases = scaled_weight(m, m.weight, per_weight, source), biases * factors
    biases = biases + offsets
    in_range = np.all(np.abs(biases) <= m.weight.dtype.largest)
    m.require(in_range, source, f"gives a bias that {m.weight.dtype.long_name} cannot hold")
    needed = m.bias or biases.any()
    return call(node.op, m.x, weights, constant(biases, m.weight.dtype) if needed else None)


@rule(op.BatchNormalization(_conv, gamma, beta, mean, variance))
def conv_batchnorm(m: Match) -> Expr:
    """At inference BatchNorm is a scale and a shift per channel, which the weights can absorb."""
    attrs = m.node.op.attrs
    training = attrs.get("training_mode") or any(value.name for value in m.node.outputs[1:])
    m.require(not training, m.node, "is in training mode", "export the model in eval mode")
    channels = _channels(m)
    for value in (m.gamma, m.beta, m.mean, m.variance):
        per_channel = m.tensor_of(value).shape == (channels,)
        m.require(per_channel, value, f"is {{fact}}, and the convolution has {channels} channels")
    spread = as_float64(m, m.variance) + attrs["epsilon"]
    m.require(np.all(spread > 0), m.variance, "is not positive")
    factors = as_float64(m, m.gamma) / np.sqrt(spread)
    offsets = as_float64(m, m.beta) - as_float64(m, m.mean) * factors
    return _conv_then(m, factors, offsets, m.gamma)


def _per_channel(m: Match) -> Array:
    channels, rank, shape = _channels(m), m.weight.rank, m.tensor_of(m.c).shape
    aligned = (1,) * (rank - len(shape)) + shape
    fits = len(aligned) == rank and aligned[1] in (1, channels) and m.c.const.size == aligned[1]
    m.identify(fits, m.c, "is {fact}, which is not one number for each channel")
    return np.broadcast_to(as_float64(m, m.c).ravel(), (channels,))


@rule(_conv + c, _conv - c, cleanup=True)
def conv_add(m: Match) -> Expr:
    """A constant added to each channel is part of the convolution's bias."""
    sign = 1 if m.c in m.inputs and m.node.op.kind == "Add" else -1
    return _conv_then(m, None, sign * _per_channel(m), m.c)


@rule(_conv * c, _conv / c, cleanup=True)
def conv_mul(m: Match) -> Expr:
    """A constant that scales each channel can scale the convolution's weights, once."""
    factors = _per_channel(m)
    if m.c not in m.inputs or m.node.op.kind == "Div":
        m.require(factors.all(), m.c, "holds a zero")
        factors = 1 / factors
    return _conv_then(m, factors, 0.0, m.c)


@rule(op.Conv(op.Pad(x).named("padded"), weight, bias), cleanup=True)
def pad_into_conv(m: Match) -> Expr:
    """A convolution pads with zeros itself, without a padded copy of its input."""
    pad = m.node_of(m.padded)
    mode, fill = m.param(pad, "mode"), m.param(pad, "constant_value")
    m.require(mode == "constant", pad, f"has mode {mode!r}, and Conv pads with zeros")
    m.require(not np.any(fill), pad, f"pads with {fill}, and Conv pads with zeros")
    widths = m.ask(params.pad_widths, pad)
    m.require(widths[:2] == [(0, 0)] * 2, pad, "pads the batch or the channels")
    added = [width[side] for side in (0, 1) for width in widths[2:]]
    m.require(all(isinstance(n, int) and n >= 0 for n in added), pad, "crops, or pads by a size")
    automatic = m.param(m.node, "auto_pad")
    m.require(automatic in ("NOTSET", "VALID"), m.node, f"pads by itself, as {automatic}")
    own = (automatic == "NOTSET" and m.param(m.node, "pads")) or [0] * len(added)
    m.require(len(own) == len(added), m.node, "has pads that do not fit its input")
    pads = [a + b for a, b in zip(own, added, strict=True)]
    return call(m.node.op.with_attrs(pads=pads, auto_pad=None), m.x, m.weight, m.bias)
