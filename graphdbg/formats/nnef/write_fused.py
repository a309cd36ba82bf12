"""Spellings of the fused operators that tract has too.

Each declines where tract's operator would mean something else, and the node is then expanded.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache

from graphdbg.errors import GraphdbgError
from graphdbg.formats.nnef.operands import dims_of, rank_of
from graphdbg.formats.nnef.spelling import Site, Speller, Spelling, nnef, spells, with_rank
from graphdbg.graph import DType, Expr, Fact, Op, Value, op
from graphdbg.graph.builder import Builder
from graphdbg.graph.functions import lower_call
from graphdbg.graph.params import from_front
from graphdbg.graph.protos import opsets_of
from graphdbg.ops import ApplyRope, Attention, Fused, GeluTanh, RmsNorm, ScaledMaskedSoftmax, Silu


def _keeps(fused: Fused) -> Callable[[Speller], Speller]:
    def register(speller: Speller) -> Speller:
        def guarded(site: Site) -> Spelling | None:
            # tract's fused operators compute in float32 at most.
            fits = site.x.dtype in (DType.F16, DType.F32) and site.op.is_fused
            return speller(site) if fits and _is_built_in(fused, site.op, site.facts) else None

        return spells(fused.kind)(guarded)

    return register


@lru_cache(maxsize=1024)
def _is_built_in(fused: Fused, operator: Op, facts: tuple[Fact | None, ...]) -> bool:
    """Whether `operator` has the formula of its name: a file can give it any body."""
    assert operator.function is not None
    inputs = [fact and Value(str(slot), fact) for slot, fact in enumerate(facts)]
    builder = Builder(opsets_of(operator.function.proto.opset_import))
    try:
        built_in = builder.lower(fused(*inputs, **operator.attrs)).producer
    except (GraphdbgError, TypeError):
        return False
    return built_in is not None and _formula(built_in.op, inputs) == _formula(operator, inputs)


def _formula(operator: Op, inputs: Sequence[Value | None]) -> list[Hashable]:
    """What a function computes, whatever its values and its callees are called."""
    nodes, results = lower_call(operator, inputs)
    places: dict[Value | None, Hashable] = {value: slot for slot, value in enumerate(inputs)}
    lines: list[Hashable] = []
    for node, operands in nodes.items():
        read = tuple(v.const.key if v and v.const else places.get(v) for v in operands)
        lines.append((tuple(_formula(node.op, operands)) if node.op.function else node.op, read))
        places |= {value: (len(lines), value.index) for value in node.outputs}
    return [*lines, places.get(results[0])]


def _without_nans(result: Spelling, site: Site) -> Spelling:
    if not site.op.attrs.get("nan_to_zero"):
        return result
    zero = with_rank(op.CastLike(0.0, site.x), len(site.shape))
    return nnef("select", nnef("tract_core_is_nan", result), zero, result)


def _keeps_shape(site: Site) -> bool:
    return list(dims_of(site.x)) == site.shape


@_keeps(Silu)
def _silu(site: Site) -> Spelling:
    return nnef("tract_core_silu", site.x)


@_keeps(GeluTanh)
def _gelu(site: Site) -> Spelling:
    return nnef("tract_core_gelu_approx", site.x, fast_impl=False)


@_keeps(ApplyRope)
def _apply_rope(site: Site) -> Spelling | None:
    if not _keeps_shape(site):
        return None
    operands = (with_rank(x, len(site.shape)) for x in site.operands)
    return nnef("tract_transformers_apply_rope", *operands)


@_keeps(RmsNorm)
def _rms_norm(site: Site) -> Spelling | None:
    axes, epsilon = site.op.attrs["axes"], site.op.attrs["epsilon"]
    if len(axes) != 1:
        return None
    if scale := site.input(1):
        return RmsNorm(site.x, axes=axes, epsilon=epsilon) * scale
    (axis,) = from_front(axes, rank_of(site.x))
    return nnef("tract_core_rms_norm", site.x, axis=axis, eps=float(site.x.dtype.round(epsilon)))


def _is_tracts_kind(mask: Expr, site: Site) -> bool:
    return mask.dtype != DType.BOOL or site.op.attrs.get("fill") == -math.inf


@_keeps(ScaledMaskedSoftmax)
def _scaled_masked_softmax(site: Site) -> Spelling | None:
    mask, scale = site.input(1), site.op.attrs["scale"]
    if not (mask and scale and _is_tracts_kind(mask, site) and _keeps_shape(site)):
        return None
    if site.op.attrs["upcast"] and site.x.dtype != DType.F32:
        return None
    weights = nnef(
        "tract_transformers_scaled_masked_softmax",
        site.x,
        with_rank(mask, len(site.shape)),
        scale=float(scale),
        post_softmax_mask=False,
    )
    return _without_nans(weights, site)


@_keeps(Attention)
def _attention(site: Site) -> Spelling | None:
    attrs, (q, k, v, *masks) = site.op.attrs, site.operands
    scale = attrs["q_scale"] * attrs["k_scale"] * attrs["scale"]
    same_heads = dims_of(q)[:-2] == dims_of(k)[:-2] == dims_of(v)[:-2]
    if q.rank not in (3, 4) or not same_heads or list(dims_of(q)[:-1]) != site.shape[:-1]:
        return None
    if not scale or any(mask.dtype == DType.BOOL for mask in masks):
        return None
    scores = [*site.shape[:-1], dims_of(k)[-2]]
    result = nnef(
        "tract_transformers_sdpa",
        *(q, k, v, *(op.Expand(mask, [1] * (len(scores) - 2) + scores[-2:]) for mask in masks)),
        scale=float(scale),
        datum_type=str(q.dtype),
        acc_datum_type="f32",
        is_causal=False,
    )
    return _without_nans(result, site)
