"""Where each node of a trace comes from, and what becomes of it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from graphdbg.graph import Graph, Node, Value
from graphdbg.graph.nodes import file_order
from graphdbg.trace.trace import Trace


@dataclass(frozen=True)
class History:
    """The life of one node, in step numbers. A node of the first graph is made by step 0.

    `origins` are the nodes of the first graph that it was made from, and `earlier` the steps
    that made the nodes in between.
    """

    made_by: int
    origins: tuple[Node, ...]
    earlier: tuple[int, ...]
    rewired_by: tuple[int, ...]
    removed_by: int | None


class Lineage:
    """An index of a trace by node. It keeps up with a trace that is still being recorded."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._indexed = 0
        self._made: dict[Node, int] = {}
        self._removed: dict[Node, int] = {}
        self._rewired: dict[Node, list[int]] = {}

    def catch_up(self) -> None:
        """Index the steps recorded since the last call. Every question does this first."""
        for step in self._trace.steps[self._indexed :]:
            change = step.change
            self._made.update(dict.fromkeys(change.added, step.index))
            self._removed.update(dict.fromkeys(change.removed, step.index))
            for reader in {node for node, _ in change.previous if node}:
                self._rewired.setdefault(reader, []).append(step.index)
            self._indexed = step.index

    def made_by(self, node: Node) -> int:
        self.catch_up()
        return self._made.get(node, 0)

    def removed_by(self, node: Node) -> int | None:
        self.catch_up()
        return self._removed.get(node)

    def nearest_step(self, node: Node, index: int) -> int:
        """The step nearest to `index` whose graph has `node`."""
        removed = self.removed_by(node)
        return max(self.made_by(node), index if removed is None else min(index, removed - 1))

    def history(self, node: Node) -> History:
        made_by = self.made_by(node)
        origins, steps, waiting = set(), set(), [node] if made_by else []
        while waiting:
            ancestor = waiting.pop()
            index = self._made.get(ancestor, 0)
            if index == 0:
                origins.add(ancestor)
            elif index not in steps:
                steps.add(index)
                waiting += self._consumed_by(index)
        return History(
            made_by,
            tuple(sorted(origins, key=file_order)),
            tuple(sorted(steps - {made_by})),
            tuple(self._rewired.get(node, ())),
            self.removed_by(node),
        )

    def counterpart(self, node: Node, index: int) -> Node | None:
        """`node` if the graph after step `index` has it, or else the one that has its place."""
        found: Node | None = node
        while found and self.made_by(found) > index:
            found = self._forerunner(found)
        while found and (removed := self.removed_by(found)) is not None and removed <= index:
            found = self._heir(found, removed)
        return found

    def _consumed_by(self, index: int) -> list[Node]:
        """What a step's new nodes stand for. A replaced node stays if others still read it."""
        change = self._trace.step(index).change
        replaced = [old for old, _ in change.replaced if old not in change.patch.taps]
        return [n for n in (*_producers(replaced), *change.removed) if n not in change.added]

    def _forerunner(self, node: Node) -> Node | None:
        index = self._made[node]
        change = self._trace.step(index).change
        candidates = [
            *_producers(old for old, new in change.replaced if new.producer is node),
            *(old for old in change.removed if old.stem == node.stem),
            *self._consumed_by(index),
            *_producers(change.patch.taps),
        ]
        return next((old for old in candidates if old not in change.added), None)

    def _heir(self, node: Node, index: int) -> Node | None:
        """What takes over from `node`: its replacement, or a neighbour where it has none."""
        change = self._trace.step(index).change
        candidates = [
            *_producers(new for old, new in change.replaced if old.producer is node),
            *(new for new in change.added if new.stem == node.stem),
            *reversed(list(change.added)),
            *_producers(new for _, new in change.replaced),
            *(reader for reader, _ in change.previous if reader),
            *_producers(value for inputs in change.removed.values() for value in inputs),
        ]
        return next((new for new in candidates if new not in change.removed), None)


def every_node(trace: Trace) -> Graph:
    """A graph to search, not to run: all nodes of all steps, each wired as it first was."""
    first = trace.first
    nodes = {node: first.inputs_of(node) for node in first.nodes}
    for step in trace.steps[:]:
        nodes.update(step.change.added)
    return Graph(first.header, nodes, first.outputs)


def _producers(values: Iterable[Value | None]) -> list[Node]:
    return [value.producer for value in values if value and value.producer]
