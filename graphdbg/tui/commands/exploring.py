"""Moving about in what is shown: the arrow keys, zoom, groups and bodies."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from textual.geometry import Offset

from graphdbg.draw import (
    Box,
    Detail,
    Direction,
    Folding,
    Group,
    Mark,
    Outline,
    Summary,
    bodies,
)
from graphdbg.errors import GraphdbgError
from graphdbg.graph import Node
from graphdbg.graph.nodes import file_order
from graphdbg.tui.canvas import COLUMNS_PER_ROW
from graphdbg.tui.commands import missing
from graphdbg.tui.commands.stepping import go
from graphdbg.tui.moves import cycled
from graphdbg.tui.picker import Choice, among
from graphdbg.tui.state import Area, Body, Tab

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger

_UNITS = {"up": Offset(0, -1), "down": Offset(0, 1), "left": Offset(-1, 0), "right": Offset(1, 0)}
_PAN_ROWS = 4
_WIDEST_RADIUS = 8
# Each step lays an unfolded graph out anew, and no key is answered meanwhile.
_MOST_UNFOLDED = 20_000


def next_area(app: Debugger, direction: int) -> None:
    area = cycled(app.main.visible_areas, app.main.focus_area, direction)
    app.show(focus=area)
    if area in app.stage.panes and _selected_here(app) is None:
        _select_first(app)


def arrow(app: Debugger, direction: Direction) -> None:
    main, (columns, rows) = app.main, _UNITS[direction]
    if main.focus_area is Area.PANEL and rows:
        main.panel.scroll_by(rows)
    elif main.focus_area is Area.PANEL:
        app.show(tab=cycled(list(Tab), app.view.tab, columns))
    elif main.focus_area is Area.MISSES:
        missing.move(app, columns, rows)
    elif main.focus_area is Area.STEPS and rows:
        go(app, main.steps.step_beside(rows))
    elif main.focus_area is Area.STEPS:
        fold_run(app, app.view.step, unfold=columns > 0)
    else:
        _walk(app, direction)


def page(app: Debugger, direction: int) -> None:
    """The list has keys of its own, so from there this moves the pictures."""
    main = app.main
    if main.focus_area is Area.PANEL or app.view.tall_panel:
        main.panel.scroll_by(direction * max(main.panel.size.height - 1, 1))
    else:
        main.pan(Offset(0, direction * max(main.window.height - 2, 1)))


def pan(app: Debugger, direction: Direction) -> None:
    app.main.pan(_UNITS[direction] * (_PAN_ROWS * COLUMNS_PER_ROW, _PAN_ROWS))


def fold_run(app: Debugger, index: int, *, unfold: bool | None = None) -> None:
    """Open or close the run that has step `index`; by default, whichever it is not."""
    view, run = app.view, app.debuggee.runs.around(index)
    unfold = not run.is_open(view) if unfold is None else unfold
    app.show(unfolded={**view.unfolded, run.steps.start: unfold})


def _selected_here(app: Debugger) -> Box | None:
    """The selected box, if the pane that has the focus shows it."""
    stage = app.stage
    picture, key = stage.panes[app.main.focus_area].picture, stage.overlay.selected
    return picture.box_of(key) if picture and key else None


def _select_first(app: Debugger) -> None:
    stage = app.stage
    if picture := stage.panes[app.main.focus_area].picture:
        near = [box for box in stage.highlights if picture.box_of(box.key) is box]
        if box := next(reversed(near), picture.focus):
            app.show(selected=box.key)


def _walk(app: Debugger, direction: Direction) -> None:
    """Past the edge of one pane, the selection crosses to the other."""
    panes, area = app.stage.panes, app.main.focus_area
    picture, box = panes[area].picture, _selected_here(app)
    if picture is None or box is None:
        _select_first(app)
    elif neighbour := picture.neighbour(box, direction):
        app.show(selected=neighbour.key)
    elif len(panes) == 2 and direction == ("right" if area is Area.BEFORE else "left"):
        next_area(app, _UNITS[direction].x)


def widen(app: Debugger, by: int) -> None:
    app.show(radius=max(min(app.stage.radius + by, _WIDEST_RADIUS), 0))
    app.say(f"Neighbours up to {app.view.radius} away.")


def zoom(app: Debugger, by: int) -> None:
    level = app.stage.pictures[0].detail + by
    if not min(Detail) <= level <= max(Detail):
        raise GraphdbgError(f"This is as {'near' if by > 0 else 'far'} as it goes. Press 0 to fit.")
    app.show(detail=Detail(level))


def toggle_whole(app: Debugger) -> None:
    view = app.view
    if view.whole:
        tab = Tab.WHY_NOT if view.at_miss else Tab.TENSORS
        go(app, view.step, whole=False, focus=Area.STEPS, at_miss=view.at_miss, tab=tab)
        return
    node = app.node if app.stage.selected or view.at_miss else None
    if node:
        app.show(selected=node, folding=app.outline.reveal(view.folding, node))
    app.show(whole=True, focus=Area.AFTER, tab=Tab.NODE)


def refold(app: Debugger, option: str) -> None:
    """Switch one of Folding's options, which only the whole graph shows."""
    view = app.view
    switched: dict[str, Any] = {option: not getattr(view.folding, option)}
    folding = replace(view.folding, **switched)
    if folding.flat and len(app.debuggee.trace.first) > _MOST_UNFOLDED:
        raise GraphdbgError(
            f"A model of over {_MOST_UNFOLDED:,} nodes is not unfolded at once. "
            "Open a group with enter, or search with /."
        )
    app.show(folding=folding, whole=True, focus=Area.AFTER)


