"""An Einsum of two operands, read as a matrix product between Transposes."""

from __future__ import annotations

from typing import NamedTuple

from graphdbg.axes.answers import Site
from graphdbg.axes.products import einsum_terms
from graphdbg.axes.terms import numbered, without
from graphdbg.graph import Value
from graphdbg.rewrite import Match


class Permutations(NamedTuple):
    """The Einsum is Transpose(Transpose(a, left) @ Transpose(b, right), result)."""

    left: list[int]
    right: list[int]
    result: list[int]


def as_product(m: Match, einsum: Value, left_slot: int, *, keep_left: bool) -> Permutations:
    """The stack axes keep their order in the left operand, or else that in the result."""
    node, operands = m.node_of(einsum), m.inputs_of(einsum)
    shapes = [m.shape_of(operand) for operand in operands]
    terms, result = m.ask(lambda *_: einsum_terms(Site.of(m.graph, node)), node)
    left, right = terms[left_slot], terms[1 - left_slot]
    rows, columns, summed = without(left, right), without(right, left), without(left, result)
    stack = without(left if keep_left else result, (*rows, *columns, *summed))
    wanted = (*stack, *rows, *summed), (*stack, *summed, *columns), (*stack, *rows, *columns)
    is_product = len(rows) == len(columns) == len(summed) == 1 and all(
        sorted(term) == sorted(set(order)) == sorted(order)
        for term, order in zip((left, right, result), wanted, strict=True)
    )
    equation = node.op.attrs["equation"]
    m.require(is_product, node, f"is {equation}, which is no plain matrix product", "use MatMul")
    lengths = {shape[term.index(*summed)] for shape, term in zip(shapes, terms, strict=True)}
    m.require(len(lengths) == 1, node, "may broadcast the axis that it sums over", "use MatMul")
    moves = (wanted[0], left), (wanted[1], right), (result, wanted[2])
    return Permutations(*(list(numbered(new, old)) for new, old in moves))
