"""The work behind the screen, in its order: record the steps, check them, look for misses."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from graphdbg.errors import GraphdbgError, describe_error
from graphdbg.evaluate import Report
from graphdbg.progress import Progress
from graphdbg.text import counted
from graphdbg.trace.breakpoints import find_step
from graphdbg.tui.commands import missing
from graphdbg.tui.debuggee import Debuggee
from graphdbg.tui.place import same_place
from graphdbg.tui.state import Area, Tab

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger


def start(app: Debugger) -> None:
    """Record the trace, unless that is done. What was recorded before an error is checked too."""

    def failed(error: Exception) -> None:
        note_failure(app, error)
        check(app)

    if app.debuggee.trace.stop is None:
        app.jobs.start("record", app.debuggee.session.record, lambda _: check(app), failed)
    else:
        check(app)


def note_failure(app: Debugger, error: Exception) -> None:
    from graphdbg.axes import BatchifyRefused

    app.debuggee.is_cut_short = True
    if isinstance(error, BatchifyRefused):
        app.debuggee.refusal = error
    app.complain(error)


def check(app: Debugger) -> None:
    debuggee = app.debuggee

    def done(report: Report) -> None:
        debuggee.report = report
        go_on()

    def failed(error: Exception) -> None:
        debuggee.give_up_checking(describe_error(error))
        app.complain(error)
        go_on()

    def go_on() -> None:
        # Between two files nobody tried to fuse, so misses are looked for only on request.
        if debuggee.session.source.is_rewritten or app.view.tab is Tab.WHY_NOT:
            missing.look_for(app)
        catch_up(app)

    work = partial(debuggee.session.check, on_result=debuggee.add_result)
    app.jobs.start("check", work, done, failed)
    catch_up(app)


def catch_up(app: Debugger) -> None:
    """Show what the jobs have found since the screen was last drawn."""
    _land(app)
    app.redraw()


def _land(app: Debugger) -> None:
    """Go to the most telling step that is known so far, unless the user has moved."""
    debuggee = app.debuggee
    trace, recording = debuggee.trace, "record" in app.jobs
    if app.steered:
        return
    if app.wanted_step is not None:
        if app.wanted_step <= len(trace) or not recording:
            app.steered = True
            app.obey(lambda: app.show(step=trace.resolve(app.wanted_step)))
    elif debuggee.bad:
        app.show(step=min(debuggee.bad))
    elif debuggee.refusal:
        app.show(step=len(trace), whole=True, focus=Area.AFTER, tab=Tab.NODE)
        if blocker := debuggee.refusal.node:
            app.show(selected=blocker, folding=app.outline.reveal(app.view.folding, blocker))
    elif fusion := find_step(trace, 0, 1, lambda step: debuggee.is_fusion(step.index)):
        app.show(step=fusion)
    elif not recording:
        app.show(step=min(len(trace), 1))


def reload(app: Debugger, skip: tuple[str, ...]) -> None:
    """Read the files anew and record again. The old trace stays in view until that is done."""
    old = app.debuggee

    def record(progress: Progress) -> tuple[Debuggee, Exception | None]:
        progress("Reloading", 0, None)
        session, error = old.session.reloaded(skip), None
        try:
            session.record(progress)
        except GraphdbgError as caught:
            error = caught
        return Debuggee(session), error

    def done(outcome: tuple[Debuggee, Exception | None]) -> None:
        new, error = outcome
        view = same_place(app.view, old.trace, new.trace)
        app.jobs.abandon_all()
        app.adopt(new, view)
        earlier = "as before" if len(new.trace) == len(old.trace) else f"from {len(old.trace):,}"
        app.say(f"Reloaded: {counted(len(new.trace), 'step')}, {earlier}.")
        if error:
            note_failure(app, error)
        check(app)

    app.steered = True
    app.jobs.start("reload", record, done)
