"""Layout, part 4: wires are led through the channel above each layer, which settles every y.

Lanes and outlets lie an even number of cells apart. An inlet is either right under its own wire
or at an odd distance, so two wires never meet on one x, and tracks can come in any order.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass

from graphdbg.draw.columns import Lane
from graphdbg.draw.diagram import Detail, Wire
from graphdbg.draw.geometry import Box, Drop, Geometry, Track
from graphdbg.draw.layering import Net, Vertex

# A box's own rows, and the least rows between it and the tracks below.
_ROWS = {Detail.TINY: (1, 0), Detail.SLIM: (1, 0), Detail.COMPACT: (3, 0), Detail.FULL: (3, 1)}


@dataclass(slots=True)
class _Head:
    """How far down a wire has been drawn, and the last layer that it passes at this x."""

    wire: Wire
    x: int
    y: int
    until: int


def route(
    layers: list[list[Vertex]], lanes: list[Lane], panes: int, detail: Detail
) -> tuple[list[Geometry], int]:
    """The geometry of each pane, and their common height."""
    box_rows, note_rows = _ROWS[detail]
    routers = [_Router(pane, lanes) for pane in range(panes)]
    y = bottom = 0
    for index, layer in enumerate(layers):
        rows = max([router.plan(index, layer) for router in routers])
        # Boxes of one row have no border to show that a wire joins them.
        rows = max(rows, 1) if index and not detail.has_frames else rows
        for router in routers:
            router.draw(index, y, y + rows, box_rows)
        bottom = y + rows + box_rows
        y = bottom + note_rows
    last = layers[-1] if layers else []
    noted = any(card.note for vertex in last for card in vertex.cards.values())
    return [router.geometry for router in routers], y if noted else bottom


class _Router:
    """Goes down one pane. For each layer, `plan` comes before `draw`."""

    def __init__(self, pane: int, lanes: list[Lane]) -> None:
        self.pane = pane
        self.geometry = Geometry()
        self.lanes_from: defaultdict[int, list[Lane]] = defaultdict(list)
        for lane in lanes:
            if lane.pane == pane:
                self.lanes_from[lane.top].append(lane)
        self.heads: dict[Net, _Head] = {}
        self.inlets: dict[Vertex, list[int]] = {}
        self.targets: dict[Net, list[int]] = {}
        self.levels: dict[Net, int] = {}

    def plan(self, index: int, layer: list[Vertex]) -> int:
        """Finds the inlets of a layer and the tracks above it, and returns the rows they need."""
        heads, pane = self.heads, self.pane
        self.inlets, self.targets = {}, defaultdict(list)
        for vertex in layer:
            if (nets := vertex.inputs.get(pane)) is None:
                continue
            above = [net and heads[net].x for net in nets]
            inlets = self.inlets[vertex] = _inlets(vertex, above, vertex.cards[pane].ordered)
            for net, x in zip(nets, inlets, strict=True):
                if net:
                    self.targets[net].append(x)
        for lane in self.lanes_from.get(index, ()):
            self.targets[lane.net].append(lane.column.x)
        spans = {}
        for net, xs in self.targets.items():
            head = heads[net]
            if head.until >= index:
                xs.append(head.x)
            if xs != [head.x]:
                spans[net] = head.x, min(head.x, *xs), max(head.x, *xs)
        self.levels = _pack(spans) if len(spans) > 1 else dict.fromkeys(spans, 0)
        return max(self.levels.values()) + 1 if spans else 0

    def draw(self, index: int, channel: int, y: int, height: int) -> None:
        """Draws the channel that starts at row `channel`, and the boxes at row `y`."""
        geometry, heads = self.geometry, self.heads
        for net, xs in self.targets.items():
            head = heads[net]
            turn = channel + self.levels[net] if net in self.levels else y
            if head.y < turn:
                geometry.drops.append(Drop(head.wire, head.x, head.y, turn))
            if turn < y:
                geometry.tracks.append(Track(head.wire, turn, head.x, xs))
            if turn + 1 < y:
                geometry.drops += [Drop(head.wire, x, turn + 1, y) for x in xs]
            head.y = y
        for lane in self.lanes_from.get(index, ()):
            head = heads[lane.net]
            head.x, head.until = lane.column.x, lane.bottom
        for vertex, inlets in self.inlets.items():
            card = vertex.cards[self.pane]
            first = vertex.x - 2 * min(vertex.axis_outlet, max(card.outlets - 1, 0))
            width = vertex.left + vertex.right + 1
            geometry.boxes.append(
                Box(card, vertex.x - vertex.left, y, width, height, inlets, first)
            )
            for outlet in range(card.outlets):
                x = first + 2 * outlet
                heads[vertex, outlet] = _Head((card.key, outlet), x, y + height, index)


def _inlets(vertex: Vertex, above: list[int | None], ordered: bool) -> list[int]:
    """The x at which each operand enters, given the x at which it comes down."""
    axis, count = vertex.x, len(above)
    if above == [axis]:
        return [axis]
    if above.count(None) == count:
        return list(range(axis - count + 1, axis + count, 2))
    order = list(range(count))
    if not ordered:
        wired = iter(sorted((x, i) for i, x in enumerate(above) if x is not None))
        order = [i if above[i] is None else next(wired)[1] for i in order]

    # An operand whose wire comes down right of a later one's gives way to it.
    gives_way, leftmost = set(), None
    for position in reversed(order):
        x = above[position]
        if leftmost is not None and (x is None or x > leftmost):
            gives_way.add(position)
        elif x is not None:
            leftmost = x

    inlets = [0] * count
    low = axis - ((vertex.left - 2) | 1)
    high = axis + ((vertex.right - 2) | 1) - 2 * (count - 1)
    for position in order:
        x = above[position]
        x = low if position in gives_way else high if x is None else min(max(x, low), high)
        inlets[position] = x
        low = x + (2 if (x - axis) % 2 else 3)
        high += 2
    return inlets


def _pack(spans: dict[Net, tuple[int, int, int]]) -> dict[Net, int]:
    """A level for each (source, left, right), such that wires that run one way do not cross."""

    def precedence(net: Net) -> tuple[bool, int]:
        source, left, right = spans[net]
        rightwards = right - source > source - left
        return rightwards, -source if rightwards else source

    # A skyline: each height holds from its x to the next. A track flattens all that it covers.
    xs, heights, levels = [-math.inf], [0], {}
    for net in sorted(spans, key=precedence):
        _, left, right = spans[net]
        stop = right + 2  # One free cell after each track.
        levels[net] = level = max(heights[bisect_right(xs, left) - 1 : bisect_left(xs, stop)])
        covered = slice(bisect_left(xs, left), bisect_right(xs, stop))
        xs[covered], heights[covered] = (left, stop), (level + 1, heights[covered.stop - 1])
    return levels
