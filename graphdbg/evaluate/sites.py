"""The site of a step: the little graph in which its old and new values are compared."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from graphdbg.graph import Change, Graph, Inputs, Interface, Node, Value
from graphdbg.graph.graph import cone_within

# How far back a surviving value is traced to what the other side reads.
_DEEPEST_SURVIVOR = 8


@dataclass(frozen=True, slots=True)
class Site:
    """`pairs` are each old value with its new one. `nodes` compute both, producers first.

    `taps` are what the nodes read from outside, constants aside. The site is `balanced` if both
    sides read the same taps: its verdict then relies on no relation between two of them.
    """

    pairs: tuple[tuple[Value, Value], ...]
    nodes: Mapping[Node, Inputs]
    taps: tuple[Value, ...]
    balanced: bool

    def cone(self, values: Iterable[Value]) -> dict[Node, Inputs]:
        """The site's nodes that compute `values`, producers first."""
        return cone_within(self.nodes, values)

    def widened(self, inputs_of: Callable[[Node], Inputs], count: int) -> dict[Node, Inputs]:
        """The site's nodes and the `count` nearest above its taps, producers first."""
        nodes = {**nodes_above(self.taps, inputs_of, count), **self.nodes}
        return cone_within(nodes, [value for pair in self.pairs for value in pair])


def nodes_above(
    values: Iterable[Value | None], inputs_of: Callable[[Node], Inputs], count: int
) -> dict[Node, Inputs]:
    """The `count` nearest of the nodes that `values` come from."""
    nodes: dict[Node, Inputs] = {}
    waiting = list(values)
    for value in waiting:
        if value and (node := value.producer) and node not in nodes and len(nodes) < count:
            nodes[node] = inputs_of(node)
            waiting += nodes[node]
    return nodes


def replaced_pairs(change: Change) -> tuple[tuple[Value, Value], ...]:
    """Each old value with its new one, those that a new interface wires to an output included."""
    pairs = list(change.replaced)
    if change.previous_interface and change.patch.interface:
        pairs += paired_outputs(change.previous_interface, change.patch.interface)
    return tuple(dict.fromkeys((old, new) for old, new in pairs if old is not new))


def paired_outputs(before: Interface, after: Interface) -> list[tuple[Value, Value]]:
    """The outputs that correspond: by name, and those that were renamed by their order."""
    olds, news = (
        {port.name: value for port, value in zip(side.header.ports, side.outputs, strict=True)}
        for side in (before, after)
    )
    lost = [value for name, value in olds.items() if name not in news]
    gained = [value for name, value in news.items() if name not in olds]
    kept = [(value, news[name]) for name, value in olds.items() if name in news]
    return kept + list(zip(lost, gained, strict=False))


def site_of(graph: Graph, change: Change) -> Site:
    """The site of `change`, in the graph as it is before it."""
    pairs = replaced_pairs(change)
    olds, news = [old for old, _ in pairs], [new for _, new in pairs]
    nodes = {node: graph.inputs_of(node) for node in change.removed if node in graph}
    nodes.update(change.added)
    old_taps, new_taps = _taps(nodes, olds), _taps(nodes, news)
    # A node that survives belongs to the site too, if it lies between what the two sides read:
    # the Sigmoid of a SiLU with a second consumer, or the twin that CSE keeps.
    taps = old_taps | new_taps
    one_sided = [tap for tap in taps if tap not in old_taps or tap not in new_taps]
    if len(taps) > 1 and one_sided:
        for tap in one_sided:
            nodes.update(_between(graph, tap, taps))
        old_taps, new_taps = _taps(nodes, olds), _taps(nodes, news)
    balanced = old_taps.keys() == new_taps.keys()
    return Site(pairs, cone_within(nodes, olds + news), tuple(old_taps | new_taps), balanced)


def _taps(nodes: Mapping[Node, Inputs], values: list[Value]) -> dict[Value, None]:
    read = [*values, *(value for inputs in cone_within(nodes, values).values() for value in inputs)]
    return {v: None for v in read if v and v.const is None and v.producer not in nodes}


def _between(graph: Graph, value: Value, taps: Collection[Value]) -> dict[Node, Inputs]:
    """The nodes that make `value` from the other taps and constants, if a few do."""
    found: dict[Node, Inputs] = {}
    waiting = [value]
    while waiting:
        node = waiting.pop().producer
        if node is None or len(found) == _DEEPEST_SURVIVOR:
            return {}
        if node not in found:
            found[node] = graph.inputs_of(node)
            waiting += [v for v in found[node] if v and v.const is None and v not in taps]
    return found
