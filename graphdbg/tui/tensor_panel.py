"""The Tensors tab: a step's verdict and its reason, then its values before and after."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from rich.text import Text

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import StepResult, Verdict
from graphdbg.evaluate.sites import replaced_pairs
from graphdbg.graph import Value
from graphdbg.text import counted
from graphdbg.tui.glance import glance
from graphdbg.tui.text import field, joined, line
from graphdbg.tui.verdicts import badge

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger

Pair = tuple[Value | None, Value | None]

_MOST_PAIRS, _MOST_INPUTS = 4, 8
_MEANINGS = {Verdict.SAME: "bit for bit, on every probe", Verdict.CLOSE: "rounding only"}


def describe_tensors(app: Debugger) -> list[Text]:
    view, debuggee = app.view, app.debuggee
    is_about_node = view.at_miss or (app.stage.selected and (view.whole or view.span[1] == 0))
    lines = [] if is_about_node else _verdicts(app)
    pairs = pairs_in_view(app)
    if view.bodies:
        return [*lines, line(("Values inside a body are not kept.", "dim"))]
    if not pairs:
        return lines
    if debuggee.report is None:
        return [*lines, line(("Tensors come when checking is done." * bool(app.jobs), "dim"))]
    try:
        probe = debuggee.probe_for(view.step)
        answer = app.measurements.ask(glance, probe, tuple(pairs[:_MOST_PAIRS]), view.span)
    except GraphdbgError as error:
        return [*lines, line((str(error), "wrong"))]
    if answer is None:
        return [*lines, line(("…", "dim"))]
    more = len(pairs) - _MOST_PAIRS
    lines += [*answer, *[line((f"and {counted(more, 'more value')}", "dim"))] * (more > 0)]
    return lines if app.stage.selected or view.at_miss else lines + _patch_inputs(app)


def _patch_inputs(app: Debugger) -> list[Text]:
    """The shapes that go into the step, for which a small picture has no room."""
    since, index = app.view.span
    if index != since + 1:
        return []
    removed, graph = app.debuggee.trace.step(index).change.removed, app.debuggee.cursor.seek(since)
    read = dict.fromkeys(value for node in removed for value in graph.inputs_of(node))
    facts = Counter(str(v.fact) for v in read if v and not v.const and v.producer not in removed)
    texts = [f"{count}× " * (count > 1) + fact for fact, count in facts.most_common(_MOST_INPUTS)]
    texts += ["…"] * (len(facts) > _MOST_INPUTS)
    return [field("reads", ("  ".join(texts), "shape"))] if texts else []


def pairs_in_view(app: Debugger) -> list[Pair]:
    """The selected values, or else those that the step replaces, each as it is before and after."""
    view, debuggee = app.view, app.debuggee
    since, step = view.span
    pairs: list[Pair] = []
    if view.at_miss:
        pairs += [_alone(app, value) for value in (app.node.outputs[:1] if app.node else ())]
    elif step and step == since + 1:
        pairs += replaced_pairs(debuggee.trace.step(step).change)
    elif step:
        before, after = (debuggee.cursor.seek(index).named_outputs for index in (since, step))
        pairs += [(before.get(name), value) for name, value in after.items()]
    if (result := debuggee.results.get(step)) and result.pair in pairs:
        pairs.sort(key=lambda pair: pair != result.pair)
    box = app.stage.selected
    if box is not None and box.values:
        pairs = [
            next((pair for pair in pairs if value in pair), None) or _alone(app, value)
            for value in box.values
            if value.name
        ]
    return [pair for pair in pairs if any(pair)]


def _alone(app: Debugger, value: Value) -> Pair:
    """A value that nothing replaces, on each side that has it."""
    since, step = app.view.span
    has = app.debuggee.has_value
    return value if step and has(value, since) else None, value if has(value, step) else None


def _verdicts(app: Debugger) -> list[Text]:
    view, debuggee = app.view, app.debuggee
    since, index = view.span
    if index == 0:
        return _summary(app)
    if index > since + 1:
        bad = [step for step in debuggee.bad if since < step <= index]
        found = (f"{len(bad)} bad, from step {min(bad)}", "wrong") if bad else ""
        return [joined([f"{counted(index - since, 'step')}, from {since} to {index}", found])]
    step, result = debuggee.trace.step(index), debuggee.results.get(index)
    lines = [_explained(result) if result or not step.fault else line((step.fault, "wrong"))]
    return lines + [field("change", change) for change in step.details.get("changes", ())]


def _explained(result: StepResult | None) -> Text:
    if result is None:
        return badge(None)
    reason = result.reason or _MEANINGS.get(result.verdict, "")
    named = result.error and result.probe and result.probe not in reason
    return joined([badge(result), reason, (f"worst probe: {result.probe}" if named else "", "dim")])


def _summary(app: Debugger) -> list[Text]:
    """Step 0 has no verdict, so it tells of the whole trace."""
    debuggee = app.debuggee
    report = debuggee.report
    lines = [line((problem, "wrong")) for problem in debuggee.problems]
    if report:
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in report.counts.items())
        lines += [field("steps", counts or "none")]
        lines += [] if debuggee.is_cut_short else [field("outputs", _explained(report.outputs))]
        lines += [field("model", (str(report.failure), "wrong"))] if report.failure else []
        lines += [field("probes", ", ".join(probe.name for probe in report.probes))]
    notes = [*debuggee.trace.notes, *(report.notes if report else ())]
    return lines + [field("note", note) for note in notes]
