"""Rules that move Transposes, Squeezes, Unsqueezes and Slices past other operators.

What an operator allows is its own answer, in `graphdbg.axes`. One that gives none blocks by name.
"""

from __future__ import annotations

from graphdbg.axes import Blocked, Site, inputs_to_slice
from graphdbg.axes.along import sliced_axes
from graphdbg.axes.shapes import MOVES
from graphdbg.axes.sinking import cancel_moves
from graphdbg.graph import Expr, Patch, Value, call
from graphdbg.rewrite import Match, rule


@rule(*MOVES, cleanup=True, formula="Transpose⁻¹(f(Transpose(x))) → f(x)")
def push_axis_moves(m: Match) -> Patch:
    """A Transpose, Squeeze or Unsqueeze moves downstream, if it meets others there and cancels.

    Every step leaves fewer nodes, so the rule ends.
    """
    m.identify(m.graph.is_used(m.node), m.node, "is read by nothing")
    try:
        patch = m.patch(cancel_moves(m.graph, m.node))
    except Blocked as blocked:
        m.refuse(m.node, f"cancels with nothing: {blocked}")
    # The new nodes are spread over the graph, and each belongs after those that it reads.
    for node, inputs in patch.nodes.items():
        read = [value.producer.order for value in inputs if value and value.producer]
        node.order = max([m.node.order, *read])
    return patch


@rule("Slice", cleanup=True, formula="f(x)[a:b] → f(x[a:b])")
def slice_before(m: Match) -> Expr:
    """A Slice moves above its producer, which then computes only the part that is kept.

    A Slice only ever moves upstream, and never past another, so the rule ends.
    """
    whole = m.inputs[0]
    producer = m.node_of(whole)
    m.identify(producer.op.kind != "Slice", producer, "is a Slice too")
    only_use = sum(len(m.graph.uses(value)) for value in producer.outputs) == 1
    m.require(only_use, producer, "has other readers, which need all of its result")
    m.require(whole.index == 0, whole, "is not the first result of its operator")
    m.require(whole.shape != m.output.shape, m.node, "keeps the shape, so nothing would be saved")
    this, site = Site.of(m.graph, m.node), Site.of(m.graph, producer)
    axes = m.ask(sliced_axes, m.node)
    try:
        cuts = [inputs_to_slice(site, axis) for axis in axes]
    except Blocked as blocked:
        m.refuse(producer, f"cannot compute just a slice: {blocked}")
    made: dict[tuple[Value, tuple[int | None, ...]], Expr] = {}

    def sliced(slot: int, value: Value) -> Expr:
        places = tuple(cut.get(slot) for cut in cuts)
        if (value, places) not in made:
            made[value, places] = _along(m, this, value, places)
        return made[value, places]

    inputs = [sliced(slot, value) if value else None for slot, value in enumerate(site.inputs)]
    return call(producer.op, *inputs, outputs=len(producer.outputs))


def _along(m: Match, this: Site, value: Value, places: tuple[int | None, ...]) -> Expr:
    """The root's cuts, made along other axes of `value`. A cut whose place is None is left out."""
    kept = [index for index, place in enumerate(places) if place is not None]
    if not kept:
        return value
    settings = {"axes": [places[index] for index in kept]}
    if len(kept) < len(places):
        for name in ("starts", "ends", "steps"):
            if (entries := m.param(m.node, name)) is not None:
                settings[name] = [entries[index] for index in kept]
    return this.again([value, *this.inputs[1:]], **settings)[0]
