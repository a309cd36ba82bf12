"""Before and After: what differs between two steps of a trace, with its neighbours."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from graphdbg.draw.cards import own_wire
from graphdbg.draw.diagram import Card, Detail, Diagram, Key, Status, Summary
from graphdbg.draw.excerpt import (
    MOST_NODES,
    MOST_READERS,
    drawing_order,
    excerpt,
    neighbours,
    reader_key,
    split_off_excess,
)
from graphdbg.draw.layout import lay_out
from graphdbg.draw.picture import Picture
from graphdbg.graph import Change, Graph, Inputs, Node, Value
from graphdbg.text import counted, printable
from graphdbg.trace import Cursor, Trace

PANE_TITLES = "Before", "After"


class StepScene(NamedTuple):
    """Two pictures of one size. What survives has the same place in both."""

    before: Picture
    after: Picture


def step_scene(
    cursor: Cursor,
    index: int,
    *,
    since: int | None = None,
    radius: int = 1,
    detail: Detail | None = None,
    width: int | None = None,
    height: int | None = None,
) -> StepScene:
    """Step `index`, or all that changed `since` another step. The cursor ends at `index`."""
    panes = step_diagrams(cursor, index, since=since, radius=radius)
    return StepScene(*lay_out(panes, detail, width, height))


def step_heading(trace: Trace, index: int, since: int | None = None, *, whole: bool = False) -> str:
    """A line that says what a picture shows."""
    size = counted(trace.node_count(index), "node")
    if whole:
        parts = [f"after step {index} of {len(trace)}" if index else "as loaded", size]
    elif since is not None:
        parts = [f"step {since} against step {index}", f"{trace.node_count(since):,} → {size}"]
    else:
        step, sizes = trace.step(index), f"{trace.node_count(index - 1):,} → {size}"
        parts = [f"step {index} of {len(trace)}", step.rule, step.title, sizes]
    return printable("   ".join(filter(None, [trace.name, *parts])))


def step_diagrams(
    cursor: Cursor, index: int, *, since: int | None = None, radius: int = 1
) -> tuple[Diagram, Diagram]:
    trace = cursor.trace
    since = trace.step(index).index - 1 if since is None else trace.resolve(since)
    low, high = sorted((since, trace.resolve(index)))
    changes = [step.change for step in trace.steps[low:high]]
    old = _operands(cursor.seek(since), changes)
    new = _operands(cursor.seek(index), changes)
    difference = _Difference(old, new)

    # Both panes show the same survivors, so each needs to know the other's neighbours first.
    difference.add_context(cursor.graph, Status.ADDED, radius)
    difference.add_context(cursor.seek(since), Status.REMOVED, radius)
    before = difference.diagram(cursor.graph, Status.REMOVED)
    return before, difference.diagram(cursor.seek(index), Status.ADDED)


def _operands(graph: Graph, changes: list[Change]) -> dict[Key, Inputs]:
    """What each thing that the changes touch reads in `graph`, if it is there."""
    operands: dict[Key, Inputs] = {}
    for change in changes:
        moved = [node for node, _ in change.previous if node]
        for node in (*change.removed, *change.added, *moved):
            if node in graph:
                operands[node] = graph.inputs_of(node)
    uses = {use for change in changes for use in change.previous if use[0] is None}
    if any(change.previous_interface for change in changes):
        operands |= dict.fromkeys(graph.inputs, ())
        uses = {(None, slot) for slot in range(len(graph.outputs))}
    return operands | {reader_key(graph, use): (graph.value_at(use),) for use in uses}


class _Difference:
    """Chooses what to draw. A pane goes by the status of what only it has: REMOVED or ADDED."""

    def __init__(self, old: dict[Key, Inputs], new: dict[Key, Inputs]) -> None:
        self.operands = {Status.REMOVED: old, Status.ADDED: new}
        self.statuses: dict[Key, Status] = {}
        self.hidden: dict[Status, list[Node]] = {}
        for status, keys in (
            (Status.REMOVED, old.keys() - new.keys()),
            (Status.ADDED, new.keys() - old.keys()),
        ):
            nodes = {key for key in keys if isinstance(key, Node)}
            drawn, self.hidden[status] = split_off_excess(nodes)
            self.statuses |= dict.fromkeys([*drawn, *(keys - nodes)], status)
        self.moved: dict[Key, list[int]] = {}
        self.crowded: set[Value] = set()
        self.undrawn_changes: list[Key] = []
        self._choose_survivors(old, new)

    def _choose_survivors(self, old: dict[Key, Inputs], new: dict[Key, Inputs]) -> None:
        """A few of the readers of each value that was replaced."""
        readers: Counter[Value | None] = Counter()
        survivors = [key for key in old if key in new and old[key] != new[key]]
        # From the end, since the last nodes of a large patch are those that are drawn.
        for key in sorted(survivors, key=drawing_order, reverse=True):
            pairs = enumerate(zip(old[key], new[key], strict=True))
            moved = {slot: (was, now) for slot, (was, now) in pairs if was is not now}
            replaced = next(iter(moved.values()))[0]
            readers[replaced] += 1
            if readers[replaced] <= MOST_READERS and len(self.moved) < MOST_NODES // 2:
                self.moved[key] = list(moved)
                relabelled = any(v and v.const for pair in moved.values() for v in pair)
                self.statuses[key] = Status.CHANGED if relabelled else Status.CONTEXT
            elif wired := [v for pair in moved.values() for v in pair if v and not v.const]:
                self.crowded.update(wired)
            else:
                self.undrawn_changes.append(key)

    def add_context(self, graph: Graph, pane: Status, radius: int) -> None:
        statuses, operands = self.statuses, self.operands[pane]
        core = [key for key, status in statuses.items() if status is pane]
        # Where a moved edge comes from is part of the step, whatever the radius.
        values = [operands[key][slot] for key, slots in self.moved.items() for slot in slots]
        ends = [own_wire(value)[0] for value in values if value and not value.const][:MOST_NODES]
        if not any(status in self.operands for status in statuses.values()):
            core = [key for key, status in statuses.items() if status is Status.CHANGED]
        near = [*ends, *neighbours(graph, sorted(core, key=drawing_order), min(radius, 1))]
        near += neighbours(graph, [*near, *self.moved], radius - 1)
        for key in near:
            statuses.setdefault(key, Status.CONTEXT)

    def diagram(self, graph: Graph, pane: Status) -> Diagram:
        moved = {(key, slot) for key, slots in self.moved.items() for slot in slots}
        diagram = excerpt(graph, self.statuses, self.hidden[pane], pane, moved, self.crowded)
        if members := tuple(self.undrawn_changes):
            key, title = Summary(Status.CHANGED), f"… {counted(len(members), 'more node')}"
            diagram[key] = Card(key, title, outlets=0, status=Status.CHANGED, members=members)
        return diagram
