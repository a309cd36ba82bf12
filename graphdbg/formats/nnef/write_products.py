"""Spellings of reductions and matrix products."""

from __future__ import annotations

from collections.abc import Sequence

from graphdbg.formats.nnef.operands import rank_of
from graphdbg.formats.nnef.spelling import Site, Spelling, Unwritable, nnef, of_one_rank, spells
from graphdbg.formats.nnef.vocabulary import ARG_REDUCTIONS, REDUCTIONS
from graphdbg.graph import DType, call, log, op, params, sqrt
from graphdbg.graph.expr import Call
from graphdbg.ops.linear import scaled


def _reduced(site: Site, name: str, axes: Sequence[int]) -> Spelling:
    if not site.x.fact.size:
        raise Unwritable("it reduces an empty tensor")
    if site.x.dtype in (DType.U32, DType.U64):
        raise Unwritable(f"tract cannot reduce {site.x.dtype.long_name}")
    reduced = nnef(name, site.x, axes=axes)
    return reduced if site.op.attrs["keepdims"] else nnef("squeeze", reduced, axes=axes)


@spells(*REDUCTIONS)
def _reduce(site: Site) -> Spelling:
    axes = params.reduced_axes(site.op, site.facts)
    if not axes:
        return site.x
    if site.x.dtype == DType.BOOL:
        return call(site.op, site.x.cast(DType.U8), *site.inputs[1:]).cast(DType.BOOL)
    return _reduced(site, REDUCTIONS[site.op.type], axes)


@spells("ReduceSumSquare ReduceL1 ReduceL2 ReduceLogSum")
def _reduce_around_sum(site: Site) -> Spelling:
    x, op_type = site.x, site.op.type
    terms = {"ReduceL1": abs(x), "ReduceLogSum": x}.get(op_type, x * x)
    axes = params.reduced_axes(site.op, site.facts)
    total = op.ReduceSum(terms, axes=axes, keepdims=site.op.attrs["keepdims"]) if axes else terms
    return {"ReduceL2": sqrt(total), "ReduceLogSum": log(total)}.get(op_type, total)


@spells("ArgMax ArgMin")
def _arg_reduce(site: Site) -> Spelling:
    name = ARG_REDUCTIONS[site.op.type, site.param("select_last_index", 0)]
    return _reduced(site, name, [site.axis])


@spells("CumSum")
def _cumsum(site: Site) -> Spelling:
    given = site.param("axis")
    (axis,) = params.from_front(given if isinstance(given, tuple) else [given], rank_of(site.x))
    direction = {name: bool(site.param(name)) for name in ("exclusive", "reverse")}
    return nnef("tract_core_cumsum", site.x, axis=axis, **direction)


@spells("Softmax LogSoftmax")
def _softmax(site: Site) -> Spelling:
    name = "softmax" if site.op.type == "Softmax" else "tract_core_log_softmax"
    return nnef(name, site.x, axes=params.softmax_axes(site.op, site.facts))


@spells("MatMul")
def _matmul(site: Site) -> Spelling:
    a, b = site.operands
    if a.rank == 1:
        return Call("Reshape", [op.Unsqueeze(a, axes=[0]) @ b, site.shape])
    if b.rank == 1:
        return Call("Reshape", [a @ op.Unsqueeze(b, axes=[1]), site.shape])
    return nnef("matmul", *of_one_rank(a, b))


@spells("Gemm")
def _gemm(site: Site) -> Spelling:
    attrs, (a, b, *bias) = site.op.attrs, site.operands
    if a.rank != 2 or b.rank != 2:
        raise Unwritable("only a product of two matrices is supported")

    if bias or attrs["alpha"] != 1:
        plain = op.Gemm(a, b, transA=attrs["transA"], transB=attrs["transB"])
        product = scaled(plain, attrs["alpha"])
        return product + scaled(bias[0], attrs["beta"]) if bias and attrs["beta"] else product
    return nnef("matmul", a, b, transposeA=bool(attrs["transA"]), transposeB=bool(attrs["transB"]))


@spells("Einsum")
def _einsum(site: Site) -> Spelling:
    left, arrow, result = site.op.attrs["equation"].replace(" ", "").partition("->")
    terms = left.split(",")
    if "." in left or any(len(set(term)) < len(term) for term in terms):
        raise Unwritable("an ellipsis or a repeated label is not supported")
    if not arrow:
        result = "".join(sorted(label for label in "".join(terms) if left.count(label) == 1))
    equation, dtype = f"{left}->{result}", str(site.x.dtype)
    return nnef("tract_core_einsum", site.operands, expr=equation, acc=dtype, output="")
