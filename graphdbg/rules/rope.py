"""Rotary position embedding, in two steps: the rotation, then its use."""

from __future__ import annotations

from graphdbg.graph import Expr, NotStatic, Value, op, params
from graphdbg.graph.dims import is_fixed
from graphdbg.graph.nodes import facts_of
from graphdbg.graph.params import Window
from graphdbg.ops import ApplyRope, RotateHalf
from graphdbg.rewrite import Match, either, rule, variables
from graphdbg.rules.merges import sliced

x, cos, sin = variables("x cos sin")

_first_part, _second_part = op.Split(x, outputs=2)
_upper = either(op.Slice(x), _second_part).named("upper")
_lower = either(op.Slice(x), _first_part).named("lower")


@rule(op.Concat(-_upper, _lower), formula="Concat(-x[..., n/2:], x[..., :n/2])")
def rotate_half(m: Match) -> Expr:
    """Two slices, a negation and a Concat are one shuffle, and the first half of finding RoPE.

    Both halves must come from the same tensor. Where they cover only a window of it, the window
    is cut out first.
    """
    signed = m.x.dtype.is_float or m.x.dtype.is_signed_int
    m.require(signed, m.x, "is {dtype}, and RotateHalf takes floats and signed integers")
    shape = m.shape_of(m.x)
    last, axis = len(shape) - 1, m.param(m.node, "axis")
    m.require(axis in (-1, last), m.node, f"joins on axis {axis}, not the last", "join on axis -1")
    lower, upper = _last_axis_window(m, m.lower), _last_axis_window(m, m.upper)
    m.require(
        lower.stop == upper.start and lower.length == upper.length and lower.length != 0,
        m.upper,
        f"is {upper.start}:{upper.stop} and the other half {lower.start}:{lower.stop}, "
        "which are not the upper and lower half of one range",
        "negate the upper half, and let it start where a lower half of its length ends",
    )
    window = Window(lower.start, upper.stop, 1)
    if window == (0, shape[-1], 1):
        return RotateHalf(m.x)
    m.require(is_fixed(window), m.upper, "ends at a place that depends on a size", "fix that size")
    return RotateHalf(_existing_slice(m, window) or sliced(m.x, {last: window}))


def _last_axis_window(m: Match, half: Value) -> Window:
    shape, node = m.shape_of(m.x), m.node_of(half)
    last = len(shape) - 1
    if node.op.kind == "Split":
        m.require(m.param(node, "axis") in (-1, last), node, "does not split the last axis")
        lengths = [m.shape_of(part)[-1] for part in node.outputs]
        return Window(sum(lengths[: half.index]), sum(lengths[: half.index + 1]), 1)
    cuts = _cuts(m.ask(params.slice_windows, node), m.x)
    m.require(cuts.keys() == {last}, node, f"cuts axes {sorted(cuts)}, not the last alone")
    m.require(cuts[last].step == 1, node, f"has a step of {cuts[last].step}, not 1")
    return cuts[last]


def _cuts(windows: dict[int, Window], source: Value) -> dict[int, Window]:
    shape = source.shape or ()
    return {axis: window for axis, window in windows.items() if window != (0, shape[axis], 1)}


def _existing_slice(m: Match, window: Window) -> Value | None:
    """The model's own Slice of that window: `apply_rope` needs it to be one value with ours."""
    wanted = {m.x.rank - 1: window}
    for node, slot in m.graph.uses(m.x):
        if node and slot == 0 and node.op.kind == "Slice":
            _, *bounds = inputs = m.graph.inputs_of(node)
            try:
                cuts = _cuts(params.slice_windows(node.op, facts_of(inputs)), m.x)
            except (NotStatic, ValueError):
                continue
            if cuts == wanted and all(not bound or bound.const for bound in bounds):
                return node.output
    return None


@rule(x * cos + RotateHalf(x) * sin, regroup=True)
def apply_rope(m: Match) -> Expr:
    """The whole rotation is one pass over x, with no rotated copy in between."""
    m.require_float(m.x, "ApplyRope")
    return ApplyRope(m.x, m.cos, m.sin)
