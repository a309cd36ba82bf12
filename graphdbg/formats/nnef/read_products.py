"""NNEF's reductions and matrix products, and tract's fused operators that are made of them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence

from graphdbg.formats.nnef.operands import (
    Size,
    converted,
    dims_of,
    is_zero,
    of_one_dtype,
    rank_of,
    reads,
    size_tensor,
    sizes_of,
)
from graphdbg.formats.nnef.read_elementwise import apply
from graphdbg.formats.nnef.read_movement import reshaped, transposed
from graphdbg.formats.nnef.vocabulary import ARG_REDUCTIONS, REDUCTIONS
from graphdbg.graph import DType, Expr, constant, exp, log, op, sqrt
from graphdbg.graph.expr import Call
from graphdbg.graph.params import from_front
from graphdbg.ops import ApplyRope, Attention, RepeatKV, RmsNorm, ScaledMaskedSoftmax
from graphdbg.ops.attention import swap_last_axes
from graphdbg.ops.reductions import widened

_EQUATION = re.compile(r"[a-zA-Z]*(,[a-zA-Z]*)*->[a-zA-Z]*")


def _reduced(op_type: str, x: Expr, axes: Sequence[int]) -> Expr:
    return Call(op_type, [x], {"axes": from_front(axes, rank_of(x))}) if axes else x


def _reduction(op_type: str) -> Callable[..., Expr]:
    def read(input: Expr, axes: Sequence[int], normalize: bool = False) -> Expr:
        is_mean = normalize and op_type == "ReduceSum"
        return _reduced("ReduceMean" if is_mean else op_type, input, axes)

    return read


def _arg_reduction(op_type: str, last: int) -> Callable[..., Expr]:
    def read(input: Expr, axes: Sequence[int]) -> Expr:
        if len(axes) != 1:
            raise ValueError("only one axis is supported")
        return Call(op_type, [input], {"axis": axes[0], "select_last_index": last})

    return read


for _op_type, _name in REDUCTIONS.items():
    reads(_name)(_reduction(_op_type))
for (_op_type, _last), _name in ARG_REDUCTIONS.items():
    reads(_name)(_arg_reduction(_op_type, _last))
reads("any_reduce")(_reduction("ReduceMax"))
reads("all_reduce")(_reduction("ReduceMin"))


@reads("moments")
def _moments(input: Expr, axes: Sequence[int]) -> list[Expr]:
    mean = _reduced("ReduceMean", input, axes)
    deviation = input - mean
    return [mean, _reduced("ReduceMean", deviation * deviation, axes)]


@reads("l1_normalization")
def _l1_norm(input: Expr, axes: Sequence[int], bias: float = 0.0, epsilon: float = 0.0) -> Expr:
    return input / Call("Max", [_reduced("ReduceSum", abs(input), axes) + bias, epsilon])


@reads("l2_normalization")
def _l2_norm(input: Expr, axes: Sequence[int], bias: float = 0.0, epsilon: float = 0.0) -> Expr:
    return input / Call("Max", [sqrt(_reduced("ReduceSum", input * input, axes)) + bias, epsilon])


@reads("tract_core_topk")
def _top_k(input: Expr, k: Size, axis: int, largest: bool = True) -> list[Expr]:
    return list(op.TopK(input, size_tensor([k]), axis=axis, largest=int(largest), outputs=2))


@reads("tract_core_cumsum")
def _cumsum(input: Expr, axis: int, exclusive: bool = False, reverse: bool = False) -> Expr:
    direction = {"exclusive": int(exclusive), "reverse": int(reverse)}
    return Call("CumSum", [input, constant(axis)], direction)


def _below_peak(x: Expr, axes: Sequence[int]) -> Expr:
    return x - _reduced("ReduceMax", x, axes)


@reads("softmax tract_core_softmax")
def _softmax(x: Expr, axes: Sequence[int] = (1,), exp: str = "") -> Expr:
    """`exp` only picks one of tract's kernels."""
    if len(axes) == 1:
        return Call("Softmax", [x], {"axis": from_front(axes, rank_of(x))[0]})
    powers: Expr = op.Exp(_below_peak(x, axes))
    return powers / _reduced("ReduceSum", powers, axes)


@reads("tract_core_log_softmax")
def _log_softmax(x: Expr, axes: Sequence[int]) -> Expr:
    if len(axes) == 1:
        return Call("LogSoftmax", [x], {"axis": from_front(axes, rank_of(x))[0]})
    shifted = _below_peak(x, axes)
    return shifted - log(_reduced("ReduceSum", exp(shifted), axes))


@reads("matmul")
def _matmul(A: Expr, B: Expr, transposeA: bool = False, transposeB: bool = False) -> Expr:
    rank = rank_of(A)
    if rank != rank_of(B) or rank < 2:
        raise ValueError(f"{A.fact} and {B.fact} need the same rank, 2 or more")
    a, b = of_one_dtype(A, B)
    a = transposed(a, swap_last_axes(rank)) if transposeA else a
    b = transposed(b, swap_last_axes(rank)) if transposeB else b
    return a @ b


