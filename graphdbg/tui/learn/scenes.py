"""Between a lesson's words for what is on the screen, and the debugger's view."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from graphdbg.draw import Key
from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.graph import Node, Value
from graphdbg.learn import Situation, steps_named
from graphdbg.learn.goals import is_called
from graphdbg.tui.commands import missing
from graphdbg.tui.state import Area, Tab, View

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger


def situation(app: Debugger) -> Situation:
    view, debuggee, box = app.view, app.debuggee, app.stage.selected
    return Situation(
        debuggee.trace,
        debuggee.report,
        step=view.step,
        since=view.since,
        tab=view.tab,
        whole=view.whole,
        selected=_names(box.key) if box else (),
        inside=view.bodies[-1].node.op.type if view.bodies else None,
        miss=view.miss.rule if view.miss and view.at_miss else None,
        breakpoints=view.breakpoints,
        skipped=debuggee.session.source.skip,
    )


def _names(key: Key) -> tuple[str, ...]:
    if isinstance(key, Node):
        return key.op.type, key.name
    return (key.name,) if isinstance(key, Value) else ()


def set_scene(app: Debugger, show: Mapping[str, Any]) -> None:
    """Put the view as a page's `show` says. The rest of it is as in a fresh debugger."""
    debuggee = app.debuggee
    step = steps_named(show.get("step", 0), debuggee.trace, debuggee.report)[0]
    whole = show.get("whole", False)
    app.view = View(
        step=step,
        since=debuggee.trace.resolve(show["since"]) if "since" in show else None,
        whole=whole,
        focus=Area.AFTER if whole else Area.STEPS,
        tab=Tab(show.get("tab", Tab.NODE if whole else Tab.TENSORS)),
        breakpoints=(show["breakpoint"],) if "breakpoint" in show else (),
    )
    if "miss" in show:
        misses = {group.first.rule: group.first for group in reversed(debuggee.miss_groups)}
        if show["miss"] not in misses:
            raise unknown_name("miss", show["miss"], misses)
        missing.show(app, misses[show["miss"]])
    if "select" in show:
        _select(app, show["select"])


def _select(app: Debugger, name: str) -> None:
    view, cursor = app.view, app.debuggee.cursor
    for step, area in ((view.step, Area.AFTER), (view.span[0], Area.BEFORE)):
        for node in cursor.seek(step).nodes:
            if is_called(name, _names(node)):
                app.show(selected=node, focus=area, folding=app.outline.reveal(view.folding, node))
                return
    raise GraphdbgError(f"step {view.step} has no node {name!r} to select")
