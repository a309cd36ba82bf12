"""A site as a term, which is cheap to vary, and the way back from a varied term to a patch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from graphdbg import graph as graphs
from graphdbg.graph import Expr, Graph, Node, Patch, Value, constant, params
from graphdbg.graph.dims import is_fixed
from graphdbg.graph.expr import Call
from graphdbg.graph.names import Names
from graphdbg.graph.nodes import facts_of
from graphdbg.rewrite.terms import Apply, Hole, Literal, Term, children

# Constants that a repair adds, as wide as the axes that the site normalises.
ZEROS, ONES = Hole("zeros"), Hole("ones")
_FILLERS = {ZEROS: 0, ONES: 1}
# The parameter of a new ReduceMean: the ReduceSum whose axes it takes, in the model's own form.
MEAN_OF = "mean of"


@dataclass(frozen=True)
class Edit:
    """Write `new` wherever a term has `old`. `text` completes "It is fused if ..."."""

    old: Term
    new: Term
    text: str

    def applied_to(self, term: Term) -> Term:
        @cache
        def rewritten(part: Term) -> Term:
            if part == self.old:
                return self.new
            if not isinstance(part, Apply):
                return part
            return replace(part, args=tuple(arg and rewritten(arg) for arg in part.args))

        return rewritten(term)


@dataclass(frozen=True)
class Formula:
    """`term` has the shape of the nodes that compute `root`, operator for operator."""

    term: Term
    root: Value
    is_norm: bool = False

    def weighted(self, graph: Graph) -> list[Value]:
        """What a norm's scale and bias are applied to. A tool may leave those two outside."""
        scaled = without_weight(self.term, "Add")
        terms = {scaled, without_weight(scaled, "Mul")} - {self.term} if self.is_norm else ()
        return [value for term, value in _pairs(graph, self.term, self.root) if term in terms]

    def nodes(self, graph: Graph) -> list[Node]:
        """Producers first."""
        pairs = _pairs(graph, self.term, self.root)
        return graph.cone([self.root], {v for term, v in pairs if not isinstance(term, Apply)})

    def operands(self, graph: Graph) -> list[Value]:
        """All that its nodes read."""
        read = (value for node in self.nodes(graph) for value in graph.inputs_of(node) if value)
        return list(dict.fromkeys(read))

    def edited(
        self, graph: Graph, edit: Edit, names: Names, apply: Callable[[Patch], object]
    ) -> Formula:
        """Hand `apply` the patch of `edit`, for it to apply to `graph`."""
        targets = [v for term, v in _pairs(graph, self.term, self.root) if term == edit.old]
        exprs = {target: self._expression(graph, edit, target) for target in targets}
        patch = graphs.replace(graph, exprs, label="respelt", names=names)
        root = patch.shunts.get(next(iter(graph.uses(self.root))), self.root)
        apply(patch)
        return Formula(edit.applied_to(self.term), root, self.is_norm)

    def _expression(self, graph: Graph, edit: Edit, target: Value) -> Expr:
        known = dict(_pairs(graph, edit.old, target))

        def built(term: Term | None) -> Expr:
            if isinstance(term, Literal):
                return constant(term.number, target.dtype)
            if isinstance(term, Hole) and term in _FILLERS:
                return constant(np.full(self.width(graph), _FILLERS[term]), target.dtype)
            if term in known:
                return known[term]
            assert isinstance(term, Apply)
            total = dict(term.params).get(MEAN_OF)
            reduction = known[total].producer if total else None
            names = ("axes", "keepdims")
            like = {name: graph.param(reduction, name) for name in names} if reduction else {}
            return Call(term.kind, [built(arg) for arg in term.args], like)

        return built(edit.new)

    def width(self, graph: Graph) -> tuple[int, ...]:
        """The sizes from the first axis that the site reduces on; none unless they are fixed."""
        reductions = [node for node in self.nodes(graph) if node.op.type.startswith("Reduce")]
        if not reductions or self.root.shape is None:
            return ()
        node = reductions[0]
        first = params.reduced_axes(node.op, facts_of(graph.inputs_of(node)))[0]
        sizes = self.root.shape[first:]
        return sizes if is_fixed(sizes) else ()


def _pairs(graph: Graph, term: Term, value: Value) -> list[tuple[Term, Value]]:
    """Each part of `term`, with the value that it stands for."""
    found: dict[tuple[Term, Value], None] = {}
    stack = [(term, value)]
    while stack:
        if (pair := stack.pop()) not in found:
            found[pair] = None
            part, producer = pair[0], pair[1].producer
            if isinstance(part, Apply) and producer:
                # A new ReduceMean has its axes as a further input in some opsets.
                operands = zip(part.args, graph.inputs_of(producer), strict=False)
                stack += [(arg, operand) for arg, operand in operands if arg and operand]
    return list(found)


def read_formula(graph: Graph, root: Value, nodes: Sequence[Node], is_norm: bool) -> Formula:
    """The term of `nodes`, which come producers first. Sites that are written alike share one."""
    terms: dict[Value, Term] = {}
    counts: dict[str, int] = defaultdict(int)

    def leaf(value: Value, fellows: Iterable[Value | None]) -> Term:
        elements = value.fact.elements
        if elements and len(elements) == 1 and _is_plain_number(value, fellows):
            return Literal(float(elements[0]))
        if elements is not None and not value.dtype.is_float:
            return Hole(str(list(elements)))
        letter = "w" if value.const else "p" if value.default else "x"
        counts[letter] += 1
        return Hole(letter + str(counts[letter]) * (counts[letter] > 1))

    for node in nodes:
        inputs = graph.inputs_of(node)
        for value in inputs:
            if value and value not in terms:
                terms[value] = leaf(value, inputs)
        args = tuple(terms[value] if value else None for value in inputs)
        attributes = (("op", node.op),) if node.op.attrs else ()
        terms |= {v: Apply(node.op.kind, args, attributes, v.index) for v in node.outputs}
    return Formula(terms[root], root, is_norm)


def _is_plain_number(value: Value, fellows: Iterable[Value | None]) -> bool:
    """Whether a scalar could stand for `value`, without a change to the rank of the result."""
    rank = value.rank or 0
    others = [fellow for fellow in fellows if fellow and fellow is not value]
    keeps_rank = rank == 0 or any((other.rank or 0) >= rank for other in others)
    return keeps_rank and (value.dtype.is_float or (rank == 0 and len(others) == 1))


def without_weight(term: Term, kind: str) -> Term:
    """What `term` applies a weight to with an operator of that `kind`, or else `term` itself."""
    match term:
        case Apply(args=(Apply() as rest, Hole() as weight) | (Hole() as weight, Apply() as rest)):
            if term.kind == kind and weight not in parts_of(rest):
                return rest
    return term


def parts_of(term: Term) -> list[Term]:
    """`term` and all that it holds, each once, outermost first."""
    parts, seen = [term], {term}
    for part in parts:
        for child in children(part):
            if child not in seen:
                seen.add(child)
                parts.append(child)
    return parts


def call_text(term: Term | None, depth: int = 3) -> str:
    """`term` with its operators by name, down to `depth`: `Div(1, Sqrt(…))`."""
    match term:
        case Apply(kind=kind, args=args):
            inside = ", ".join(call_text(arg, depth - 1) for arg in args if arg) if depth else "…"
            return f"{kind}({inside})"
        case Literal(number=number):
            return f"{number:.7g}"
        case Hole(name=name):
            return name
    return ""
