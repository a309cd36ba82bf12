"""Rules that move Transposes, Squeezes, Unsqueezes and Slices past other operators.

What an operator allows is its own answer, in `graphdbg.axes`. One that gives none blocks by name.
"""

from __future__ import annotations

from itertools import islice

from graphdbg.graph import Expr, Graph, Node, Patch, Value, call, op, params
from graphdbg.graph.families import AXIS_MOVES
from graphdbg.ops import Attention, Linear
from graphdbg.rewrite import Match, rule

# Each move searches on its own, so without a limit many moves would cost the square of the graph.
_REACH = 256

# Most moves in a real model end at one of these, so the first look goes no further.
_ENDS = {"Reshape", "Flatten", "Conv", Attention.kind, Linear.kind}


@rule(*AXIS_MOVES, cleanup=True, formula="Transpose⁻¹(f(Transpose(x))) → f(x)")
def push_axis_moves(m: Match) -> Patch:
    """A Transpose, Squeeze or Unsqueeze moves downstream, if it meets others there and cancels.

    Every step leaves fewer nodes, so the rule ends.
    """
    m.require(_may_cancel(m.graph, m.node), m.node, "meets nothing downstream that could cancel it")
    from graphdbg.axes import Blocked
    from graphdbg.axes.sinking import cancel_moves

    try:
        patch = m.patch(cancel_moves(m.graph, m.node, _REACH))
    except Blocked as blocked:
        m.refuse(m.node, f"cancels with nothing: {blocked}")
    # The new nodes are spread over the graph, and each belongs after those that it reads.
    for node, inputs in patch.nodes.items():
        read = [value.producer.order for value in inputs if value and value.producer]
        node.order = max([m.node.order, *read])
    return _with_valid_dtypes(m, patch)


def _may_cancel(graph: Graph, move: Node) -> bool:
    """A first look, which asks no operator: is there another move, or a node to absorb this one?"""
    partners = ("Transpose",) if move.op.kind == "Transpose" else ("Squeeze", "Unsqueeze")
    pending, seen = [move.output], {move}
    while pending and len(seen) < _REACH:
        value = pending.pop()
        for reader, _ in islice(graph.uses(value), _REACH):
            if reader is None or reader in seen or reader.op.kind in _ENDS:
                continue
            seen.add(reader)
            shape, kind = reader.output.shape, reader.op.kind
            if shape is None:
                continue
            if kind in (*partners, "Einsum", "Gemm") or len(shape) < (value.rank or 0):
                return True
            # The axis of an Unsqueeze cannot be taken away from a result that is longer there.
            if move.op.kind == "Unsqueeze" and 1 not in shape:
                continue
            makers = [other.producer for other in graph.inputs_of(reader)[:_REACH] if other]
            if any(node and node is not move and node.op.kind in partners for node in makers):
                return True
            pending += reader.outputs
    return False


@rule("Slice", cleanup=True, formula="f(x)[a:b] → f(x[a:b])")
def slice_before(m: Match) -> Patch:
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
    m.require(0 not in (m.output.shape or ()), m.node, "keeps nothing")
    from graphdbg.axes import Blocked, Site, inputs_to_slice
    from graphdbg.axes.along import sliced_axes

    site = Site.of(m.graph, producer)
    axes = m.ask(sliced_axes, m.node)
    try:
        cuts = [inputs_to_slice(site, axis) for axis in axes]
    except Blocked as blocked:
        m.refuse(producer, f"cannot compute just a slice: {blocked}")
    made: dict[tuple[Value, tuple[int | None, ...]], Expr] = {}

    def sliced(slot: int, value: Value) -> Expr:
        places = tuple(cut.get(slot) for cut in cuts)
        if (value, places) not in made:
            made[value, places] = _along(m, value, places)
        return made[value, places]

    inputs = [sliced(slot, value) if value else None for slot, value in enumerate(site.inputs)]
    part: Expr = call(producer.op, *inputs, outputs=len(producer.outputs))
    if producer.op.kind == "Squeeze":  # Left to itself, it would also drop an axis cut to size 1.
        part = op.Squeeze(inputs[0], axes=m.ask(params.squeezed_axes, producer))
    return _with_valid_dtypes(m, m.patch({m.output: part}))


def _with_valid_dtypes(m: Match, patch: Patch) -> Patch:
    """Past a Cast or a DequantizeLinear there may be a dtype, say int4, that cannot be moved."""
    for node, (x, *_) in patch.nodes.items():
        if x and x.dtype and node.op.schema and node.op.kind in (*AXIS_MOVES, "Slice"):
            reason = (
                f"would have to work on {x.dtype.long_name}, which {node.op.type} does not take"
            )
            m.require(x.dtype in node.op.schema.formal(0).dtypes, m.node, reason)
    return patch


def _along(m: Match, value: Value, places: tuple[int | None, ...]) -> Expr:
    """The root's cuts, made along other axes of `value`. A cut whose place is None is left out."""
    kept = [index for index, place in enumerate(places) if place is not None]
    if not kept:
        return value
    names = ("starts", "ends", "steps")
    given = dict(zip(("starts", "ends", "axes", "steps"), m.inputs[1:], strict=False))
    if len(kept) == len(places) and given:
        bounds = {name: given.get(name) for name in names}
    else:
        lists = {name: m.param(m.node, name) for name in names}
        bounds = {name: each and [each[index] for index in kept] for name, each in lists.items()}
    part: Expr = op.Slice(value, axes=[places[index] for index in kept], **bounds)
    return part
