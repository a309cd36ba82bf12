"""Where a near miss can be at all: below something of the pattern that is not plain arithmetic.

Sums and products can be made to fit any pattern in countless ways, and none of them is a miss.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from functools import cache

from graphdbg.graph import Graph, Node
from graphdbg.rewrite.compiler import Pattern
from graphdbg.rewrite.matcher import is_number
from graphdbg.rewrite.terms import Literal
from graphdbg.why.tolerant import ARITHMETIC


def anchored(
    graph: Graph, pattern: Pattern, awaited: Mapping[Node, Collection[str]], reach: int
) -> Collection[Node]:
    """The nodes within `reach` below an operator or a number of `pattern`, or an awaited part."""
    if _can_be_arithmetic(pattern):
        return graph.nodes
    parts = _parts(pattern)
    kinds = {kind for part in parts for kind in part.forms} - ARITHMETIC
    literals = [part.term for part in parts if isinstance(part.term, Literal)]

    def is_anchor(node: Node) -> bool:
        if node.op.kind in kinds or not kinds.isdisjoint(awaited.get(node, ())):
            return True
        return any(
            is_number(value.fact.elements[0], literal, value.dtype)
            for value in graph.inputs_of(node)
            if value and value.dtype.is_float and value.fact.elements
            for literal in literals
        )

    return graph.below(filter(is_anchor, graph.nodes), reach)


def _children(pattern: Pattern) -> Iterator[Pattern]:
    yield from pattern.options
    yield from (part for forms in pattern.forms.values() for f in forms for _, part in f.slots)


@cache
def _parts(pattern: Pattern) -> set[Pattern]:
    found = frontier = {pattern}
    while frontier := {child for part in frontier for child in _children(part)} - found:
        found = found | frontier
    return found


@cache
def _can_be_arithmetic(pattern: Pattern) -> bool:
    """Whether some spelling of `pattern` has no other operators."""
    parts = _parts(pattern)
    plain = {part for part in parts if not part.options and not part.forms}

    def is_plain(part: Pattern) -> bool:
        forms = (form for kind in ARITHMETIC for form in part.forms.get(kind, ()))
        return not plain.isdisjoint(part.options) or any(
            all(child in plain for _, child in form.slots) for form in forms
        )

    while more := set(filter(is_plain, parts - plain)):
        plain |= more
    return pattern in plain
