"""Setting breakpoints, and running to them."""

from __future__ import annotations

from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from graphdbg.trace.breakpoints import (
    Breakpoint,
    Kind,
    error_breakpoint,
    find_step,
    named_breakpoints,
)
from graphdbg.tui.commands.stepping import go
from graphdbg.tui.picker import MOST_CHOICES, Choice, has_words
from graphdbg.tui.text import line

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger


def edit(app: Debugger) -> None:
    """Lists those that are set, then those that fit the place, then all others."""
    view, trace, node = app.view, app.debuggee.trace, app.node
    near = [Breakpoint(Kind.RULE, trace.step(view.step).rule)] if view.step else []
    near += [Breakpoint(Kind.OP, node.op.type), Breakpoint(Kind.NODE, node.name)] if node else []
    known = list(dict.fromkeys([*view.breakpoints, *near, *named_breakpoints(trace)]))

    def choice(point: Breakpoint) -> Choice:
        is_set = point in view.breakpoints
        text = line(("● " if is_set else "  ", "wrong"), str(point))
        return Choice(text, partial(toggle, app, point), ("remove" * is_set, "dim"))

    def choices(query: str) -> list[Choice]:
        typed = query.strip().lower()
        exact = [point for point in known if typed in (point.subject.lower(), str(point).lower())]
        matching = islice((p for p in known if has_words(str(p), query)), MOST_CHOICES)
        points = [*filter(None, [error_breakpoint(query)]), *exact, *matching]
        return [choice(point) for point in dict.fromkeys(points)]

    app.pick("Breakpoints", choices, "A rule, an operator, a node, or an error size such as 1e-6")


def toggle(app: Debugger, point: Breakpoint) -> None:
    points = app.view.breakpoints
    if point in points:
        app.show(breakpoints=tuple(other for other in points if other != point))
        app.say(f"Removed the breakpoint on {point}.")
    else:
        app.show(breakpoints=(*points, point))
        app.say(f"Breakpoint on {point}. Press c to continue to it, C to go backwards.")


def proceed(app: Debugger, direction: int) -> None:
    debuggee, points = app.debuggee, app.view.breakpoints
    index = find_step(
        debuggee.trace,
        app.view.step,
        direction,
        lambda step: debuggee.breakpoint_at(step.index, points) is not None,
    )
    if index is not None:
        go(app, index)
        app.say(("● ", "wrong"), f"Stopped at {debuggee.breakpoint_at(index, points)}.")
        return
    go(app, len(debuggee.trace) if direction > 0 else 0)
    if not points:
        app.say("No breakpoint is set: press B for one.")
    else:
        busy = "record" in app.jobs or "check" in app.jobs
        app.say("No breakpoint was hit", ", but the work is not done yet." if busy else ".")
