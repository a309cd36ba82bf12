"""What a lesson can ask a learner to do, and how it tells whether that is done."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from graphdbg.errors import unknown_name
from graphdbg.text import counted

if TYPE_CHECKING:
    from graphdbg.evaluate import Report
    from graphdbg.trace import Trace
    from graphdbg.trace.breakpoints import Breakpoint


@dataclass(frozen=True)
class Situation:
    """Where the learner is. `selected` has the selection's operator, if any, and its name."""

    trace: Trace
    report: Report | None = None
    step: int = 0
    since: int | None = None
    tab: str = ""
    whole: bool = False
    selected: tuple[str, ...] = ()
    inside: str | None = None
    miss: str | None = None
    breakpoints: Collection[Breakpoint] = ()
    skipped: Collection[str] = ()


def steps_named(name: int | str, trace: Trace, report: Report | None) -> list[int]:
    """The step of that number, the "last" or the "first bad" one, or all those of a rule."""
    if isinstance(name, int):
        return [trace.resolve(name)]
    places = {"last": [len(trace)]}
    if report and report.first_bad:
        places["first bad"] = [report.first_bad]
    for step in trace.steps:
        places.setdefault(step.rule, []).append(step.index)
    if name not in places:
        raise unknown_name("step", name, places)
    return places[name]


def is_called(pattern: str, names: Collection[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in names)


def _step(wanted: int | str, now: Situation) -> str | None:
    if now.step in steps_named(wanted, now.trace, now.report):
        return None
    rule = now.trace.step(now.step).rule if now.step else "the graph as loaded"
    return f"This is step {now.step}, {rule}."


def _since(wanted: int, now: Situation) -> str | None:
    if now.since == wanted:
        return None
    return "" if now.since is None else f"Before shows step {now.since}."


def _tab(wanted: str, now: Situation) -> str | None:
    return None if now.tab == wanted else f"This is the {now.tab} tab."


def _whole(wanted: bool, now: Situation) -> str | None:
    return None if now.whole == wanted else ""


def _select(wanted: str, now: Situation) -> str | None:
    if is_called(wanted, now.selected):
        return None
    return f"{now.selected[0]} is selected." if now.selected else ""


def _inside(wanted: str, now: Situation) -> str | None:
    if now.inside == wanted:
        return None
    return f"This is the inside of {now.inside}." if now.inside else ""


def _miss(wanted: str, now: Situation) -> str | None:
    if now.miss == wanted:
        return None
    return f"This is a miss of {now.miss}." if now.miss else ""


def _breakpoint(wanted: Breakpoint, now: Situation) -> str | None:
    if wanted in now.breakpoints:
        return None
    points = ", ".join(map(str, now.breakpoints))
    return f"You break on {points}." if points else ""


def _off(wanted: str, now: Situation) -> str | None:
    if wanted in now.skipped:
        return None
    return f"You switched off {', '.join(now.skipped)}." if now.skipped else ""


def _fires(wanted: Mapping[str, int], now: Situation) -> str | None:
    fired = now.trace.rule_counts()
    for rule, times in wanted.items():
        if fired.get(rule, 0) != times:
            return f"{rule} fires {counted(fired.get(rule, 0), 'time')}, not {times}."
    return None


def _sound(wanted: bool, now: Situation) -> str | None:
    """What was not checked is neither sound nor unsound."""
    report = now.report
    if report and report.first_bad:
        verdict = report.result(report.first_bad).verdict
        return f"The verdict on step {report.first_bad} is: {verdict}." if wanted else None
    if report and report.outputs.verdict.is_bad:
        return "The final outputs differ." if wanted else None
    if report is None or report.exit_code:
        return "Not every step could be checked."
    return None if wanted else "Every step is good."


_CHECKS: dict[str, Callable[[Any, Situation], str | None]] = {
    "step": _step,
    "since": _since,
    "tab": _tab,
    "whole": _whole,
    "select": _select,
    "inside": _inside,
    "miss": _miss,
    "breakpoint": _breakpoint,
    "off": _off,
    "fires": _fires,
    "sound": _sound,
}


def objections(goal: Mapping[str, Any], now: Situation) -> list[str]:
    """For each part of `goal` that is not met, what is there instead: "" if nothing is."""
    found = (_CHECKS[name](wanted, now) for name, wanted in goal.items())
    return [objection for objection in found if objection is not None]
