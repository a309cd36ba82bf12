"""What `check` prints for a reader: what ran, the verdicts by rule, and the finding."""

from __future__ import annotations

import math
import sys
from collections.abc import Collection, Iterable, Iterator
from typing import TypeAlias

from graphdbg.evaluate import Report, StepResult, Verdict
from graphdbg.evaluate.data import describe
from graphdbg.evaluate.probes import GIVEN
from graphdbg.evaluate.report import count_verdicts
from graphdbg.graph import Node
from graphdbg.text import counted, node_change, printable

# Pieces of text, each with a Rich style. The colours are the terminal's own.
Line: TypeAlias = list[tuple[str, str]]

_COLORS = {
    Verdict.SAME: "green",
    Verdict.CLOSE: "green",
    Verdict.UNCHECKED: "yellow",
    Verdict.DIFFERS: "red",
    Verdict.INVALID: "red",
}
_MOST_RULES, _MOST_NAMES, _WIDEST_RULE = 24, 4, 44


def print_summary(report: Report, advice: str | None = None) -> None:
    paragraphs = [_opening(report), _table(report), _finding(report, advice), _closing(report)]
    blocks = filter(None, map(list, paragraphs))
    lines = [line for block in blocks for line in ([], *block)][1:]
    if sys.stdout.isatty():
        _print_styled(lines)
    else:
        print("\n".join(printable("".join(text for text, _ in line)) for line in lines))


def _print_styled(lines: list[Line]) -> None:
    """Only a terminal needs Rich. The first piece of an indented line is its label."""
    from rich.text import Text

    from graphdbg.draw.prose import Labelled, print_prose

    def styled(line: Line) -> Text:
        pieces = [(printable(text), style) for text, style in line]
        labels = int(len(line) > 1 and line[0][0].startswith(" "))
        return Labelled(Text.assemble(*pieces[:labels]), Text.assemble(*pieces[labels:]))

    print_prose(map(styled, lines))


def _marked(verdict: Verdict, text: str) -> Line:
    return [(f"{verdict.glyph} {text}", f"bold {_COLORS[verdict]}")]


def _detail(label: str, text: str) -> Line:
    return [(f"  {label:<9}", "dim"), (text, "")]


def _opening(report: Report) -> Iterator[Line]:
    trace = report.trace
    nodes = node_change(trace.node_count(0), trace.node_count())
    yield [(trace.name, "bold"), (f": {counted(len(trace), 'step')}, {nodes}", "")]
    names = ["your inputs" if probe.name == GIVEN else probe.name for probe in report.probes]
    dropped = f" (the model cannot run {', '.join(report.dropped)})" if report.dropped else ""
    yield [(f"Probes: {', '.join(names)}{dropped}", "dim")]
    yield from ([(note, "dim")] for note in (*trace.notes, *report.notes))


def _table(report: Report) -> Iterator[Line]:
    by_rule: dict[str, list[StepResult]] = {}
    for step, result in zip(report.trace.steps, report.results, strict=False):
        by_rule.setdefault(step.rule, []).append(result)
    worst = {rule: list(count_verdicts(results))[-1] for rule, results in by_rule.items()}
    # Where there are too many rules, the good ones go first.
    shown = set(sorted(by_rule, key=lambda rule: worst[rule].is_good)[:_MOST_RULES])
    width = min(max(map(len, shown), default=0), _WIDEST_RULE)
    for rule in filter(shown.__contains__, by_rule):
        results = by_rule[rule]
        name = rule if len(rule) <= width else f"{rule[: width - 1]}…"
        errors = list(filter(None, map(_telling_error, results)))
        yield [
            (f"  {worst[rule].glyph} ", _COLORS[worst[rule]]),
            (f"{name:<{width}} {len(results):>6,}  {_counts(results)}", ""),
            (f", error up to {_number(max(errors))}" if errors else "", "dim"),
        ]
    if hidden := len(by_rule) - len(shown):
        yield [(f"    and {counted(hidden, 'more rule')}; --json lists them all", "dim")]


def _telling_error(result: StepResult) -> float:
    """0 where there is none to tell: if integers differ or a NaN is new, it is just infinite."""
    return result.error if result.error and math.isfinite(result.error) else 0.0


def _counts(results: Iterable[StepResult]) -> str:
    counts = count_verdicts(results)
    return next(iter(counts)) if len(counts) == 1 else _tally(counts)


