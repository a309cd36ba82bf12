"""Finding a node: by search, or through the history of another."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from graphdbg.draw import (
    label,
    search,
)
from graphdbg.errors import GraphdbgError
from graphdbg.graph import Graph, Node
from graphdbg.trace.lineage import every_node
from graphdbg.tui.commands.stepping import go
from graphdbg.tui.picker import MOST_CHOICES, Choice, among
from graphdbg.tui.state import Area, Tab
from graphdbg.tui.text import joined, line

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger


def reveal(app: Debugger, node: Node, **changes: object) -> None:
    """Select `node` in the whole graph, at the nearest step that has it."""
    view = app.view
    shown = {"whole": True, "focus": Area.AFTER, "selected": node, **changes}
    shown["folding"] = app.outline.reveal(view.folding, node)
    if view.bodies:
        app.show(**shown)
    else:
        go(app, app.debuggee.lineage.nearest_step(node, view.step), **shown)


def find(app: Debugger) -> None:
    """Searches the nodes of all steps. Those of this step come first."""
    view, lineage = app.view, app.debuggee.lineage
    graph: Graph = view.bodies[-1].graph if view.bodies else every_node(app.debuggee.trace)

    def step_of(node: Node) -> int:
        return view.step if view.bodies else lineage.nearest_step(node, view.step)

    def choices(query: str) -> list[Choice]:
        hits = search(graph, query, app.outline) if query.strip() else []
        hits.sort(key=lambda node: step_of(node) != view.step)
        found = frozenset(hits)
        return [
            Choice(
                joined([label(graph, node), (str(node.output.fact), "shape"), (node.name, "dim")]),
                partial(reveal, app, node, found=found, tab=Tab.NODE),
                line((f"step {step_of(node)}", "changed")) if step_of(node) != view.step else "",
            )
            for node in hits[:MOST_CHOICES]
        ]

    app.pick("Search", choices, "A name, module, operator or shape: layers.1 rope")


def history(app: Debugger) -> None:
    debuggee, node = app.debuggee, app.node
    if node is None or app.view.bodies:
        raise GraphdbgError("Select a node of the model first.")
    life = debuggee.lineage.history(node)

    def event(index: int, what: str, role: str) -> Choice:
        text = line(
            (f"{what:<11}", role),
            f"step {index}  ",
            (debuggee.trace.step(index).rule, "key") if index else "the graph as loaded",
        )
        return Choice(text, partial(go, app, index, selected=node, whole=index == 0, since=None))

    def origin(old: Node) -> Choice:
        text = line(
            (f"{'from':<11}", "dim"), label(debuggee.trace.first, old), "  ", (old.name, "dim")
        )
        return Choice(text, partial(reveal, app, old))

    choices = [
        event(life.made_by, "made by", "added"),
        *(event(index, "built on", "dim") for index in reversed(life.earlier)),
        *(event(index, "rewired by", "changed") for index in life.rewired_by),
        *(event(index, "removed by", "removed") for index in filter(None, [life.removed_by])),
        *map(origin, life.origins[:MOST_CHOICES]),
    ]
    app.pick(f"History of {node.op.type} {node.name}", among(choices), "Choose a line to go there")
