"""Answers of the operators that work along some axes and carry the others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from graphdbg.axes.answers import Answer, Rearranged, Site, aligned, answers
from graphdbg.axes.terms import Arranged, plain, without
from graphdbg.graph import NotStatic, Op, op
from graphdbg.graph.families import REDUCTIONS
from graphdbg.graph.params import (
    Facts,
    axes_param,
    from_front,
    reduced_axes,
    shape_of,
    slice_windows,
)

_ALONG_ONE_AXIS = {
    "Concat": "joins along",
    "CumProd": "multiplies along",
    "CumSum": "sums along",
    "GatherElements": "picks along",
    "Hardmax": "compares along",
    "LogSoftmax": "normalises",
    "LpNormalization": "normalises",
    "ScatterElements": "writes along",
    "Softmax": "normalises",
    "Split": "splits",
    "TopK": "sorts along",
}


@answers(" ".join(REDUCTIONS))
def _reduction(site: Site) -> Answer:
    axes = reduced_axes(site.op, site.facts)

    def rewrite(new: Rearranged) -> Sequence[Arranged]:
        places = [new.place(axis) for axis in axes]
        if site.op.type.startswith("Arg"):
            return new.again(axis=places[0])
        if places or site.op.attrs.get("noop_with_empty_axes"):
            return new.again(**{"axes": places} if places else {})
        # A scalar has no axis to name, and naming none would reduce the new ones.
        widened = op.Unsqueeze(new[0].expr, axes=[0])
        return [Arranged(site.again([widened], axes=[0], keepdims=0)[0], new.order)]

    answer = aligned(site, rewrite, worked=dict.fromkeys(axes, "reduces"))
    if site.op.attrs["keepdims"]:
        return answer
    return replace(answer, outputs=(without(answer.outputs[0], axes),))


@answers(" ".join(_ALONG_ONE_AXIS))
def _along_one_axis(site: Site) -> Answer:
    kind, axis = site.op.type, site.axis()
    if kind.endswith("max") and site.op.version < 13:
        return _over_last_axes(site)
    operands = len(site.inputs) if kind == "Concat" or kind.endswith("Elements") else 1
    return aligned(
        site,
        lambda new: new.again(axis=new.place(axis)),
        operands=operands,
        worked={axis: _ALONG_ONE_AXIS[kind]},
    )


@answers("LayerNormalization RMSNormalization")
def _over_last_axes(site: Site) -> Answer:
    """Also Softmax before opset 13, which took all axes from `axis` on as one."""
    axes = plain(site.rank())[site.axis() :]

    def rewrite(new: Rearranged) -> Sequence[Arranged]:
        new.require_last(axes)
        return new.again(axis=new.place(axes[0]))

    worked = dict.fromkeys(axes, "normalises")
    return aligned(site, rewrite, operands=3, broadcast=[1, 2], worked=worked)


@answers("MeanVarianceNormalization")
def _mean_variance(site: Site) -> Answer:
    axes = from_front(site.param("axes"), site.rank())
    return aligned(
        site,
        lambda new: new.again(axes=[new.place(axis) for axis in axes]),
        worked=dict.fromkeys(axes, "normalises"),
    )


@answers("Trilu")
def _trilu(site: Site) -> Answer:
    axes = plain(site.rank())[-2:]

    def rewrite(new: Rearranged) -> Sequence[Arranged]:
        new.require_last(axes)
        return new.again()

    return aligned(site, rewrite, worked=dict.fromkeys(axes, "masks by position along"))


def sliced_axes(operator: Op, inputs: Facts) -> tuple[int, ...]:
    """The axes that a Slice names, in its own order. Its bounds need not be known."""
    starts = inputs[1] if len(inputs) > 1 else None
    count = starts.size if starts else len(operator.attrs["starts"])
    if count is None:
        raise NotStatic("axes")
    return from_front(axes_param(operator, inputs) or range(count), len(shape_of(inputs[0])))


@answers("Slice")
def _slice(site: Site) -> Answer:
    axes = sliced_axes(site.op, site.facts)
    try:
        windows = slice_windows(site.op, site.facts)
        cut = [axis for axis in axes if windows[axis] != (0, site.shape()[axis], 1)]
    except NotStatic:
        cut = list(axes)
    return aligned(
        site,
        lambda new: new.again(axes=[new.place(axis) for axis in axes]),
        worked=dict.fromkeys(cut, "cuts"),
    )


@answers("Pad")
def _pad(site: Site) -> Answer:
    axes = from_front(axes_param(site.op, site.facts) or range(site.rank()), site.rank())
    pads = site.entries("pads", 2 * len(axes))
    padded = [axis for i, axis in enumerate(axes) if (pads[i], pads[i + len(axes)]) != (0, 0)]

    def rewrite(new: Rearranged) -> Sequence[Arranged]:
        if site.given("axes"):
            return new.again(axes=[new.place(axis) for axis in axes])
        sides = (0, len(axes))
        picks = [label + side if label >= 0 else None for side in sides for label in new.order]
        return new.again(pads=new.by_axis("pads", picks, 0))

    return aligned(site, rewrite, worked=dict.fromkeys(padded, "pads"))


@answers("Tile")
def _tile(site: Site) -> Answer:
    repeated = [axis for axis, n in enumerate(site.entries("repeats", site.rank())) if n != 1]

    def rewrite(new: Rearranged) -> Sequence[Arranged]:
        picks = [label if label >= 0 else None for label in new.order]
        return new.again(repeats=new.by_axis("repeats", picks, 1))

    return aligned(site, rewrite, worked=dict.fromkeys(repeated, "repeats"))
