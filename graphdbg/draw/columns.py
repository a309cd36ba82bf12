"""Layout, part 2: boxes and long wires are threaded onto straight vertical columns.

One sweep goes up from the outputs. A box stands on the lane of its result. Its deepest operand
carries that column on, and the others open columns to its left and right, in operand order. So a
tree has no crossings, a chain is straight, and all readers of a value share one lane.

Where two columns want the same value, the older one takes it over. That keeps the main path
straight, where a row of diamonds would otherwise drift sideways.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from graphdbg.draw.layering import Net, Vertex

_OPEN = -1


class Column:
    """`taken` has, for each pane, the highest layer that is in use so far."""

    __slots__ = ("age", "next", "parent", "previous", "rank", "taken", "x")

    def __init__(self, age: int, panes: int, parent: Column | None) -> None:
        self.age, self.parent = age, parent
        self.taken = [sys.maxsize] * panes
        self.previous = self.next = self
        self.rank = self.x = 0


@dataclass(slots=True)
class Lane:
    """The stretch of a wire that passes the layers from `top` to `bottom` in one column."""

    net: Net
    pane: int
    column: Column
    bottom: int
    top: int = _OPEN


@dataclass
class Threading:
    """`columns` are in order from the left; `spine` is the first that was opened."""

    spine: Column
    columns: list[Column] = field(default_factory=list)
    column_of: dict[Vertex, Column] = field(default_factory=dict)
    lanes: list[Lane] = field(default_factory=list)


def thread(layers: list[list[Vertex]], panes: int) -> Threading:
    sweep = _Sweep(panes)
    for layer in reversed(layers):
        sweep.pass_layer(layer)
    result = sweep.result
    result.columns = list(sweep.columns_from_left())
    for rank, column in enumerate(result.columns):
        column.rank = rank
    result.spine = min(result.columns, key=lambda column: column.age, default=result.spine)
    return result


class _Sweep:
    def __init__(self, panes: int) -> None:
        self.panes = range(panes)
        self.ages = itertools.count()
        # The columns form a ring, which this one closes.
        self.edge = Column(-1, panes, None)
        self.result = Threading(self.edge)
        self.open: list[dict[Net, Lane]] = [{} for _ in self.panes]

    def columns_from_left(self) -> Iterator[Column]:
        column = self.edge.next
        while column is not self.edge:
            yield column
            column = column.next

    def pass_layer(self, layer: list[Vertex]) -> None:
        column_of = self.result.column_of
        read = [vertex for vertex in layer if vertex.readers]
        for vertex in read:
            self._place(vertex, self._column_under(vertex))
        read.sort(key=lambda vertex: column_of[vertex].age)
        for vertex in read:
            self._open_inputs(vertex)
        for vertex in layer:
            if not vertex.readers:
                self._place(vertex, self._column_for_sink(vertex))
                self._open_inputs(vertex)

    def _place(self, vertex: Vertex, column: Column) -> None:
        self.result.column_of[vertex] = column
        for pane in vertex.cards:
            column.taken[pane] = vertex.layer

    def _new_column(self, after: Column, parent: Column | None) -> Column:
        column = Column(next(self.ages), len(self.panes), parent)
        column.previous, column.next = after, after.next
        after.next.previous = after.next = column
        return column

    def _column_under(self, vertex: Vertex) -> Column:
        """Ends the lanes of the vertex's results, and picks the oldest that it can stand on."""
        lanes = [
            lane
            for pane, card in vertex.cards.items()
            for outlet in range(card.outlets)
            if (lane := self.open[pane].pop((vertex, outlet), None))
        ]
        for lane in lanes:
            self._close(lane, vertex.layer + 1)
        if len(lanes) == len(vertex.cards) == 1:
            vertex.axis_outlet = lanes[0].net[1]
            return lanes[0].column
        lanes.sort(key=lambda lane: lane.column.age)
        for lane in lanes:
            column = lane.column
            own = {other.pane for other in lanes if (other.column, other.net) == (column, lane.net)}
            if all(pane in own or column.taken[pane] > vertex.layer for pane in vertex.cards):
                vertex.axis_outlet = lane.net[1]
                return column
        return self._new_column(lanes[0].column, lanes[0].column)

    def _column_for_sink(self, vertex: Vertex) -> Column:
        for pane, nets in vertex.inputs.items():
            for net in nets:
                if net and (lane := self.open[pane].get(net)):
                    return self._new_column(lane.column, lane.column)
        return self._new_column(self.edge.previous, None)

    def _close(self, lane: Lane, top: int) -> None:
        lane.top = top
        # The layer above stays reserved, so that no other wire comes down onto the lane's head.
        lane.column.taken[lane.pane] = top - 1
        if top <= lane.bottom:
            self.result.lanes.append(lane)

    def _open(self, net: Net, pane: int, column: Column, reader: Vertex) -> None:
        if lane := self.open[pane].get(net):
            self._close(lane, reader.layer)
        self.open[pane][net] = Lane(net, pane, column, reader.layer - 1)
        column.taken[pane] = _OPEN

    def _open_inputs(self, vertex: Vertex) -> None:
        column = self.result.column_of[vertex]
        for pane, nets in vertex.inputs.items():
            lanes = self.open[pane]
            free = [
                (net[0].depth, net[0].rise, -position, net)
                for position, net in enumerate(nets)
                if net and (net not in lanes or lanes[net].column.age > column.age)
            ]
            if not free:
                continue
            *_, position, main = max(free)
            self._open(main, pane, column, vertex)
            # Each new column goes right beside this one, so the outermost operands come first.
            for net in nets[:-position]:
                self._open_beside(net, pane, vertex, column.previous)
            for net in nets[:-position:-1]:
                self._open_beside(net, pane, vertex, column)

    def _open_beside(self, net: Net | None, pane: int, reader: Vertex, after: Column) -> None:
        if net is None or net in self.open[pane]:
            return
        # Where the other pane has a lane for this value, both panes use the same.
        twins = [lanes[net].column for lanes in self.open if net in lanes]
        if twins and twins[0].taken[pane] > reader.layer:
            column = twins[0]
        else:
            column = self._new_column(after, self.result.column_of[reader])
        self._open(net, pane, column, reader)
