"""Moving through the trace."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from graphdbg.errors import GraphdbgError
from graphdbg.text import counted, node_change, tally
from graphdbg.trace import Step
from graphdbg.trace.breakpoints import find_step
from graphdbg.trace.passes import Pass, passes
from graphdbg.tui.moves import cycled
from graphdbg.tui.picker import MOST_CHOICES, Choice, Choices, among, has_words
from graphdbg.tui.state import Tab
from graphdbg.tui.text import Part, joined, line, padded
from graphdbg.tui.verdicts import badge, worst_sign

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger


def go(app: Debugger, index: int, **changes: object) -> None:
    """Show a step, from wherever the user is: a body or a miss is left behind."""
    view = app.view
    leaving: dict[str, object] = {"at_miss": False, "playing": False}
    if view.at_miss and view.tab is Tab.WHY_NOT:
        leaving["tab"] = Tab.TENSORS
    if view.bodies:
        outermost = view.bodies[0]
        leaving |= {"bodies": (), "folding": outermost.outer, "selected": outermost.node}
    app.show(**leaving | {"step": app.debuggee.trace.resolve(index)} | changes)


def step(app: Debugger, direction: int) -> None:
    target, trace = app.view.step + direction, app.debuggee.trace
    if target < 0:
        raise GraphdbgError("This is the graph as loaded.")
    if target > len(trace):
        stop = f" ({trace.stop})" if trace.stop else ""
        waiting = "record" in app.jobs
        raise GraphdbgError("More steps are on their way." if waiting else f"No more steps{stop}.")
    go(app, target)


def first(app: Debugger) -> None:
    go(app, 0)


def last(app: Debugger) -> None:
    go(app, len(app.debuggee.trace))


def seek(app: Debugger, direction: int, wanted: Callable[[Step], bool], what: str) -> None:
    index = find_step(app.debuggee.trace, app.view.step, direction, wanted)
    if index is None:
        raise GraphdbgError(f"There is no {'later' if direction > 0 else 'earlier'} {what}.")
    go(app, index)


def fusion(app: Debugger, direction: int) -> None:
    seek(app, direction, lambda step: app.debuggee.is_fusion(step.index), "fusion")


def same_rule(app: Debugger, direction: int) -> None:
    rule = app.debuggee.trace.step(app.view.step).rule
    seek(app, direction, lambda step: step.rule == rule, f"step of {rule}")


def first_bad(app: Debugger) -> None:
    """From a bad step it goes on to the next, and so round."""
    debuggee, here = app.debuggee, app.view.step
    bad = sorted(debuggee.bad)
    if not bad:
        report = debuggee.report
        if report and report.outputs.verdict.is_bad:
            go(app, len(debuggee.trace), since=0)
            raise GraphdbgError("No single step is bad, but the final outputs differ.")
        raise GraphdbgError("No bad step was found." if report else "No bad step is known so far.")
    go(app, cycled(bad, here, 1) if here in bad else bad[0], since=None)


def toggle_playing(app: Debugger) -> None:
    if app.view.playing:
        app.show(playing=False)
    else:
        play_on(app)


def play_on(app: Debugger) -> None:
    """One more step. Playing stops at a breakpoint, a bad step and the end."""
    debuggee, index = app.debuggee, app.view.step + 1
    if index > len(debuggee.trace):
        app.show(playing=False)
        raise GraphdbgError("This is the last step.")
    stops = index in debuggee.bad or debuggee.breakpoint_at(index, app.view.breakpoints)
    go(app, index, playing=not stops and index < len(debuggee.trace))


def step_choice(app: Debugger, index: int, act: Callable[[int], object]) -> Choice:
    debuggee = app.debuggee
    number = f"{index:>{len(str(len(debuggee.trace)))}}", "dim"
    if index == 0:
        return Choice(joined([number, "the graph as loaded"]), partial(act, 0))
    step = debuggee.trace.step(index)
    text = joined([number, step.rule, (step.title, "dim")])
    return Choice(text, partial(act, index), badge(debuggee.results.get(index)))


def _steps(app: Debugger, act: Callable[[int], object]) -> Choices:
    """A number names its step; words find steps by rule or title."""
    trace = app.debuggee.trace

    def choices(query: str) -> list[Choice]:
        words = query.lower().split()
        if len(words) == 1 and words[0].isdecimal():
            indices = [index for index in range(len(trace) + 1) if str(index).startswith(words[0])]
        else:
            indices = [0] * (not words)
            indices += [s.index for s in trace.steps if has_words(f"{s.rule} {s.title}", query)]
        return [step_choice(app, index, act) for index in indices[:MOST_CHOICES]]

    return choices


def ask_step(app: Debugger) -> None:
    app.pick("Go to step", _steps(app, partial(go, app)), "A number, or a rule's name")


def compare(app: Debugger) -> None:
    if app.view.since is not None:
        app.show(since=None)
        return

    def pin(index: int) -> None:
        app.show(since=index, at_miss=False)
        app.say(f"Steps are now compared with step {index}. Press = again to stop.")

    app.pick(f"Compare step {app.view.step} with", _steps(app, pin), "A number, or a rule's name")


def overview(app: Debugger) -> None:
    debuggee = app.debuggee
    trace, entries = debuggee.trace, passes(debuggee.trace)
    if not entries:
        raise GraphdbgError("There are no steps.")
    width = min(max(len(entry.rule) for entry in entries), 26)

    def choice(entry: Pass) -> Choice:
        text: list[Part] = [
            line(worst_sign(map(debuggee.verdict, entry.steps)), " ", padded(entry.rule, width)),
            f"{counted(len(entry.steps), 'step'):>11}",
            f"{entry.growth:>+6,} node{' ' if abs(entry.growth) == 1 else 's'}".replace("-", "−"),
            (f"+ {tally(entry.came)}" if entry.came else "", "added"),
            (f"− {tally(entry.went)}" if entry.went else "", "removed"),
        ]
        return Choice(joined(text), partial(go, app, entry.steps[0]))

    sizes = node_change(trace.node_count(0), trace.node_count())
    title = f"Overview: {counted(len(trace), 'step')}, {sizes}"
    app.pick(title, among([choice(entry) for entry in entries]), "A rule or an operator")
