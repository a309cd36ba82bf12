"""The lines at the top and the bottom of the screen, and the note beside the graph as loaded."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.text import Text

from graphdbg.text import counted
from graphdbg.tui.state import Area
from graphdbg.tui.text import Part, joined, key_hint, line, spread, tail
from graphdbg.tui.verdicts import badge

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger

_BAR_CELLS = 10


def header(app: Debugger, width: int) -> Text:
    """Where the user is. On a narrow screen the model's name gives way first."""
    view, debuggee = app.view, app.debuggee
    trace = debuggee.trace
    growing = "+" * ("record" in app.jobs)
    parts: list[Part] = [line("step ", (f"{view.step}", "strong"), f" of {len(trace)}{growing}")]
    if view.step:
        parts += [(trace.step(view.step).rule, "key"), badge(debuggee.results.get(view.step))]
    place = joined(parts)
    sizes = " → ".join(f"{trace.node_count(index):,}" for index in dict.fromkeys((0, view.step)))
    end = joined([_modes(app), line(sizes, (" nodes ", "dim"))])
    name = tail(trace.name, max(width - place.cell_len - end.cell_len - 5, 8))
    return spread(line(" ", (name, "strong"), "  ", place), end, width)


def _modes(app: Debugger) -> Text:
    view = app.view
    modes = {"▶ playing": view.playing, "tinted": view.tinted, "axis": view.axis is not None}
    return joined((name, "changed") for name, on in modes.items() if on)


def footer(app: Debugger, width: int) -> Text:
    """The keys that matter most here, as many as fit, and how the work in the background goes."""
    end = line(" ", _progress(app), " ")
    always = [key_hint("?", "help"), key_hint("q", "quit")]
    hints = [key_hint(*hint) for hint in _hints(app)]
    while hints and joined([*hints, *always]).cell_len + end.cell_len + 1 > width:
        hints.pop()
    return spread(line(" ", joined([*hints, *always])), end, width)


def _hints(app: Debugger) -> list[tuple[str, str]]:
    view = app.view
    stepping = [("n", "next"), ("p", "back")]
    if view.whole:
        walking = [("↑↓", "walk"), ("enter", "open"), ("backspace", "close"), ("/", "search")]
        return [*walking, ("g", "steps"), *stepping, ("+ -", "zoom"), ("h", "history")]
    return [
        *stepping,
        *[("b", "first bad")] * bool(app.debuggee.bad),
        ("g", "whole graph"),
        ("/", "search"),
        ("w", "why not"),
        ("tab", "select" if view.focus is Area.STEPS else "next pane"),
        ("f", "next fusion"),
        ("< >", "neighbours"),
        ("o", "overview"),
        ("ctrl+p", "commands"),
    ]


def _progress(app: Debugger) -> Text:
    if activity := app.jobs.activity:
        what, done, total = activity
        if not total:
            return line((f"{tail(what, 28)} {done:,}" if done else tail(what, 28), "changed"))
        filled = min(_BAR_CELLS * done // total, _BAR_CELLS)
        rest = "─" * (_BAR_CELLS - filled)
        return line((f"{tail(what, 20)} ", "changed"), ("━" * filled, "changed"), (rest, "dim"))
    return _outcome(app)


def _outcome(app: Debugger) -> Text:
    """What `graphdbg check` would say, in a few words."""
    debuggee = app.debuggee
    report = debuggee.report
    if report is None:
        return line(("not checked" * (not app.jobs), "warning"))
    if debuggee.bad:
        return line((f"✗ {counted(len(debuggee.bad), 'bad step')}", "wrong"))
    if report.outputs.verdict.is_bad:
        return line(("✗ outputs differ", "wrong"))
    if report.exit_code:
        return line(("? not all checked", "warning"))
    return line(("✓ all good", "good"))


def opening_note(app: Debugger) -> Text:
    """What the After pane says at step 0."""
    steps = len(app.debuggee.trace)
    if steps:
        lines = [line(counted(steps, "step")), Text(), key_hint("n", "first step")]
        lines += [key_hint("f", "first fusion")]
    else:
        lines = [line("Working…" if "record" in app.jobs else "No step changes this graph.")]
        lines += [Text()]
    return Text("\n").join([*lines, key_hint("g", "whole graph")])