def enter(app: Debugger) -> None:
    """Open what is under the cursor: a run of steps, a group of nodes, or a node's body."""
    if app.main.focus_area in app.stage.panes and not app.stage.selected:
        _select_first(app)
    box = app.stage.selected
    if app.main.focus_area is Area.STEPS:
        fold_run(app, app.view.step)
    elif box is None:
        raise GraphdbgError("Select something first: click it, or use the arrow keys.")
    elif isinstance(box.key, Group):
        _open_group(app, box.key, box)
    elif isinstance(box.key, Summary):
        app.show(whole=True, focus=Area.AFTER, selected=next(iter(box.nodes), None))
    elif node := app.node:
        _enter_node(app, node)


def _open_group(app: Debugger, group: Group, box: Box) -> None:
    """The selection goes to a marked node inside, so that Enter again and again leads to it."""
    overlay, marks = app.stage.overlay, list(Mark)

    def interest(node: Node) -> tuple[bool, int, tuple[int, int]]:
        mark = overlay.marks.get(node)
        return (
            node is not overlay.selected,
            marks.index(mark) if mark else len(marks),
            file_order(node),
        )

    app.show(folding=app.view.folding.opened(group), selected=min(box.nodes, key=interest))


def _enter_node(app: Debugger, node: Node) -> None:
    view = app.view
    inner = bodies(
        view.bodies[-1].graph if view.bodies else app.debuggee.graph_with(node, view.step), node
    )

    def descend(name: str) -> None:
        body = Body(node, name, inner[name], Outline(inner[name]), view.folding, view.whole)
        app.show(
            bodies=(*view.bodies, body),
            folding=Folding(),
            selected=None,
            whole=True,
            focus=Area.AFTER,
        )

    if len(inner) > 1:
        choices = [Choice(name, partial(descend, name)) for name in inner]
        app.pick(f"Enter {node.op.type}", among(choices), "Which body")
    elif inner:
        descend(*inner)
    else:
        app.show(tab=Tab.NODE)


def leave(app: Debugger) -> None:
    """Fold the group around the selection. If there is none, leave the body."""
    view, box = app.view, app.stage.selected
    if app.main.focus_area is Area.STEPS:
        fold_run(app, app.view.step, unfold=False)
        return
    folding, group = app.outline.close_around(view.folding, box.key) if box else (None, None)
    if group and (view.whole or view.step == 0):
        app.show(folding=folding, selected=group)
    elif view.bodies:
        _leave_body(app)
    else:
        raise GraphdbgError("No group is open around the selection.")


def _leave_body(app: Debugger) -> None:
    *outer, body = app.view.bodies
    app.show(bodies=tuple(outer), folding=body.outer, selected=body.node, whole=body.from_whole)


def back(app: Debugger) -> None:
    """Undo the innermost thing that is switched on."""
    view = app.view
    if app.problem:
        app.problem = None
        app.redraw()
    elif view.playing or view.tall_panel:
        app.show(playing=False, tall_panel=False)
    elif view.bodies:
        _leave_body(app)
    elif view.found or view.axis or view.tinted:
        app.show(found=frozenset(), axis=None, tinted=False)
    elif view.whole:
        toggle_whole(app)
    else:
        go(app, view.step, since=None, selected=None, focus=Area.STEPS)
