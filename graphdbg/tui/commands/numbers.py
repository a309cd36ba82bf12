"""Questions to the numbers: where error builds up, where a NaN starts, where an axis goes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from graphdbg.draw import Key
from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import Inspector
from graphdbg.graph import Node, Value
from graphdbg.progress import Progress
from graphdbg.text import counted
from graphdbg.tui.commands.finding import reveal
from graphdbg.tui.commands.stepping import go
from graphdbg.tui.picker import Choice, among
from graphdbg.tui.state import Area, Tab
from graphdbg.tui.tensor_panel import pairs_in_view
from graphdbg.tui.text import line, tail

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger

# The tint runs over this many powers of ten, up to an error of 1.
_DECADES = 8


def toggle_tint(app: Debugger) -> None:
    if app.view.tinted:
        app.show(tinted=False)
        return
    probe = app.debuggee.probe_for(min(app.debuggee.bad, default=0))
    app.show(tinted=True, whole=True, focus=Area.AFTER)
    app.say(f"Tinted by error against the first graph, 1e-{_DECADES} to 1, on probe {probe.name}.")


def heat(app: Debugger) -> Mapping[Key, float]:
    """The tint of each node, once it is known."""
    debuggee = app.debuggee
    if not app.view.tinted or debuggee.report is None:
        return {}
    probe = debuggee.probe_for(min(debuggee.bad, default=0))
    try:
        return app.measurements.ask(_inherited_heat, probe, app.view.step) or {}
    except GraphdbgError as error:
        app.say((str(error), "warning"))
        return {}


def _inherited_heat(inspector: Inspector, step: int, progress: Progress) -> dict[Key, float]:
    levels: dict[Key, float] = {}
    for value, error in inspector.inherited_errors(step, progress).items():
        if error and value.producer:
            level = min(max(1 + math.log10(error) / _DECADES, 0.0), 1.0)
            levels[value.producer] = max(level, levels.get(value.producer, 0.0))
    return levels


def first_nonfinite(app: Debugger) -> None:
    debuggee, step = app.debuggee, app.view.step
    probe = debuggee.probe_for(step)

    def arrive(node: Node | None) -> None:
        if node is None:
            app.say(f"No node of step {step} makes a NaN or an infinity on probe {probe.name}.")
            return
        go(app, step)
        reveal(app, node, tab=Tab.TENSORS)
        app.say(
            f"{node.op.type} {node.name} makes the first NaN or infinity on probe {probe.name}."
        )

    work = partial(app.measurements.answer, Inspector.first_nonfinite, probe, (step,))
    app.jobs.start("first_nonfinite", work, lambda node: app.obey(partial(arrive, node)))


def follow_axis(app: Debugger) -> None:
    if app.view.axis:
        app.show(axis=None)
        return
    values = [] if app.view.bodies else [new or old for old, new in pairs_in_view(app)]
    choices = [
        Choice(
            line(f"axis {axis}  ", (str(size), "axis")),
            partial(_follow, app, value, axis),
            line((f"{tail(value.name, 24)}  ", "dim"), (str(value.fact), "shape")),
        )
        for value in filter(None, values)
        for axis, size in enumerate(value.fact.shape or ())
    ]
    if not choices:
        raise GraphdbgError("Select a node of the model whose value has axes.")
    app.pick("Follow an axis", among(choices), "Which axis")


def _follow(app: Debugger, value: Value, axis: int) -> None:
    app.show(axis=(value, axis))
    paths = (app.director.axis_path(value, axis, step) for step in app.view.span)
    path = max(paths, key=lambda path: len(path.axes))
    reasons = list(dict.fromkeys(stop.reason for stop in path.stops))
    stops = f" It stops at the nodes marked !: {'; '.join(reasons[:3])}." if reasons else ""
    app.say(f"This axis runs through {counted(len(path.axes), 'value')}.", stops)
