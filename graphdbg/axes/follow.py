"""Following one axis through a graph, upstream and downstream."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from graphdbg.axes.answers import Answer, Blocked, Site, answer_of
from graphdbg.errors import GraphdbgError
from graphdbg.graph import Graph, Node, Value


class AxisStop(NamedTuple):
    """`node` does not pass on the axis `axis` of `value`, which it reads or makes."""

    node: Node
    value: Value
    axis: int
    reason: str


@dataclass
class AxisPath:
    """Which axes of which values are one axis, and where it stops."""

    axes: dict[Value, tuple[int, ...]] = field(default_factory=dict)
    stops: list[AxisStop] = field(default_factory=list)


def follow_axis(graph: Graph, value: Value, axis: int) -> AxisPath:
    """Everywhere that axis `axis` of `value` comes from and goes to."""
    if value.rank is None or not -value.rank <= axis < value.rank:
        raise GraphdbgError(f"{value.name} is {value.fact}: it has no axis {axis}")
    path = AxisPath({value: (axis % value.rank,)})
    pending = [(value, axis % value.rank)]
    nodes = _Nodes(graph)
    while pending:
        value, axis = pending.pop()
        for node in (*filter(None, [value.producer]), *graph.consumers(value)):
            try:
                for other, place in nodes.same_axes(node, value, axis):
                    if place not in (known := path.axes.get(other, ())):
                        path.axes[other] = tuple(sorted((*known, place)))
                        pending.append((other, place))
            except Blocked as blocked:
                path.stops.append(AxisStop(node, value, axis, str(blocked)))
    return path


class _Nodes:
    """Asks each node once, however many of its inputs lie on the path."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._answers: dict[Node, tuple[Site, Answer]] = {}
        self._crossed: set[tuple[Node, int, bool]] = set()
        self._labels: dict[tuple[Node, Value, int], list[int]] = {}
        self._axes: dict[tuple[Node, int], list[tuple[Value, int]]] = {}

    def _asked(self, node: Node) -> tuple[Site, Answer]:
        if node not in self._answers:
            site = Site.of(self.graph, node)
            answer = answer_of(site)
            self._answers[node] = site, answer
            for value, term in answer.ports(site):
                for axis, label in enumerate(term or ()):
                    self._labels.setdefault((node, value, axis), []).append(label)
                    self._axes.setdefault((node, label), []).append((value, axis))
        return self._answers[node]

    def same_axes(self, node: Node, value: Value, axis: int) -> Iterator[tuple[Value, int]]:
        """The same axis in the node's other values. Then raises Blocked if it goes no further."""
        site, answer = self._asked(node)
        labels = self._labels.get((node, value, axis))
        if labels is None:
            raise site.blocked("reads this tensor as a setting")
        size, is_output = _size(value, axis), value.producer is node
        ends = []
        for label in labels:
            if (node, label, size == 1) in self._crossed:
                continue
            self._crossed.add((node, label, size == 1))
            work = answer.worked.get(label)
            fellows = self._axes[node, label]
            # Symbols that differ in name still stand for one axis, unless the node resizes it.
            same = [
                (other, place)
                for other, place in fellows
                if _size(other, place) == size or not (work or 1 in (size, _size(other, place)))
            ]
            yield from same
            if not any((other.producer is node) != is_output for other, _ in same):
                across = any((other.producer is node) != is_output for other, _ in fellows)
                plain = "broadcasts" if across else "makes" if is_output else "drops"
                ends.append(work or plain)
        if ends:
            raise site.blocked(f"{ends[0]} it")


def _size(value: Value, axis: int) -> object:
    return value.shape[axis] if value.shape else None