def _tally(counts: dict[Verdict, int]) -> str:
    return ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())


def _number(error: float) -> str:
    return f"{error:.2g}" if error >= 0.01 else f"{error:.1e}" if math.isfinite(error) else "inf"


def _finding(report: Report, advice: str | None) -> Iterator[Line]:
    if report.first_bad is None:
        return
    step, result = report.trace.step(report.first_bad), report.result(report.first_bad)
    what = "is invalid" if result.verdict is Verdict.INVALID else "changes the results"
    yield _marked(result.verdict, f"First bad step: {step.index} ({step.rule}) {what}")
    details = {
        "does": step.title if step.title != step.rule else "",
        "removes": _names(step.change.removed),
        "adds": _names(step.change.added),
        **_evidence(report, result),
        "rule": report.trace.rules[step.rule].location,
        "avoid": advice,
    }
    yield from (_detail(label, text) for label, text in details.items() if text)


def _names(nodes: Collection[Node]) -> str:
    names = [f"{node.op.type} {node.name}" for node in list(nodes)[-_MOST_NAMES:]]
    others = len(nodes) - len(names)
    return ", ".join(names) + (f" and {others:,} more" if others else "")


def _evidence(report: Report, result: StepResult) -> dict[str, str | None]:
    evidence = {"finding": result.reason}
    if error := _telling_error(result):
        evidence["error"] = f"{_number(error)}, and the limit is {report.limit:g}"
    for probe in report.probes:
        if probe.name == result.probe:
            inputs = [f"{name} {describe(data)}" for name, data in probe.feeds.items()]
            more = ", …" * (len(inputs) > _MOST_NAMES)
            evidence["probe"] = f"{probe.name} ({', '.join(inputs[:_MOST_NAMES])}{more})"
    if result.exposed_by:
        generated = ", ".join(name for name in result.exposed_by if name != GIVEN)
        if GIVEN in result.exposed_by:
            exposed = "by your inputs" + (f", and by {generated}" if generated else " only")
        else:
            exposed = f"by {generated}" + "; not by your inputs" * report.has_given_inputs
        evidence["exposed"] = exposed
    return evidence


def _closing(report: Report) -> Iterator[Line]:
    outputs, counts = report.outputs, report.counts
    if report.failure:
        inputs = "your inputs" if report.has_given_inputs else "any generated input"
        stop = f"fails on {inputs}" if report.failure.is_fault else "cannot be run to its end here"
        yield _marked(Verdict.UNCHECKED, f"The model as loaded {stop}")
        yield _detail("cause", str(report.failure))
    if unchecked := [result for result in report.results if result.verdict is Verdict.UNCHECKED]:
        first = unchecked[0]
        count = f"{len(unchecked):,} of {counted(len(report.results), 'step')}"
        yield _marked(Verdict.UNCHECKED, f"{count} could not be checked, from step {first.index}")
        if first.failure is None or first.failure is not report.failure:
            yield _detail("cause", first.reason or "")
    if report.first_bad is not None:
        later = sum(count for verdict, count in counts.items() if verdict.is_bad) - 1
        others = (
            f"{counted(later, 'later step is', 'later steps are')} bad too"
            if later
            else "No other step is bad"
        )
        yield [(f"{others}. {_about_outputs(outputs)}.", "")]
        hint = (
            f"`show --step {report.first_bad}` draws the step, and `repro -o DIR` writes it alone."
        )
        yield [(hint, "dim")]
    elif outputs.verdict.is_bad:
        yield _marked(outputs.verdict, f"No single step is bad. {_about_outputs(outputs)}")
        yield from (_detail(k, text) for k, text in _evidence(report, outputs).items() if text)
    elif report.exit_code == 0:
        steps = f"Every step is good: {_tally(counts)}" if counts else "Nothing was changed"
        yield [*_marked(Verdict.SAME, f"{steps}."), (f" {_about_outputs(outputs)}.", "")]


def _about_outputs(outputs: StepResult) -> str:
    error = f" (error {_number(outputs.error)})" if outputs.error else ""
    return (
        "The final outputs "
        + {
            Verdict.SAME: "are the same",
            Verdict.CLOSE: f"are close{error}",
            Verdict.UNCHECKED: "could not be compared",
            Verdict.DIFFERS: f"differ{error}",
            Verdict.INVALID: "are invalid",
        }[outputs.verdict]
    )
