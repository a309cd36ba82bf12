"""Attention, in three steps: repeated heads, the masked softmax, and the two products around it."""

from __future__ import annotations

import math

from graphdbg.graph import DType, Expr, Value, op, params
from graphdbg.graph.dims import product
from graphdbg.ops import Attention, RepeatKV, ScaledMaskedSoftmax
from graphdbg.ops.attention import swap_last_axes
from graphdbg.rewrite import Match, either, number, optional, rule, variables
from graphdbg.rules.einsums import as_product
from graphdbg.rules.merges import reshaped_as, transposed

_MOST_HEADS = 1 << 16

x, q, keys, v, mask, penalty, keep, drop = variables("x q keys v mask penalty keep drop")
scale, q_scale, k_scale, fill = map(number, ("scale", "q_scale", "k_scale", "fill"))

_stacked = either(op.Unsqueeze(x), op.Reshape(x)).named("stacked")


@rule(
    op.Reshape(either(op.Expand(_stacked), op.Tile(_stacked)).named("repeated")),
    formula="Reshape(Expand(Unsqueeze(x)))",
)
def repeat_kv(m: Match) -> Expr:
    """Grouped-query attention shares each key and value head. Named, the copies can be skipped."""
    shape, stacked, repeated = (m.shape_of(part) for part in (m.x, m.stacked, m.repeated))
    grown = [axis for axis, size in enumerate(stacked) if repeated[axis : axis + 1] != (size,)]
    one_new_axis = len(stacked) == len(repeated) == len(shape) + 1 and len(grown) == 1
    m.identify(one_new_axis and grown[0] > 0, m.repeated, "is {shape}: no one inner axis grows")
    axis, repeats = grown[0] - 1, repeated[grown[0]]
    before, heads, after = shape[:axis], shape[axis], shape[axis + 1 :]
    m.identify(stacked == (*before, heads, 1, *after), m.stacked, "is {shape}: no axis is added")
    result = (*before, heads * repeats, *after)
    merged = m.output.shape in (result, (product(result[: axis + 1]), *after))
    m.identify(merged, m.output, "is {shape}, which does not merge the copies into the heads")
    if not (isinstance(heads, int) and isinstance(repeats, int)):
        reason = "is {shape}, so the number of heads is only known at run time"
        m.refuse(m.repeated, reason, "fix the number of heads")
    is_few = heads * repeats <= _MOST_HEADS
    m.identify(is_few, m.repeated, "is {shape}, too long for an axis of heads")
    fused = RepeatKV(m.x, repeats=repeats, axis=axis)
    if m.output.shape == result:
        return fused
    # The exporter merged this Reshape with a next one, which folds the batch into the heads.
    return reshaped_as(m, fused, result)


_scaled = either(x * scale, x)
_filled = either(op.Where(keep, _scaled, fill), op.Where(drop, fill, _scaled))
_masked = either(_scaled + mask, _scaled - penalty, _filled)
_scores = either(_masked, _scaled)
_weights = either(
    op.Cast(op.Softmax(op.Cast(_scores, to=DType.F32)).named("softmax")),
    op.Softmax(_scores).named("softmax"),
).named("weights")


@rule(
    op.Where(op.IsNaN(_weights), 0, _weights),
    _weights,
    formula="Softmax(x * scale + mask), then Where(IsNaN(·), 0, ·)",
)
def scaled_masked_softmax(m: Match) -> Expr:
    """Scaling and masking inside the softmax saves two passes over attention's largest tensor."""
    m.require_float(m.x, "ScaledMaskedSoftmax")
    axes = m.ask(params.softmax_axes, m.softmax)
    m.identify(axes == (len(m.shape_of(m.softmax)) - 1,), m.softmax, "is not over the last axis")
    guarded, upcast = m.weights is not m.output, m.weights is not m.softmax
    added = m.mask or m.penalty
    is_bare = m.scale is None and not (added or m.keep or m.drop or guarded or upcast)
    m.identify(not is_bare, m.softmax, "has no scale, mask or guard to take in")
    m.identify(m.weights.dtype == m.x.dtype, m.weights, "is {dtype}, and the scores are not")
    if added:
        likelier = _likeness_to_scores(m, m.x) >= _likeness_to_scores(m, added)
        m.identify(likelier, m.x, "is the mask, not the scores")
    for name in ("scale", "fill"):
        if (given := getattr(m, name)) is not None:
            fits = math.isclose(DType.F32.round(given), given, rel_tol=1e-6)
            m.require(fits, m[name], f"gives {given:g}, and an attribute is a float32")
    return ScaledMaskedSoftmax(
        m.x,
        ~m.drop if m.drop else m.penalty * -1 if m.penalty else m.keep or m.mask,
        scale=1.0 if m.scale is None else m.scale,
        fill=m.fill,
        upcast=int(upcast),
        nan_to_zero=int(guarded),
    )


