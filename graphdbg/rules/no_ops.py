"""Operators that give back their input."""

from __future__ import annotations

from graphdbg.graph import DType, Expr, Value, params
from graphdbg.graph.families import RESHAPES
from graphdbg.graph.nodes import facts_of
from graphdbg.rewrite import Match, rule
from graphdbg.rewrite.matcher import broadcasts_into

# For each operator: its neutral number, and the input slots where that number is neutral.
_NEUTRAL = {
    "Add": (0, (1, 0)),
    "Sub": (0, (1,)),
    "Mul": (1, (1, 0)),
    "Div": (1, (1,)),
    "Pow": (1, (1,)),
    "And": (1, (1, 0)),
    "Or": (0, (1, 0)),
}


@rule("Identity", "Dropout", "Concat", "Sum", "Min", "Max", cleanup=True, formula="Identity(x)")
def noop_identity(m: Match) -> Value:
    """Identity, Dropout outside training and a Concat of one tensor only copy it."""
    x: Value = m.inputs[0]
    if m.node.op.kind == "Dropout":
        m.require(not m.node.op.is_random(facts_of(m.inputs)), m.node, "may be in training mode")
        m.require(m.node.op.version >= 7, m.node, "is in training mode unless told otherwise")
        m.require(not any(map(m.graph.uses, m.node.outputs[1:])), m.node, "has its mask read")
    else:
        m.identify(len(m.inputs) == 1, m.node, "has several inputs")
    if m.node.op.kind == "Identity" and m.graph.is_output(m.output):
        has_own_name = not (x.producer or x.const) or m.graph.is_output(x)
        m.require(not has_own_name, m.node, "gives a graph output a name of its own")
    return x


@rule("Cast", "CastLike", cleanup=True, formula="Cast(x, to=dtype of x)")
def noop_cast(m: Match) -> Value:
    """A Cast to the dtype that a tensor has already does nothing."""
    x: Value = m.inputs[0]
    m.identify(x.dtype and x.dtype == m.output.dtype, x, "is {dtype}, so the Cast changes it")
    return x


@rule("CastLike", cleanup=True, formula="CastLike(x, y)")
def cast_like(m: Match) -> Expr:
    """Once the dtype of y is known, the cast need not wait for y."""
    x, like = m.inputs
    plain = like.dtype.is_float or like.dtype.is_int or like.dtype == DType.BOOL
    m.require(plain, like, "is {dtype}, which has its own rules of rounding")
    result: Expr = x.cast(like.dtype)
    return result


def _keeps_shape(m: Match) -> Value:
    x: Value = m.inputs[0]
    m.identify(x.shape is not None and x.shape == m.output.shape, m.node, "changes the shape")
    return x


@rule(*RESHAPES, cleanup=True, formula="Reshape(x, shape of x)")
def noop_reshape(m: Match) -> Value:
    """A Reshape to the shape that a tensor has already does nothing."""
    return _keeps_shape(m)


@rule("Expand", "Tile", cleanup=True, formula="Expand(x, shape of x)")
def noop_expand(m: Match) -> Value:
    """An Expand or Tile that grows no axis does nothing."""
    return _keeps_shape(m)


@rule("Slice", cleanup=True, formula="x[:]")
def noop_slice(m: Match) -> Value:
    """A Slice that keeps every element, in order, does nothing."""
    x = _keeps_shape(m)
    windows = m.ask(params.slice_windows, m.node).values()
    m.require(all(w.step > 0 or w.length == 1 for w in windows), m.node, "reverses an axis")
    return x


@rule("Transpose", cleanup=True, formula="Transpose(x, perm=[0, 1, ...])")
def noop_transpose(m: Match) -> Value:
    """A Transpose that leaves each axis in its place does nothing."""
    perm = m.ask(params.permutation, m.node)
    m.identify(list(perm) == sorted(perm), m.node, "moves an axis")
    return _keeps_shape(m)


@rule("Pad", cleanup=True, formula="Pad(x, pads=0)")
def noop_pad(m: Match) -> Value:
    """A Pad that neither adds nor crops does nothing."""
    widths = m.ask(params.pad_widths, m.node)
    m.identify(all(width == (0, 0) for width in widths), m.node, "pads or crops")
    return _keeps_shape(m)


@rule(*_NEUTRAL, cleanup=True, formula="x + 0, x - 0, x * 1, x / 1, x ** 1, x & True, x | False")
def neutral_element(m: Match) -> Value:
    """Adding 0 or multiplying by 1 changes nothing. The number must be exact: 1e-12 is not 0."""
    neutral, slots = _NEUTRAL[m.node.op.kind]
    found = [slot for slot in slots if (c := m.inputs[slot].const) and c.uniform == neutral]
    m.identify(found, m.node, f"has no operand that is exactly {neutral}")
    element, x = m.inputs[found[0]], m.inputs[1 - found[0]]
    m.require(broadcasts_into(element, x), element, "is {fact}, and broadcasts the other operand")
    result: Value = x
    return result


@rule("Where", cleanup=True, formula="Where(True, x, y)")
def constant_where(m: Match) -> Value:
    """A Where whose condition is the same everywhere always picks the same side."""
    condition = m.inputs[0]
    truth = condition.const.uniform if condition.const else None
    m.identify(truth is not None, condition, "is not one constant throughout")
    picked: Value = m.inputs[1 if truth else 2]
    fits = all(broadcasts_into(other, picked) for other in m.inputs)
    m.require(fits, picked, "is {fact}, and the Where broadcasts it")
    return picked
