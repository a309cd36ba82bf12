"""The formula of a fused operator or a local function as nodes, and how its axes correspond."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from graphdbg.axes.answers import Answer, Blocked, Site, answer_of
from graphdbg.axes.terms import Term
from graphdbg.errors import GraphdbgError
from graphdbg.graph import Fact, Inputs, Node, Op, Value
from graphdbg.graph.builder import Builder
from graphdbg.graph.functions import inline
from graphdbg.graph.params import shape_of

_Axis = tuple[Value, int]


@dataclass(frozen=True, eq=False)
class Body:
    inputs: Inputs
    nodes: Mapping[Node, Inputs]
    outputs: tuple[Value, ...]


def body_of(site: Site) -> Body:
    try:
        return _body(site.op, site.facts, len(site.node.outputs))
    except GraphdbgError as error:
        raise Blocked(str(error)) from None


@lru_cache(maxsize=1024)
def _body(operator: Op, facts: tuple[Fact | None, ...], count: int) -> Body:
    inputs = tuple(fact and Value(f"input_{slot}", fact) for slot, fact in enumerate(facts))
    builder = Builder({})
    outputs = tuple(map(builder.lower, inline(operator, inputs)[:count]))
    return Body(inputs, builder.nodes, outputs)


class _Classes:
    """Axes of a body, joined wherever one of its nodes says that two are the same."""

    def __init__(self) -> None:
        self._parent: dict[_Axis, _Axis] = {}
        self._labels: dict[_Axis, int] = {}

    def _root(self, axis: _Axis) -> _Axis:
        while (parent := self._parent.get(axis, axis)) != axis:
            self._parent[axis] = axis = self._parent.get(parent, parent)
        return axis

    def join(self, a: _Axis, b: _Axis) -> None:
        self._parent[self._root(b)] = self._root(a)

    def label(self, axis: _Axis) -> int:
        """Labels are numbered as they are asked for."""
        return self._labels.setdefault(self._root(axis), len(self._labels))

    def term(self, value: Value) -> Term:
        return tuple(self.label((value, axis)) for axis in range(len(shape_of(value.fact))))


def _labelled_axes(site: Site, answer: Answer) -> Iterator[tuple[_Axis, int | None]]:
    """Each axis of the node's inputs and outputs, with its label. Those of a setting have none."""
    for value, term in answer.ports(site):
        for axis in range(value.rank or 0):
            yield (value, axis), None if term is None else term[axis]


@lru_cache(maxsize=1024)
def composed_answer(body: Body) -> Answer:
    """How the axes of a call correspond, from the answers of the nodes in its body."""
    classes = _Classes()
    worked: dict[_Axis, str] = {}
    sized: list[_Axis] = []
    for node, inputs in body.nodes.items():
        inner = Site(node, inputs, {})
        answer = answer_of(inner)
        first: dict[int, _Axis] = {}
        for (value, axis), label in _labelled_axes(inner, answer):
            if label is None or label in answer.worked:
                worked[value, axis] = "reads all of" if label is None else answer.worked[label]
            if label in answer.sized or (value.const and value.const.shape[axis] != 1):
                sized.append((value, axis))
            if label is not None:
                classes.join(first.setdefault(label, (value, axis)), (value, axis))
    widest_first = sorted(filter(None, body.inputs), key=lambda value: -(value.rank or 0))
    terms = {value: classes.term(value) for value in (*widest_first, *body.outputs)}
    if any(len(set(term)) < len(term) for term in terms.values()):
        raise Blocked("two axes of one tensor are matched with each other")
    return Answer(
        tuple(terms[value] if value else None for value in body.inputs),
        tuple(terms[value] for value in body.outputs),
        {classes.label(axis): reason for axis, reason in worked.items()},
        {classes.label(axis) for axis in sized},
    )
