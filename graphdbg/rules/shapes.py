"""Shape arithmetic: the small integer tensors with which exporters compute sizes at run time."""

from __future__ import annotations

from graphdbg.graph import Dim, Expr, Graph, Node, Shape, Value, op
from graphdbg.graph.nodes import file_order
from graphdbg.rewrite import Match, rule
from graphdbg.rewrite.rule import Screen
from graphdbg.rules.folding import known_constant


def constant_target(m: Match, source: Shape, reshape: Node) -> list[int]:
    """A Reshape target of plain numbers that leads from `source` to `reshape`'s result."""
    shape = m.shape_of(reshape.output)
    target = [_target_size(size, source[axis : axis + 1]) for axis, size in enumerate(shape)]
    reason = "makes {shape}, which no list of numbers describes"
    m.require(0 not in shape and target.count(-1) <= 1, reshape, reason)
    if -1 in target and 0 in target:
        # Beside an empty axis, -1 is undefined. Take that risk only where the model took it.
        written = m.inputs_of(reshape)[-1].fact.elements or ()
        m.require(reshape.op.kind == "Reshape" and -1 in written, reshape, reason)
    return target


def _target_size(size: Dim, same_axis: Shape) -> int:
    return size if isinstance(size, int) else 0 if size in same_axis else -1


@rule("Reshape", cleanup=True, formula="Reshape(x, computed shape)")
def reshape_target(m: Match) -> Expr:
    """A computed target is often a fixed list in disguise: 0 copies an axis, -1 takes the rest."""
    x, target = m.inputs[0], m.inputs[-1]
    m.identify(target is not x and not target.const, target, "is a constant already")
    m.require(target.fact.elements is not None, target, "is only known at run time")
    reshaped: Expr = op.Reshape(x, constant_target(m, x.shape or (), m.node))
    return reshaped


@rule("Expand", cleanup=True, formula="Expand(x, computed shape)")
def expand_target(m: Match) -> Expr:
    """Expand broadcasts, so a 1 can stand for any size that the input has already."""
    x, target = m.inputs
    m.identify(not target.const, target, "is a constant already")
    m.require(target.fact.elements is not None, target, "is only known at run time")
    source, shape = m.shape_of(x), m.shape_of(m.output)
    padded = (1,) * (len(shape) - len(source)) + source
    sizes = [1 if old == new else new for old, new in zip(padded, shape, strict=True)]
    grows_by_numbers = all(isinstance(size, int) for size in sizes)
    m.require(grows_by_numbers, m.node, "makes {shape}, and must be told a size at run time")
    expanded: Expr = op.Expand(x, sizes)
    return expanded


def _computes_sizes(_: Graph, node: Node) -> bool:
    fact = node.outputs[0].fact
    return fact.elements is not None and not fact.dtype.is_float and len(node.outputs) == 1


_SIZES = Screen(_computes_sizes, "does not compute a size")


@rule(cleanup=True, formula="Shape(x)[i], where that size is fixed", screen=_SIZES)
def fold_shape(m: Match) -> Value:
    """Arithmetic on sizes that are fixed has a fixed result, whatever the tensors hold."""
    known = known_constant(m.output.fact)
    if known is None:
        m.refuse(m.node, "depends on a symbolic size")
    # The last node of a chain takes the whole chain with it, in one step.
    readers = [reader for reader, _ in m.graph.uses(m.output)]
    is_last = any(not r or len(r.outputs) > 1 or not known_constant(r.output.fact) for r in readers)
    m.identify(is_last, m.node, "folds with the nodes that read it")
    return known


@rule(cleanup=True, formula="Shape(x)[i], Shape(y)[j], where those sizes are equal", screen=_SIZES)
def reuse_shape(m: Match) -> Value:
    """Exporters measure the same batch size on every tensor. Measuring it once is enough."""
    fact = m.output.fact
    first: Node | None = m.memo.get(fact)
    if first is None or first not in m.graph or file_order(first) >= file_order(m.node):
        m.memo[fact] = m.node
        m.refuse(m.node, "is the first to compute this size")
    m.require(first.order < m.node.order, m.node, "may be needed for the other")
    return first.output
