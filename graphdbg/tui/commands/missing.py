"""The fusions that did not happen."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from graphdbg.errors import GraphdbgError
from graphdbg.tui.commands.stepping import go
from graphdbg.tui.moves import clamped, cycled
from graphdbg.tui.picker import Choice, among
from graphdbg.tui.state import Area, Tab

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger
    from graphdbg.why import Explanation, Miss


def show(app: Debugger, miss: Miss, focus: Area = Area.MISSES) -> None:
    step = 0 if app.debuggee.respelling else len(app.debuggee.trace)
    changes = {"whole": False, "since": None, "selected": None, "tab": Tab.WHY_NOT}
    go(app, step, miss=miss, at_miss=True, focus=focus, **changes)


def look_for(app: Debugger) -> None:
    """Start the search for misses. If the user is waiting for them by then, show the first."""
    debuggee = app.debuggee

    def done(explanation: Explanation) -> None:
        debuggee.explanation = explanation
        if app.view.tab is Tab.WHY_NOT and app.view.miss is None:
            app.obey(partial(next_miss, app))
        app.redraw()

    app.jobs.start("why", lambda progress: debuggee.session.why(progress=progress), done)


def next_miss(app: Debugger) -> None:
    """Back to the miss that was last in view, or from there on to the next."""
    view, groups = app.view, app.debuggee.miss_groups
    if view.miss and not view.at_miss:
        show(app, view.miss)
    elif groups:
        here = app.debuggee.group_of(view.miss)
        show(app, groups[0 if here is None else (here + 1) % len(groups)].first)
    else:
        is_coming = any(job in app.jobs for job in ("record", "check", "why"))
        if app.debuggee.explanation is None and app.has_started and not is_coming:
            look_for(app)
        app.show(tab=Tab.WHY_NOT, miss=None, at_miss=False)
        app.redraw()


def move(app: Debugger, columns: int, rows: int) -> None:
    """Up and down go through the list; left and right, through the sites of one line of it."""
    view, groups = app.view, app.debuggee.miss_groups
    here = app.debuggee.group_of(view.miss)
    if here is None or not view.at_miss:
        show(app, groups[here or 0].first)
    elif rows:
        show(app, groups[clamped(here + rows, len(groups))].first)
    else:
        assert view.miss is not None
        show(app, cycled(groups[here].misses, view.miss, columns))


def breaking_step(app: Debugger) -> None:
    miss = app.view.miss
    if miss is None:
        raise GraphdbgError("Choose a miss first: press w.")
    if miss.broken_by is None:
        raise GraphdbgError("No step broke this pattern: it was never whole.")
    go(app, miss.broken_by, whole=False, since=None, focus=Area.STEPS)
    app.say(f"Before this step, {miss.rule} would have fired. Press w to go back.")


def ask_here(app: Debugger) -> None:
    """Why a rule of the user's choice does not fire at the node, however far off it is."""
    node, session = app.node, app.debuggee.session
    if node is None or app.view.bodies:
        raise GraphdbgError("Select a node of the model first.")
    if session.source.tool:
        raise GraphdbgError(f"Only experiments tell why {session.source.tool} misses: press w.")
    if "record" in app.jobs:
        raise GraphdbgError("The steps are not all there yet.")

    def answered(explanation: Explanation) -> None:
        if explanation.misses:
            show(app, explanation.misses[0], Area.AFTER)
        else:
            app.say(" ".join(explanation.notes) or "No rule comes near to firing here.")

    def ask(rule: str | None) -> None:
        from graphdbg.why import explain

        app.jobs.start(
            "why here",
            lambda progress: explain(
                session.trace, session.rule_sets, rule=rule, node=node, progress=progress
            ),
            answered,
        )

    choices = [Choice("the nearest rule", partial(ask, None))]
    choices += [
        Choice(name, partial(ask, name), (info.formula, "dim"))
        for name, info in app.debuggee.own_rules.items()
        if not info.cleanup
    ]
    app.pick(f"Why not, at {node.op.type} {node.name}", among(choices), "Which rule")
