"""The tensor inspector: one value beside its counterpart, as figures, maps, values and charts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphdbg.errors import GraphdbgError
from graphdbg.tui.tensor_panel import pairs_in_view

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger


def inspect(app: Debugger) -> None:
    """Open on the first value of the Tensors tab or, where that has none, on an output."""
    # The screen's keys are in the form of the app's table, which has this command.
    from graphdbg.tui.inspector.reading import Subject
    from graphdbg.tui.inspector.screen import InspectorScreen

    view, debuggee = app.view, app.debuggee
    if view.bodies:
        raise GraphdbgError("Values inside a body are not kept.")
    probe = debuggee.probe_for(view.span[1])
    outputs = debuggee.cursor.seek(view.span[1]).outputs
    pairs = pairs_in_view(app) or [(None, value) for value in outputs]
    if not pairs:
        raise GraphdbgError("Select a node whose value you want to see.")
    assert debuggee.report is not None
    app.steered = True
    app.show(playing=False)
    app.push_screen(
        InspectorScreen(app, Subject(pairs[0], view.span, probe, debuggee.report.limit))
    )
