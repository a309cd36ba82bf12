"""Facts for operators that compute: element by element, reductions and products."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from graphdbg.graph import dims
from graphdbg.graph.dims import Dim, Shape, Sym, is_nonnegative
from graphdbg.graph.dtypes import DType
from graphdbg.graph.facts import MOST_ELEMENTS, Fact
from graphdbg.graph.families import REDUCTIONS
from graphdbg.graph.inference.table import infers
from graphdbg.graph.operators import Op
from graphdbg.graph.params import Facts, reduced_axes, shape_of


def _divide(a: Dim, b: Dim) -> Dim | None:
    # ONNX rounds towards zero, which is the floor only where neither is negative.
    return a // b if b != 0 and is_nonnegative(a) and is_nonnegative(b) else None


def _remainder(a: Dim, b: Dim) -> Dim | None:
    quotient = _divide(a, b)
    return None if quotient is None else a - quotient * b


def _less(a: Dim, b: Dim) -> bool | None:
    return True if is_nonnegative(b - a - 1) else False if is_nonnegative(a - b) else None


def _equal(a: Dim, b: Dim) -> bool | None:
    return True if a == b else False if _less(a, b) or _less(b, a) else None


# Each gives one element of the result, or None where symbols leave it open.
_ON_ELEMENTS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": _divide,
    "Mod": _remainder,
    "Neg": operator.neg,
    "Abs": lambda a: a if is_nonnegative(a) else -a if is_nonnegative(-a) else None,
    "Min": lambda *all: functools.reduce(dims.minimum, all),
    "Max": lambda *all: functools.reduce(dims.maximum, all),
    "Equal": _equal,
    "Less": _less,
    "Greater": lambda a, b: _less(b, a),
    "LessOrEqual": lambda a, b: _less(a, b + 1),
    "GreaterOrEqual": lambda a, b: _less(b, a + 1),
    "Not": operator.not_,
    "And": operator.and_,
    "Or": operator.or_,
    "Where": lambda condition, a, b: a if condition else b,
}

_PREDICATES = "Equal Less Greater LessOrEqual GreaterOrEqual And Or Xor Not IsNaN IsInf"


def _fitting(elements: list[Any], dtype: DType) -> tuple[Any, ...] | None:
    """`elements`, unless one is open or would wrap around in `dtype`."""
    if dtype == DType.BOOL:
        return None if None in elements else tuple(elements)
    lowest = -dtype.largest - 1 if dtype.is_signed_int else 0
    for element in elements:
        if isinstance(element, Sym):
            if dtype not in (DType.I32, DType.I64):
                return None
        elif element is None or not lowest <= element <= dtype.largest:
            return None
    return tuple(elements)


def _elementwise(op: Op, operands: tuple[Fact, ...], dtype: DType, shape: Shape) -> Fact:
    compute, size = _ON_ELEMENTS.get(op.type), dims.static_size(shape)
    if not compute or size is None or size > MOST_ELEMENTS:
        return Fact(dtype, shape)
    if any(fact.elements is None or fact.dtype.is_float for fact in operands):
        return Fact(dtype, shape)
    arrays = np.broadcast_arrays(*(as_array(fact) for fact in operands))
    elements = [compute(*row) for row in zip(*(a.flat for a in arrays), strict=True)]
    return Fact(dtype, shape, _fitting(elements, dtype))


def as_array(fact: Fact) -> Any:
    """The elements of a fact as an array of Python objects."""
    return np.array(fact.elements, object).reshape(fact.shape)


@infers(f"Add Sub Mul Div Mod Pow Min Max Sum Mean Neg Abs Where PRelu {_PREDICATES}")
def _broadcasting(op: Op, inputs: Facts, *operands: Fact) -> Fact:
    if op.type in _PREDICATES.split():
        dtype = DType.BOOL
    else:
        typed = {"Where": operands[1:], "Pow": operands[:1]}.get(op.type, operands)
        dtype = next((fact.dtype for fact in typed if fact.dtype), DType.UNKNOWN)
    if any(fact.shape is None for fact in operands):
        return Fact(dtype)
    return _elementwise(op, operands, dtype, dims.broadcast(*map(shape_of, operands)))


@infers(
    "Acos Acosh Asin Asinh Atan Atanh BatchNormalization Ceil Celu Clip Cos Cosh CumSum Dropout "
    "Elu Erf Exp Floor Gelu HardSigmoid HardSwish Hardmax InstanceNormalization "
    "LayerNormalization LeakyRelu Log LogSoftmax Mish Reciprocal Relu Round Selu Sigmoid Sign Sin "
    "Sinh Softmax Softplus Softsign Sqrt Tan Tanh Trilu SimplifiedLayerNormalization "
    "GroupNormalization MeanVarianceNormalization "
    "com.microsoft.BiasGelu com.microsoft.FastGelu com.microsoft.Gelu com.microsoft.QuickGelu "
    "com.microsoft.RotaryEmbedding com.microsoft.SkipLayerNormalization "
    "com.microsoft.SkipSimplifiedLayerNormalization"
)
def _like_first_input(op: Op, inputs: Facts, x: Fact, *others: Fact) -> Fact:
    scale_sets_dtype = op.type == "SimplifiedLayerNormalization"
    return Fact(others[0].dtype if scale_sets_dtype else x.dtype, x.shape)


@infers("Cast CastLike")
def _cast(op: Op, inputs: Facts, x: Fact, like: Fact | None = None) -> Fact:
    dtype = like.dtype if like else DType(op.attrs["to"])
    if dtype == x.dtype:
        return x
    if x.elements is None or not (dtype.is_int or dtype == DType.BOOL):
        return Fact(dtype, x.shape)

    def convert(element: Any) -> Any:
        if isinstance(element, Sym):
            return element if dtype.is_int else None
        if dtype == DType.BOOL:
            return bool(element)
        return int(element) if math.isfinite(element) else None

    return Fact(dtype, x.shape, _fitting(list(map(convert, x.elements)), dtype))


@infers(" ".join(REDUCTIONS))
def _reduce(op: Op, inputs: Facts, x: Fact, *_: Fact) -> Fact:
    axes, keep = reduced_axes(op, inputs), op.attrs["keepdims"]
    sizes = enumerate(shape_of(x))
    shape = tuple(1 if axis in axes else dim for axis, dim in sizes if keep or axis not in axes)
    if op.type in ("ArgMax", "ArgMin"):
        return Fact(DType.I64, shape)
    if op.type == "ReduceProd" and x.elements and x.dtype.is_int and len(axes) == x.rank:
        return Fact(x.dtype, shape, _fitting([dims.product(x.elements)], x.dtype))
    return Fact(x.dtype, shape)


@infers("MatMul")
def _matmul(op: Op, inputs: Facts, a: Fact, b: Fact) -> Fact:
    left, right = shape_of(a), shape_of(b)
    columns = right[-1:] if len(right) > 1 else ()
    return Fact(
        a.dtype or b.dtype, (*dims.broadcast(left[:-2], right[:-2]), *left[-2:-1], *columns)
    )


@infers("Gemm com.microsoft.FusedGemm")
def _gemm(op: Op, inputs: Facts, a: Fact, b: Fact, *_: Fact) -> Fact:
    rows, _inner = shape_of(a)[:: -1 if op.attrs.get("transA") else 1]
    _inner, columns = shape_of(b)[:: -1 if op.attrs.get("transB") else 1]
    return Fact(a.dtype, (rows, columns))


@infers("Conv com.microsoft.FusedConv")
def _conv(op: Op, inputs: Facts, x: Fact, weight: Fact, *_: Fact) -> Fact:
    batch, _channels, *sizes = shape_of(x)
    filters, _channels, *kernel = shape_of(weight)
    count = len(sizes)
    strides, dilations = (op.attrs.get(name) or (1,) * count for name in ("strides", "dilations"))
    padding = op.attrs.get("auto_pad", "NOTSET")
    pads = (padding == "NOTSET" and op.attrs.get("pads")) or (0,) * 2 * count
    if min(strides) < 1:
        raise ValueError("a stride is not positive")
    shape = [batch, filters]
    for axis, size in enumerate(sizes):
        lost = (kernel[axis] - 1) * dilations[axis] - pads[axis] - pads[axis + count]
        kept = size if padding.startswith("SAME") else size - lost
        shape.append((kept + strides[axis] - 1) // strides[axis])
    return Fact(x.dtype, tuple(shape))


@infers("Range")
def _range(op: Op, inputs: Facts, first: Fact, *_: Fact) -> Fact:
    start, limit = (op.param(name, inputs, symbolic=True) for name in ("start", "limit"))
    delta = op.param("delta", inputs)
    if not first.dtype.is_int or delta == 0:
        raise ValueError("the length depends on rounding")
    span = limit - start if delta > 0 else start - limit
    length = (dims.maximum(span, 0) + abs(delta) - 1) // abs(delta)
    if isinstance(length, int) and length <= MOST_ELEMENTS:
        return Fact(first.dtype, (length,), tuple(start + i * delta for i in range(length)))
    return Fact(first.dtype, (length,))