def _likeness_to_scores(m: Match, value: Value) -> tuple[bool, int]:
    """Add commutes, so which operand is the mask is a matter of looks: scores are a product."""
    source = value
    while source.producer and source.producer.op.kind in ("Mul", "Div", "Cast"):
        source = max(m.inputs_of(source), key=lambda operand: operand.const is None)
    is_product = bool(source.producer and source.producer.op.kind in ("MatMul", "Einsum"))
    return is_product, sum(size != 1 for size in value.shape or ())


_queries, _keys = either(q * q_scale, q), either(keys * k_scale, keys)
_product = either(
    _queries @ _keys, op.Einsum(_queries, _keys), op.Einsum(_keys, _queries).named("keys_first")
).named("product")
_logits = either(op.Cast(_product), _product).named("logits")
_softmax = either(ScaledMaskedSoftmax(_logits, optional("mask")), op.Softmax(_logits))
_attended = _softmax.named("weights")


@rule(
    _attended @ v,
    op.Einsum(_attended, v),
    op.Einsum(v, _attended),
    formula="ScaledMaskedSoftmax(q @ kᵀ, mask) @ v",
)
def attention(m: Match) -> Expr:
    """As one operator, attention can work block by block and never store the scores."""
    m.require_float(m.q, "Attention")
    for part in (m.weights, m.logits, m.product):
        m.require_unshared(part)
    queries, keys = _queries_and_keys(m)
    softmax = m.node_of(m.weights)
    if not softmax.op.is_fused:
        axes, last = m.ask(params.softmax_axes, softmax), len(m.shape_of(m.weights)) - 1
        m.require(axes == (last,), softmax, f"is over axes {list(axes)}, not the last")
    mixing = None
    if m.node.op.kind == "Einsum":
        mixing = as_product(m, m.output, m.inputs.index(m.weights), keep_left=True)
        m.require(mixing.left == sorted(mixing.left), m.node, "does not sum over the keys")
    attended = Attention(
        queries,
        keys,
        _permuted(m, m.v, mixing.right) if mixing else m.v,
        m.mask,
        q_scale=1.0 if m.q_scale is None else m.q_scale,
        k_scale=1.0 if m.k_scale is None else m.k_scale,
        **(softmax.op.attrs if softmax.op.is_fused else {}),
    )
    return transposed(attended, mixing.result) if mixing else attended


def _queries_and_keys(m: Match) -> tuple[Expr, Expr]:
    """Both with one row for each token."""
    rank = len(m.shape_of(m.keys))
    m.identify(rank >= 2 and len(m.shape_of(m.q)) >= 2, m.product, "is a product with a vector")
    swap = swap_last_axes(rank)
    if m.node_of(m.product).op.kind == "MatMul":
        return m.q, _permuted(m, m.keys, swap)
    left, right, result = as_product(m, m.product, int(bool(m.keys_first)), keep_left=False)
    m.identify(result == sorted(result), m.product, "does not end in the axes of queries and keys")
    return _permuted(m, m.q, left), _permuted(m, m.keys, [right[axis] for axis in swap])


def _permuted(m: Match, value: Value, perm: list[int]) -> Expr:
    """The Transpose of `value`, merged with the one that makes it."""
    if value.producer is None or value.producer.op.kind != "Transpose" or perm == sorted(perm):
        return transposed(value, perm)
    first = m.ask(params.permutation, value)
    return transposed(m.inputs_of(value)[0], [first[axis] for axis in perm])
