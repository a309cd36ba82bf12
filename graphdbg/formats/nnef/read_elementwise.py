"""NNEF's operators that work element by element, with tract's additions."""

from __future__ import annotations

import math
from collections.abc import Callable

from graphdbg.formats.nnef.operands import Datum, aligned, converted, of_one_dtype, promoted, reads
from graphdbg.formats.nnef.vocabulary import ARITHMETIC, COMPARISONS, UNARY
from graphdbg.graph import DType, Expr, op, sqrt, tanh
from graphdbg.graph.expr import Call
from graphdbg.ops import GeluTanh, Silu
from graphdbg.ops.activations import GELU_TANH_CUBIC, GELU_TANH_SCALE

# ONNX's bitwise operators take no booleans, and tract's do.
_ON_BOOLEANS = {"BitwiseAnd": "And", "BitwiseOr": "Or", "BitwiseXor": "Xor", "BitwiseNot": "Not"}


def apply(op_type: str, *operands: Expr) -> Expr:
    """An ONNX operator on operands that follow NNEF's rules for dtypes and ranks."""
    typed = promoted(*operands) if op_type in COMPARISONS else of_one_dtype(*operands)
    if typed[0].dtype == DType.BOOL:
        op_type = _ON_BOOLEANS.get(op_type, op_type)
    return Call(op_type, aligned(*typed))


def _unary(formula: Callable[[Expr], Expr]) -> Callable[[Expr], Expr]:
    # Some fragments of torch-to-nnef pass `axes`, which tract ignores.
    def read(x: Expr, axes: Datum = None) -> Expr:
        return formula(x)

    return read


def _same_unary(op_type: str) -> Callable[[Expr], Expr]:
    return _unary(lambda x: apply(op_type, x))


def _same_binary(op_type: str) -> Callable[[Expr, Expr], Expr]:
    def read(x: Expr, y: Expr) -> Expr:
        return apply(op_type, x, y)

    return read


def _round_half_away(x: Expr) -> Expr:
    is_tie = op.Equal(abs(x) - op.Floor(abs(x)), 0.5)
    rounded: Expr = op.Where(is_tie, x + op.Sign(x) * 0.5, op.Round(x))
    return rounded


_FORMULAS: dict[str, Callable[[Expr], Expr]] = {
    "copy": lambda x: x,
    "rcp": op.Reciprocal,
    "sqr square": lambda x: x * x,
    "rsqr": lambda x: op.Reciprocal(x * x),
    "rsqrt": lambda x: op.Reciprocal(sqrt(x)),
    "log2": lambda x: op.Log(x) / math.log(2),
    "round": _round_half_away,
    "relu": op.Relu,
    "softplus": op.Softplus,
    "elu": op.Elu,
}

for _op_type, _name in UNARY.items():
    reads(_name)(_same_unary(_op_type))
for _op_type, _name in (ARITHMETIC | COMPARISONS).items():
    reads(_name)(_same_binary(_op_type))
for _name, _formula in _FORMULAS.items():
    reads(_name)(_unary(_formula))


@reads("ne")
def _not_equal(x: Expr, y: Expr) -> Expr:
    return ~apply("Equal", x, y)


@reads("select")
def _select(condition: Expr, true_value: Expr, false_value: Expr) -> Expr:
    return Call("Where", aligned(condition, *of_one_dtype(true_value, false_value)))


@reads("clamp")
def _clamp(x: Expr, a: Expr, b: Expr) -> Expr:
    return apply("Max", apply("Min", x, b), a)


@reads("leaky_relu")
def _leaky_relu(x: Expr, alpha: float) -> Expr:
    return Call("LeakyRelu", [x], {"alpha": alpha})


@reads("prelu")
def _prelu(x: Expr, alpha: Expr) -> Expr:
    return Call("PRelu", aligned(*of_one_dtype(x, alpha)))


@reads("batch_normalization")
def _batch_normalization(
    input: Expr, mean: Expr, variance: Expr, offset: Expr, scale: Expr, epsilon: float
) -> Expr:
    x, mean, variance, offset, scale = aligned(*of_one_dtype(input, mean, variance, offset, scale))
    return offset + scale * (x - mean) / sqrt(variance + epsilon)


@reads("tract_core_cast")
def _cast(input: Expr, to: DType) -> Expr:
    return converted(input, to)


@reads("tract_core_pow_const")
def _power(input: Expr, exponent: float) -> Expr:
    return input**exponent


@reads("tract_core_is_inf")
def _is_inf(input: Expr, detect_positive: bool = True, detect_negative: bool = True) -> Expr:
    signs = {"detect_positive": int(detect_positive), "detect_negative": int(detect_negative)}
    return Call("IsInf", [input], signs)


@reads("tract_core_silu tract_transformers_silu")
def _silu(input: Expr) -> Expr:
    return Silu(input)


@reads("tract_core_gelu_approx tract_transformers_gelu_approx")
def _gelu(input: Expr, fast_impl: bool = False) -> Expr:
    if not fast_impl:
        return GeluTanh(input)
    # tract's fast form has the square where the usual one has the cube.
    return input * 0.5 * (tanh((input + input * input * GELU_TANH_CUBIC) * GELU_TANH_SCALE) + 1)
