"""Answers of the operators with a fixed layout and a batch axis of their own, such as Conv.

No axis of theirs can move. Batchify folds its axis into theirs, and unfolds the results.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import count, islice
from typing import Any

from graphdbg.axes.answers import Answer, Rearranged, Site, answers
from graphdbg.axes.folding import OWN_BATCH, folding
from graphdbg.axes.terms import BATCH, Arranged, Term, plain
from graphdbg.graph import op
from graphdbg.graph.params import axes_param, from_front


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
    return folding(site, [x, (*pair, *kernel), bias], [(x[0], filters, *x[2:])], worked)


@answers("AveragePool GlobalAveragePool GlobalLpPool GlobalMaxPool LpPool MaxPool")
def _pool(site: Site) -> Answer:
    x = plain(site.rank())
    return folding(site, [x], [x], dict.fromkeys(x[2:], "pools"))


@answers("BatchNormalization")
def _batch_norm(site: Site) -> Answer:
    if site.op.attrs.get("training_mode"):
        raise site.blocked("is in training mode, which normalises over the batch")
    x = plain(site.rank())
    return folding(site, [x, *[x[1:2]] * 4], [x], {})


@answers("InstanceNormalization")
def _instance_norm(site: Site) -> Answer:
    x = plain(site.rank())
    return folding(site, [x, x[1:2], x[1:2]], [x], dict.fromkeys(x[2:], "normalises"))


@answers("DepthToSpace GroupNormalization LRN QLinearConv SpaceToDepth")
def _within_each_sample(site: Site) -> Answer:
    x = plain(site.rank())
    return folding(site, [x], [x], dict.fromkeys(x[1:], "works along"))


@answers("GridSample")
def _grid_sample(site: Site) -> Answer:
    x = plain(site.rank())
    *places, point = range(len(x), 2 * len(x) - 1)
    worked = dict.fromkeys((*x[2:], point), "samples along")
    return folding(site, [x, (x[0], *places, point)], [(*x[:2], *places)], worked)


@answers("Resize")
def _resize(site: Site) -> Answer:
    x = plain(site.rank())
    axes = from_front(axes_param(site.op, site.facts) or x, len(x))
    sizes = site.given("sizes")
    if OWN_BATCH in axes:
        scales = None if sizes else site.param("scales")
        kept = scales[0] == 1 if scales else site.output_shape[0] == site.shape()[0]
        crops = site.op.attrs.get("coordinate_transformation_mode") == "tf_crop_and_resize"
        fits = site.op.attrs.get("keep_aspect_ratio_policy", "stretch") != "stretch"
        if axes[0] != OWN_BATCH or not kept or crops or fits:
            raise site.blocked("may resize its first axis")

    def settings(new: Rearranged) -> dict[str, Any]:
        if sizes is None or OWN_BATCH not in axes:
            return {}
        listed = new.setting("sizes")
        return {"sizes": op.Concat(listed[:1] * new.batch_size, listed[1:], axis=0)}

    worked = dict.fromkeys(x[1:], "resizes")
    return replace(folding(site, [x], [x], worked, settings), sized=x if sizes else ())


def _own_terms(site: Site, ranks: Sequence[int], outputs: Sequence[int]) -> Answer:
    """For an operator whose inputs of these ranks, and outputs, share only their batch axis.

    The first output has the axes of the first input, and the others have the ranks in `outputs`.
    """
    labels = count(1)

    def term(rank: int) -> Term:
        return (OWN_BATCH, *islice(labels, rank - 1))

    pairs = zip(site.inputs, ranks, strict=False)
    inputs = [term(rank) if value and value.rank == rank else None for value, rank in pairs]
    results = [inputs[0] or (), *map(term, outputs)]
    return folding(site, inputs, results, dict.fromkeys(range(1, next(labels)), "works along"))


@answers("RotaryEmbedding")
def _rotary_embedding(site: Site) -> Answer:
    return _own_terms(site, [site.rank(), 3, 3, 2], [])


@answers("Attention")
def _attention(site: Site) -> Answer:
    # After Q, K and V come a mask, past keys and values, and lengths.
    answer = _own_terms(site, [*[site.rank()] * 3, 4, 4, 4, 1], [4, 4, 4])
    mask, slot = site.given("attn_mask"), 3
    if mask is None or site.rank(slot) >= 4:
        return answer
    full = (OWN_BATCH, *range(max(answer.labels) + 1, max(answer.labels) + 4))
    own = full[4 - site.rank(slot) :]

    def batch(new: Rearranged) -> Sequence[Arranged]:
        assert answer.batch is not None
        operands = list(new.operands)
        if new.is_batched(slot):
            operands[slot] = new[slot].under((BATCH, *full))
        return answer.batch(replace(new, operands=tuple(operands)))

    return replace(
        answer,
        inputs=(*answer.inputs[:slot], own, *answer.inputs[slot + 1 :]),
        worked={**answer.worked, **dict.fromkeys(own, "works along")},
        batch=batch,
    )


@answers("GRU LSTM RNN")
def _recurrent(site: Site) -> Answer:
    batch, time, features, direction, hidden = plain(5)
    if site.op.attrs.get("layout"):
        x, state = (batch, time, features), (batch, direction, hidden)
        y = (batch, time, direction, hidden)
    else:
        x, state = (time, batch, features), (direction, batch, hidden)
        y = (time, direction, batch, hidden)
    # The weights and biases come between x and the lengths.
    inputs = [x, None, None, None, (batch,), state, state]
    worked = dict.fromkeys((features, direction, hidden), "works along") | {time: "steps along"}
    return folding(site, inputs, [y, state, state], worked)
