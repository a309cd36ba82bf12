"""The lines at the top and the bottom of the screen, and the note beside the graph as loaded."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.text import Text

from graphdbg.text import counted
from graphdbg.tui.state import Area
from graphdbg.tui.text import joined, key_hint, line, spread
from graphdbg.tui.verdicts import badge

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger

_BAR_CELLS = 8
_LONGEST_ACTIVITY = 24
_SHORTEST_NAME = 6


def header(app: Debugger, width: int) -> Text:
    """Where the user is. The formula gives way first, then the model's name, then the rule's."""
    view, debuggee = app.view, app.debuggee
    trace = debuggee.trace
    growing = "+" * ("record" in app.jobs)
    place = line("  step ", (f"{view.step}", "strong"), f" of {len(trace)}{growing}")
    subject, verdict, formula = Text(), Text(), ""
    if view.at_miss and view.miss:
        subject = line(("  ? missed ", "missed"), (view.miss.rule, "key"))
        formula = f"  {view.miss.formula}"
    elif view.step:
        rule = trace.rules[trace.step(view.step).rule]
        subject, formula = line("  ", (rule.name, "key")), f"  {rule.formula}"
        verdict = line("  ", badge(debuggee.results.get(view.step)))
    sizes = " → ".join(f"{trace.node_count(index):,}" for index in dict.fromkeys((0, view.step)))
    noun = "node" if trace.node_count(view.step) == 1 else "nodes"
    end = line("  ", joined([_modes(app), sizes]), (f" {noun} ", "dim"))
    name = line(" ", (trace.name, "strong"))
    room = width - place.cell_len - verdict.cell_len - end.cell_len
    if name.cell_len + subject.cell_len + len(formula) > room:
        formula = ""
    name.truncate(max(room - subject.cell_len, _SHORTEST_NAME), overflow="ellipsis")
    subject.truncate(max(room - name.cell_len, _SHORTEST_NAME), overflow="ellipsis")
    return spread(line(name, place, subject, verdict, (formula, "dim")), end, width)


def _modes(app: Debugger) -> Text:
    view = app.view
    modes = {"▶ playing": view.playing, "tinted": view.tinted, "axis": view.axis is not None}
    return joined((name, "changed") for name, on in modes.items() if on)


def footer(app: Debugger, width: int, keys: list[tuple[str, str]] | None = None) -> Text:
    """The keys that matter most here, as many as fit, and how the work in the background goes."""
    end = line(" ", _progress(app), " ")
    always = [key_hint("?", "help"), key_hint("q", "quit")]
    keys = keys or [("escape", "hide the error")] * bool(app.problem) + _hints(app)
    hints = [key_hint(*hint) for hint in keys]
    while hints and joined([*hints, *always]).cell_len + end.cell_len + 1 > width:
        hints.pop()
    return spread(line(" ", joined([*hints, *always])), end, width)


def _hints(app: Debugger) -> list[tuple[str, str]]:
    view = app.view
    if view.whole:
        opening = [("enter", "open"), ("/", "search"), ("g", "steps"), ("backspace", "close")]
        return [
            *opening,
            ("h", "history"),
            ("n", "next"),
            ("p", "back"),
            ("+", "zoom in"),
            ("-", "out"),
        ]
    cramped = app.main.lists.display and app.stage.pictures[0].width > app.main.window.width
    wanted = {
        ("n", "next"): not view.at_miss,
        ("p", "back"): not view.at_miss,
        ("w", "next miss"): view.at_miss,
        ("escape", "steps"): view.at_miss,
        ("b", "first bad"): bool(app.debuggee.bad),
        ("i", "inspect"): app.debuggee.report is not None,
        ("g", "graph"): True,
        ("w", "why not"): bool(app.debuggee.miss_groups) and not view.at_miss,
        ("/", "search"): True,
        ("s", "more room"): cramped,
        ("tab", "select" if view.focus is Area.STEPS else "next pane"): True,
        ("f", "next fusion"): True,
        (">", "wider"): True,
        ("o", "overview"): True,
        ("ctrl+p", "commands"): True,
    }
    return [hint for hint, fits in wanted.items() if fits]


def _progress(app: Debugger) -> Text:
    if activity := app.jobs.activity:
        what, done, total = activity
        doing = line((what, "changed"))
        doing.truncate(_LONGEST_ACTIVITY, overflow="ellipsis")
        if not total:
            return joined([doing, (f"{done:,}" if done else "", "changed")], " ")
        filled = min(_BAR_CELLS * done // total, _BAR_CELLS)
        rest = "─" * (_BAR_CELLS - filled)
        return line(doing, " ", ("━" * filled, "changed"), (rest, "dim"))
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
    if debuggee.is_cut_short:
        return line(("✗ cut short", "wrong"))
    if report.exit_code:
        return line(("? not all checked", "warning"))
    return line(("✓ all good", "good"))


def opening_note(app: Debugger) -> list[Text]:
    """What the After pane says at step 0."""
    steps = len(app.debuggee.trace)
    if steps:
        lines = [line(counted(steps, "step")), Text(), key_hint("n", "first step")]
        lines += [key_hint("f", "first fusion")]
    else:
        working = "record" in app.jobs or not app.has_started
        lines = [line("Working…" if working else "No steps"), Text()]
    return [*lines, key_hint("g", "whole graph")]
