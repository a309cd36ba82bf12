"""Spellings of the operators that work element by element."""

from __future__ import annotations

import functools

from graphdbg.formats.nnef.operands import rank_of
from graphdbg.formats.nnef.spelling import (
    Site,
    Spelling,
    Unwritable,
    along,
    nnef,
    of_one_rank,
    spells,
)
from graphdbg.formats.nnef.vocabulary import ARITHMETIC, COMPARISONS, UNARY
from graphdbg.graph import DType, Expr, constant, exp, log, op, sqrt
from graphdbg.graph.expr import Call
from graphdbg.graph.params import from_front
from graphdbg.ops import Gelu, GeluTanh, LayerNorm
from graphdbg.ops.reductions import widened

_BINARY = ARITHMETIC | COMPARISONS


@spells(*UNARY)
def _unary(site: Site) -> Spelling:
    if site.op.type == "Erf" and site.x.dtype == DType.F64:
        raise Unwritable("tract has no Erf in float64")
    return nnef(UNARY[site.op.type], site.x)


@spells(*_BINARY.keys() - {"Pow"})
def _binary(site: Site) -> Spelling:
    if len(site.operands) == 2:
        return nnef(_BINARY[site.op.type], *of_one_rank(*site.operands))
    return _in_pairs(site.op.type, site)


def _in_pairs(op_type: str, site: Site) -> Expr:
    operands: list[Expr] = [*site.operands]
    return functools.reduce(lambda a, b: Call(op_type, [a, b]), operands)


@spells("Sum Mean")
def _sum(site: Site) -> Spelling:
    total = _in_pairs("Add", site)
    return total / len(site.operands) if site.op.type == "Mean" else total


@spells("Pow")
def _power(site: Site) -> Spelling:
    base, exponent = site.operands
    if base.dtype.is_int and exponent.dtype.is_float:
        return (base.cast(DType.F64) ** exponent).cast(base.dtype)
    return nnef("pow", *of_one_rank(base, exponent.cast(base.dtype)))


@spells("Mod")
def _remainder(site: Site) -> Spelling:
    a, b = site.operands
    if not a.dtype.is_int:
        raise Unwritable("NNEF has no remainder of floats")
    truncated = a - a / b * b
    if site.op.attrs["fmod"] or not a.dtype.is_signed_int:
        return truncated
    other_sign = ~op.Equal(truncated, 0) & ((truncated < 0) ^ (b < 0))
    return Call("Where", [other_sign, truncated + b, truncated])


@spells("Where")
def _where(site: Site) -> Spelling:
    return nnef("select", *of_one_rank(*site.operands))


@spells("Relu")
def _relu(site: Site) -> Spelling:
    return nnef("relu", site.x) if site.x.dtype.is_float else op.Max(site.x, 0)


@spells("Clip")
def _clip(site: Site) -> Spelling:
    result: Expr = site.x
    for slot, name, op_type in (1, "min", "Max"), (2, "max", "Min"):
        bound = site.input(slot) or site.op.attrs.get(name)
        if bound is not None:
            result = Call(op_type, [result, bound])
    return result


@spells("Softplus")
def _softplus(site: Site) -> Spelling:
    # log(exp(x) + 1) as it stands overflows where the result does not.
    return Call("Relu", [site.x]) + log(exp(-abs(site.x)) + 1)


@spells("Gelu")
def _gelu(site: Site) -> Spelling:
    return GeluTanh(site.x) if site.op.attrs["approximate"] == "tanh" else Gelu(site.x)


@spells("IsInf")
def _is_inf(site: Site) -> Spelling:
    signs = {name: bool(site.op.attrs[name]) for name in ("detect_negative", "detect_positive")}
    return nnef("tract_core_is_inf", site.x, **signs)


@spells("Cast CastLike")
def _cast(site: Site) -> Spelling:
    dtype = site.results[0].dtype
    return site.x if dtype == site.x.dtype else nnef("tract_core_cast", site.x, to=str(dtype))


@spells("Identity")
def _identity(site: Site) -> Spelling:
    return site.x


@spells("Dropout")
def _dropout(site: Site) -> Spelling:
    if site.op.is_random(site.facts):
        raise Unwritable("in training mode it is random")
    return [site.x, op.Expand(constant(True), site.shape)]


@spells("BatchNormalization")
def _batch_norm(site: Site) -> Spelling:
    attrs, (x, *vectors) = site.op.attrs, site.operands
    if attrs.get("training_mode") or not attrs.get("spatial", 1) or len(site.results) > 1:
        raise Unwritable("only its form for inference is supported")
    scale, bias, mean, variance = (along(v, 1, rank_of(x)).cast(x.dtype) for v in vectors)
    return (x - mean) * (scale / sqrt(variance + attrs["epsilon"])) + bias


@spells("InstanceNormalization")
def _instance_norm(site: Site) -> Spelling:
    x, *vectors = site.operands
    scale, bias = (along(vector, 1, rank_of(x)) for vector in vectors)
    axes = tuple(range(2, rank_of(x)))
    return LayerNorm(x, scale, bias, axes=axes, epsilon=site.op.attrs["epsilon"])


@spells("LRN")
def _local_response(site: Site) -> Spelling:
    x, attrs, channels = widened(site.x), site.op.attrs, site.shape[1]
    size = attrs["size"]
    squares = op.Pad(x * x, pads=[(size - 1) // 2, size // 2], axes=[1])
    total: Expr = op.Sum(*(squares[:, first : first + channels] for first in range(size)))
    divisor: Expr = (total * (attrs["alpha"] / size) + attrs["bias"]) ** attrs["beta"]
    return (x / divisor).cast(site.x.dtype)


def _scale_and_zero(site: Site) -> tuple[Expr, Expr]:
    """Of a QuantizeLinear or DequantizeLinear, both in the scale's dtype."""
    if site.op.attrs.get("block_size"):
        raise Unwritable("quantisation in blocks is not supported")
    rank, scale = rank_of(site.x), site.operands[1]
    zero = (site.input(2) or constant(0)).cast(scale.dtype)
    if scale.fact.size == 1:
        return op.Reshape(scale, []), op.Reshape(zero, [])
    (axis,) = from_front([site.op.attrs.get("axis", 1)], rank)
    return along(scale, axis, rank), along(zero, axis, rank)


@spells("DequantizeLinear")
def _dequantize(site: Site) -> Spelling:
    scale, zero = _scale_and_zero(site)
    return ((site.x.cast(scale.dtype) - zero) * scale).cast(site.results[0].dtype)


@spells("QuantizeLinear")
def _quantize(site: Site) -> Spelling:
    scale, zero = _scale_and_zero(site)
    dtype = site.results[0].dtype
    lowest = -dtype.largest - 1 if dtype.is_signed_int else 0
    levels = op.Round(site.x.cast(scale.dtype) / scale) + zero
    return Call("Clip", [levels, lowest, dtype.largest]).cast(dtype)
