"""Answers of the operators with a fixed layout and a batch axis of their own, such as Conv.

No axis of theirs can move. Batchify folds its axis into theirs, and unfolds the results.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count, islice
from typing import Any

import numpy as np

from graphdbg.axes.answers import Answer, Rearranged, Site, answers, input_terms
from graphdbg.axes.terms import BATCH, Arranged, Term, plain, without
from graphdbg.graph import Expr, Shape, op
from graphdbg.graph.expr import Operand
from graphdbg.graph.params import axes_param, from_front

_OWN_BATCH = 0


def _sizes_from(x: Expr, axis: int, shape: Shape | None) -> Operand:
    """The sizes of `x` from `axis` on, which are `shape`: as numbers, if they are fixed."""
    is_fixed = shape is not None and all(isinstance(size, int) and size > 0 for size in shape)
    return np.array(shape, np.int64) if is_fixed else op.Shape(x)[axis:]


def _reshaped(x: Expr, *parts: Operand) -> Expr:
    is_fixed = not any(isinstance(part, Expr) for part in parts)
    sizes = np.concatenate(parts) if is_fixed else op.Concat(*parts, axis=0)
    result: Expr = op.Reshape(x, sizes)
    return result


def _folded(new: Rearranged, slot: int) -> Expr:
    """An operand with the callers one after the other along the operator's own batch axis."""
    x, shape = new.for_each_caller(slot), new.site.shape(slot)
    if shape[0] == 1:
        return x.to(without(x.term, [_OWN_BATCH]))
    return _reshaped(x.expr, [-1], _sizes_from(x.expr, 2, shape[1:]))


def _unfolded(new: Rearranged, result: Expr, term: Term, shape: Shape | None) -> Arranged:
    own = new.site.shape()[0]
    if own == 1:
        return Arranged(result, (BATCH, *term[1:]))
    both = [-1, own] if isinstance(own, int) else op.Shape(new.for_each_caller(0).expr)[:2]
    rest = _sizes_from(result, 1, shape and shape[1:])
    return Arranged(_reshaped(result, both, rest), (BATCH, *term))


def _folding(
    site: Site,
    inputs: Sequence[Term | None],
    outputs: Sequence[Term],
    worked: Mapping[int, str],
    settings: Callable[[Rearranged], dict[str, Any]] = lambda new: {},
) -> Answer:
    """The answer of an operator whose operands with the label 0 have it in front."""
    terms = input_terms(site, *inputs)

    def batch(new: Rearranged) -> list[Arranged]:
        operands = new.exprs
        for slot, term in enumerate(terms):
            if term and _OWN_BATCH in term and site.shape(slot)[0] == site.shape()[0]:
                operands[slot] = _folded(new, slot)
            elif new.is_batched(slot):
                raise site.blocked(f"takes one {site.input_name(slot)} for all callers")
            elif term and _OWN_BATCH in term and site.shape(slot)[0] != 1:
                raise site.blocked("has operands whose batch sizes are not known to be equal")
        results = site.again(operands, **settings(new))
        shapes = [value.shape for value in site.node.outputs]
        return [_unfolded(new, *each) for each in zip(results, outputs, shapes, strict=False)]

    if any(value.name for value in site.node.outputs[len(outputs) :]):
        raise site.blocked("does not say how the axes of its extra outputs correspond")
    padded = (*outputs, *[()] * (len(site.node.outputs) - len(outputs)))
    return Answer(terms, padded[: len(site.node.outputs)], worked, batch=batch)


@answers("Conv ConvTranspose ConvInteger")
def _conv(site: Site) -> Answer:
    x = plain(site.rank())
    filters, *kernel = range(len(x), 2 * len(x) - 1)
    worked = dict.fromkeys((*x[2:], *kernel), "slides along") | {x[1]: "sums over"}
    pair = (x[1], filters) if site.op.type == "ConvTranspose" else (filters, x[1])
    if site.op.attrs["group"] != 1:
        worked[filters] = "groups"
    if site.op.type == "ConvInteger":
        worked[filters] = "may have a zero point for each entry of"
    bias = None if site.op.type == "ConvInteger" else (filters,)
    return _folding(site, [x, (*pair, *kernel), bias], [(x[0], filters, *x[2:])], worked)


@answers("AveragePool GlobalAveragePool GlobalLpPool GlobalMaxPool LpPool MaxPool")
def _pool(site: Site) -> Answer:
    x = plain(site.rank())
    return _folding(site, [x], [x], dict.fromkeys(x[2:], "pools"))


@answers("BatchNormalization")
def _batch_norm(site: Site) -> Answer:
    if site.op.attrs.get("training_mode"):
        raise site.blocked("is in training mode, which normalises over the batch")
    x = plain(site.rank())
    return _folding(site, [x, *[x[1:2]] * 4], [x], {})


@answers("InstanceNormalization")
def _instance_norm(site: Site) -> Answer:
    x = plain(site.rank())
    return _folding(site, [x, x[1:2], x[1:2]], [x], dict.fromkeys(x[2:], "normalises"))


@answers("DepthToSpace GroupNormalization LRN SpaceToDepth")
def _within_each_sample(site: Site) -> Answer:
    x = plain(site.rank())
    return _folding(site, [x], [x], dict.fromkeys(x[1:], "works along"))


@answers("GridSample")
def _grid_sample(site: Site) -> Answer:
    x = plain(site.rank())
    *places, point = range(len(x), 2 * len(x) - 1)
    worked = dict.fromkeys((*x[2:], point), "samples along")
    return _folding(site, [x, (x[0], *places, point)], [(*x[:2], *places)], worked)


@answers("Resize")
def _resize(site: Site) -> Answer:
    x = plain(site.rank())
    axes = from_front(axes_param(site.op, site.facts) or x, len(x))
    sizes = site.given("sizes")
    if _OWN_BATCH in axes:
        scales = None if sizes else site.param("scales")
        kept = scales[0] == 1 if scales else site.output_shape[0] == site.shape()[0]
        crops = site.op.attrs.get("coordinate_transformation_mode") == "tf_crop_and_resize"
        fits = site.op.attrs.get("keep_aspect_ratio_policy", "stretch") != "stretch"
        if axes[0] != _OWN_BATCH or not kept or crops or fits:
            raise site.blocked("may resize its first axis")

    def settings(new: Rearranged) -> dict[str, Any]:
        if sizes is None or _OWN_BATCH not in axes:
            return {}
        listed = new.setting("sizes")
        return {"sizes": op.Concat(listed[:1] * new.batch_size, listed[1:], axis=0)}

    worked = dict.fromkeys(x[1:], "resizes")
    return replace(_folding(site, [x], [x], worked, settings), sized=x if sizes else ())


@answers("Attention RotaryEmbedding")
def _by_position(site: Site) -> Answer:
    labels = count(1)

    def term(rank: int) -> Term:
        return (_OWN_BATCH, *islice(labels, rank - 1))

    # The rank at which each later input has a batch axis: a mask, past keys and values, and
    # lengths after Q, K and V; or cos, sin and positions after x.
    is_attention = site.op.type == "Attention"
    ranks = [site.rank()] * 3 + [4, 4, 4, 1] if is_attention else [site.rank(), 3, 3, 2]
    pairs = zip(site.inputs, ranks, strict=False)
    inputs = [term(rank) if value and value.rank == rank else None for value, rank in pairs]
    outputs = [inputs[0] or (), term(4), term(4), term(4)]
    return _folding(site, inputs, outputs, dict.fromkeys(range(1, next(labels)), "works along"))
