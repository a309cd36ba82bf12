"""Models that have the batch symbol already: where its axis is, and whether callers stay apart."""

from __future__ import annotations

from collections.abc import Mapping

from graphdbg.axes.answers import Blocked, Site, answer_of
from graphdbg.axes.refusal import BatchifyRefused
from graphdbg.graph import Graph, Shape, Sym, Value
from graphdbg.graph.dims import symbols_in


def mentions(shape: Shape | None, size: Sym) -> bool:
    return any(size.name in symbols_in(dim) for dim in shape or ())


def only_axis_of(shape: Shape | None, size: Sym) -> int | None:
    """The axis that has `size`, if no other axis depends on it."""
    axes = [axis for axis, dim in enumerate(shape or ()) if mentions((dim,), size)]
    return axes[0] if shape and len(axes) == 1 and shape[axes[0]] == size else None


def trace_own_axis(graph: Graph, size: Sym, inputs: Mapping[Value, int]) -> dict[Value, int | None]:
    """The axis of `size` in each value that depends on `inputs`; None where it is not one axis.

    Exports merge the axis with others for a while, and index by it. That is let through, for the
    step's check to judge. An operator that computes along the axis is refused.
    """
    axes: dict[Value, int | None] = dict(inputs)
    for node in graph.cone(graph.outputs):
        site = Site.of(graph, node)
        if not any(value in axes for value in site.inputs):
            continue
        try:
            carried = _carried(site, size, axes)
        except Blocked as blocked:
            reached = [value for value, axis in axes.items() if axis is not None]
            raise BatchifyRefused(str(blocked), node, reached) from None
        for value in node.outputs:
            axes[value] = carried.get(value, only_axis_of(value.shape, size))
    return axes


def _carried(site: Site, size: Sym, axes: Mapping[Value, int | None]) -> dict[Value, int]:
    places = [axes.get(value) if value else None for value in site.inputs]
    if all(place is None for place in places):
        return {}
    answer = answer_of(site)
    pairs = zip(answer.inputs, places, strict=True)
    labels = {term[place] for term, place in pairs if term and place is not None}
    kept = {label for label in labels if any(label in term for term in answer.outputs)}
    for label in labels & answer.worked.keys():
        if label in kept or not mentions(site.node.output.shape, size):
            raise site.blocked(f"{answer.worked[label]} {size}, which would mix the callers")
    if len(kept) > 1:
        raise site.blocked(f"has {size} on two axes, which would pair each caller with the others")
    outputs = zip(site.node.outputs, answer.outputs, strict=True)
    return {value: term.index(label) for value, term in outputs for label in kept if label in term}
