"""Pushing a Transpose, Squeeze or Unsqueeze downstream until it cancels against others.

A value is *moved* when another tensor, with other axes, stands in for it. The nodes that read it
are rewritten one by one, and the push ends as soon as the graph would have fewer nodes.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from graphdbg.axes.answers import Blocked, Site
from graphdbg.axes.questions import as_it_is, with_axes_changed
from graphdbg.axes.terms import Arranged, Term, only, plain, shape_under, without
from graphdbg.graph import Array, Expr, Graph, Node, Tensor, Value, constant
from graphdbg.graph.expr import Call, Pick
from graphdbg.graph.families import AXIS_MOVES
from graphdbg.graph.nodes import file_order

# A push is given up once it would leave this many nodes more than it found.
_MOST_OWED = 8


class Moved:
    """The stand-ins of values. Each has a layout: the numbers of the value's axes, in its order."""

    def __init__(self) -> None:
        self.stand_ins: dict[Value, Arranged] = {}
        self._supplied: dict[Value, dict[Term, Expr]] = {}

    def stand_in(self, value: Value, arranged: Arranged) -> None:
        self.stand_ins[value], self._supplied[value] = arranged, {}

    def supply(self, value: Value, layout: Term) -> Expr:
        supplied = self._supplied.setdefault(value, {})
        if layout not in supplied:
            source = self.stand_ins.get(value) or as_it_is(value)
            expr = source.to(layout)
            if value.const and expr is not value:
                expr = _rearranged_constant(value.const, layout)
            supplied[layout] = expr
        return supplied[layout]

    def restored(self, value: Value) -> Expr:
        return self.supply(value, as_it_is(value).term)

    def lead(self, site: Site) -> int | None:
        """The slot of the input that the others must follow: the first whose axes changed."""
        for slot, value in enumerate(site.inputs):
            if value in self.stand_ins and self.stand_ins[value].term != as_it_is(value).term:
                return slot
        return 0 if site.op.kind in AXIS_MOVES else None

    def rewritten(self, site: Site, lead: int | None) -> list[Arranged]:
        """The stand-ins for the outputs of a node."""
        if lead is not None and (value := site.inputs[lead]):
            layout = (self.stand_ins.get(value) or as_it_is(value)).term
            return with_axes_changed(site, lead, layout, self.supply)
        results = site.again([value and self.restored(value) for value in site.inputs])
        layouts = [as_it_is(value).term for value in site.node.outputs]
        return list(map(Arranged, results, layouts))


def _rearranged_constant(tensor: Tensor, layout: Term) -> Value:
    """A constant under another layout. Weights are read only when they are needed."""
    axes = plain(len(tensor.shape))
    shape = tuple(size for size in shape_under(layout, axes, tensor.shape) if isinstance(size, int))

    def rearranged(array: Array) -> Array:
        return array.transpose((*only(layout, axes), *without(axes, layout))).reshape(shape).copy()

    return constant(Tensor.derived(tensor.dtype, shape, rearranged, tensor))


def cancel_moves(graph: Graph, move: Node, reach: int) -> dict[Value, Expr]:
    """Replacements that push `move` through at most `reach` nodes, and leave fewer than before.

    Raises Blocked if there are none.
    """
    return _Push(graph, move, reach).run()


class _Push:
    def __init__(self, graph: Graph, move: Node, reach: int) -> None:
        self.graph, self.reach, self.moved = graph, reach, Moved()
        self.queue = [(file_order(move), move)]
        self.seen = {move}
        self.done: set[Node] = set()
        # The producers of values that new nodes read. They stay, whatever else happens.
        self.tapped: set[Node | None] = set()
        self.added: set[Call] = set()
        # For each moved value that something still reads as it was: by how many uses.
        self.readers: dict[Value, int] = {}
        self.restoring: dict[Value, int] = {}
        self.unchanged: set[Value] = set()
        self.obstacle: Blocked | None = None

    def run(self) -> dict[Value, Expr]:
        while self.queue and len(self.done) < self.reach:
            _, node = heapq.heappop(self.queue)
            try:
                self._rewrite(node)
            except Blocked as blocked:
                self.obstacle = self.obstacle or Blocked(f"{blocked} ({node.name})")
            else:
                self._enqueue_readers(node)
            owed = len(self.added) + sum(self.restoring.values()) - len(self.done)
            if owed > _MOST_OWED:
                raise self.obstacle or Blocked("the other values on its way would need moves too")
            if owed < 0:
                changed = [value for value in self.readers if value not in self.unchanged]
                return {value: self.moved.restored(value) for value in changed}
        reach = f" within {self.reach} nodes" if self.queue else ""
        raise self.obstacle or Blocked(f"nothing downstream cancels it{reach}")

    def _rewrite(self, node: Node) -> None:
        if node in self.done or node in self.tapped:
            return
        site = Site.of(self.graph, node)
        lead = self.moved.lead(site)
        results = self.moved.rewritten(site, lead)
        if node.op.kind not in AXIS_MOVES and self._adopt_moves(site):
            results = self.moved.rewritten(site, lead)
        self._commit(site, results)

    def _adopt_moves(self, site: Site) -> bool:
        """Take in the moves that make the node's other inputs. They may cancel as well."""
        producers = dict.fromkeys(value.producer for value in site.inputs if value)
        moves = [node for node in producers if node and node.op.kind in AXIS_MOVES]
        before = len(self.done)
        for move in moves:
            with suppress(Blocked):
                self._rewrite(move)
        return len(self.done) > before

    def _commit(self, site: Site, results: list[Arranged]) -> None:
        reads_moved = any(value in self.moved.stand_ins for value in site.inputs)
        self.done.add(site.node)
        self.added |= self._new_calls(result.expr for result in results)
        for value in filter(None, site.inputs):
            if value in self.readers:
                self.readers[value] -= 1
                if not self.readers[value]:
                    del self.readers[value], self.restoring[value]
            elif value not in self.moved.stand_ins:
                self.tapped.add(value.producer)
        for value, result in zip(site.node.outputs, results, strict=True):
            self.moved.stand_in(value, result)
            if uses := len(self.graph.uses(value)):
                self.readers[value] = uses
                self.restoring[value] = len(self._new_calls([self.moved.restored(value)]))
                if not reads_moved and self.restoring[value] == 1:
                    self.unchanged.add(value)

    def _enqueue_readers(self, node: Node) -> None:
        for value in node.outputs:
            stand_in = self.moved.stand_ins.get(value)
            if stand_in is None or stand_in.term == as_it_is(value).term:
                continue
            for reader, _ in islice(self.graph.uses(value), self.reach):
                if reader and reader not in self.seen:
                    self.seen.add(reader)
                    heapq.heappush(self.queue, (file_order(reader), reader))

    def _new_calls(self, exprs: Iterable[Expr]) -> set[Call]:
        found: set[Call] = set()
        stack = list(exprs)
        while stack:
            expr = stack.pop()
            expr = expr.call if isinstance(expr, Pick) else expr
            if isinstance(expr, Call) and expr not in found and expr not in self.added:
                found.add(expr)
                parts = (*expr.args, *expr.params.values())
                stack += [part for part in parts if isinstance(part, Expr)]
        return found
