"""Layout, part 3: each column gets its x, as near its parent as its neighbours allow.

Columns are an even number of cells apart. Routing relies on that.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from itertools import pairwise

from graphdbg.draw.columns import Column, Threading
from graphdbg.draw.layering import Vertex

# The least distance between two columns, by their ranks: `gaps[left][right]`.
_Gaps = list[dict[int, int]]


def space(layers: list[list[Vertex]], threading: Threading, panes: int) -> int:
    """Sets the x of every column and vertex, and returns the width of it all."""
    columns, column_of = threading.columns, threading.column_of
    gaps: _Gaps = [{} for _ in columns]
    for pane in range(panes):
        _find_gaps(layers, threading, pane, gaps)

    def rightmost(column: Column, goal: Column) -> int:
        return min([goal.x, *(columns[r].x - gap for r, gap in gaps[column.rank].items())])

    # Pack to the left, then pull what hangs on the left back in, then what hangs on the right.
    for column in columns:
        for rank, gap in gaps[column.rank].items():
            columns[rank].x = max(columns[rank].x, column.x + gap)
    for column in reversed(columns):
        goal = threading.spine if column.rank < threading.spine.rank else column.parent
        if goal and goal.rank > column.rank:
            column.x = max(column.x, rightmost(column, goal))
    leftmost = [0] * len(columns)
    for column in columns:
        if column.parent and column.parent.rank < column.rank:
            column.x = min(column.x, max(leftmost[column.rank], column.parent.x))
        for rank, gap in gaps[column.rank].items():
            leftmost[rank] = max(leftmost[rank], column.x + gap)

    lane_xs = [lane.column.x for lane in threading.lanes]
    start = min([*lane_xs, *(c.x - vertex.left for vertex, c in column_of.items())], default=0)
    end = max([*lane_xs, *(c.x + vertex.reach for vertex, c in column_of.items())], default=-1)
    for column in columns:
        column.x -= start
    for vertex, column in column_of.items():
        vertex.x = column.x
    return end - start + 1


def _find_gaps(layers: list[list[Vertex]], threading: Threading, pane: int, gaps: _Gaps) -> None:
    """Only what is new in a layer is held against its neighbours, so a long lane costs once."""
    starting: defaultdict[int, list[int]] = defaultdict(list)
    ending: defaultdict[int, list[int]] = defaultdict(list)
    for lane in threading.lanes:
        if lane.pane == pane:
            starting[lane.top - 1].append(lane.column.rank)
            ending[lane.bottom].append(lane.column.rank)

    present: list[int] = []
    for index, layer in enumerate(layers):
        boxes = {threading.column_of[v].rank: v for v in layer if pane in v.cards}
        lanes = starting.get(index, ())
        new = {*boxes, *lanes}
        for rank in new:
            present.insert(bisect_left(present, rank), rank)
        for rank in new:
            place = bisect_left(present, rank)
            trio = present[max(place - 1, 0) : place + 2]
            for left, right in pairwise(trio):
                gap = 2 + (boxes[left].reach if left in boxes else 0)
                gap += boxes[right].left if right in boxes else 0
                gaps[left][right] = max(gaps[left].get(right, 0), gap + gap % 2)
        for rank in (*(boxes.keys() - lanes), *ending.get(index, ())):
            del present[bisect_left(present, rank)]