@reads("linear")
def _linear(input: Expr, filter: Expr, bias: Expr | None = None) -> Expr:
    product = _matmul(input, filter, transposeB=True)
    if bias is None or is_zero(bias):
        return product
    return apply("Add", product, bias)


@reads("tract_core_einsum")
def _einsum(inputs: Sequence[Expr], expr: str, acc: DType, output: str = "") -> Expr:
    terms = expr.partition("->")[0].split(",")
    if not _EQUATION.fullmatch(expr) or [*map(len, terms)] != [*map(rank_of, inputs)] or output:
        raise ValueError(f"the equation {expr!r} is not supported on these inputs")
    # tract lets a label that only the result has stand for a new axis of size 1.
    left, _, result = expr.partition("->")
    kept = "".join(label for label in result if label in left)
    product = Call("Einsum", [converted(x, acc) for x in inputs], {"equation": f"{left}->{kept}"})
    new_axes = [axis for axis, label in enumerate(result) if label not in left]
    return Call("Unsqueeze", [product], {"axes": new_axes}) if new_axes else product


@reads("tract_core_rms_norm tract_transformers_rms_norm")
def _rms_norm(input: Expr, axis: int, eps: float = 1e-6) -> Expr:
    axes = from_front([axis], rank_of(input))
    return RmsNorm(widened(input), axes=axes, epsilon=eps).cast(input.dtype)


@reads("tract_core_scaled_rms_norm")
def _scaled_rms_norm(
    input: Expr, scale: Expr, axis: int, eps: float = 1e-6, out_dt: str = ""
) -> Expr:
    x, axes = widened(input), from_front([axis], rank_of(input))
    along_axis = [-1, *[1] * (rank_of(x) - 1 - axes[0])]
    if rank_of(scale) != 1 or len(along_axis) > 1:
        scale = reshaped(scale, along_axis)
    normalised = RmsNorm(x, converted(scale, x.dtype), axes=axes, epsilon=eps)
    return normalised.cast(out_dt or input.dtype)


@reads("tract_transformers_apply_rope")
def _apply_rope(input: Expr, cos: Expr, sin: Expr) -> Expr:
    return ApplyRope(input, converted(cos, input.dtype), converted(sin, input.dtype))


def _fill_for(mask: Expr | None) -> float | None:
    return -math.inf if mask is not None and mask.dtype == DType.BOOL else None


@reads("tract_transformers_scaled_masked_softmax")
def _scaled_masked_softmax(
    input: Expr, mask: Expr, scale: float, post_softmax_mask: bool = False
) -> Expr:
    weights = ScaledMaskedSoftmax(input, mask, scale=scale, fill=_fill_for(mask))
    return Call("Where", [mask, weights, 0]) if post_softmax_mask else weights


@reads("tract_transformers_sdpa")
def _attention(
    q: Expr,
    k: Expr,
    v: Expr,
    mask: Expr | None = None,
    scale: float | None = None,
    datum_type: DType | None = None,
    acc_datum_type: DType | None = None,
    is_causal: bool = False,
) -> Expr:
    dtype = acc_datum_type or q.dtype
    width = dims_of(k)[-1]
    if scale is None:
        if not isinstance(width, int):
            raise ValueError("without a scale, the size of a head must be fixed")
        scale = width**-0.5
    keys, values = (_for_each_query_head(converted(x, dtype), q) for x in (k, v))
    if is_causal:
        mask = _causal_mask(q, k)
    elif mask is not None and mask.dtype != DType.BOOL:
        mask = converted(mask, dtype)
    # tract writes a boolean mask only for ONNX's Attention, where a wholly masked row gives zeros.
    nan_to_zero = int(not is_causal and _fill_for(mask) is not None)
    options = {"scale": scale, "fill": _fill_for(mask), "nan_to_zero": nan_to_zero}
    result = Attention(converted(q, dtype), keys, values, mask, **options)
    return result.cast(q.dtype)


def _for_each_query_head(x: Expr, q: Expr) -> Expr:
    heads, wanted = dims_of(x)[1], dims_of(q)[1]
    if rank_of(q) != 4 or heads == wanted:
        return x
    if not isinstance(heads, int) or not isinstance(wanted, int) or wanted % heads or wanted >> 16:
        raise ValueError(f"{heads} heads of keys do not serve {wanted} heads of queries")
    return RepeatKV(x, repeats=wanted // heads)


def _causal_mask(q: Expr, k: Expr) -> Expr:
    """The last query sees every key, and each one before it sees one key fewer."""
    queries, keys = sizes_of(q)[-2], sizes_of(k)[-2]
    everything = op.Expand(constant(True), size_tensor([queries, keys]))
    return Call("Trilu", [everything, reshaped(size_tensor([keys - queries]), [])], {"upper": 0})
