"""The Why not tab, and the rows of the list of misses."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from rich.text import Text

from graphdbg.text import counted
from graphdbg.tui.text import field, joined, key_hint, line, short_module, spread

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger


def miss_row(app: Debugger, index: int, width: int) -> Text:
    debuggee, view = app.debuggee, app.view
    group = debuggee.miss_groups[index]
    current = view.at_miss and index == debuggee.group_of(view.miss)
    start = line(("▶" if current else " ", "accent"), ("? ", "missed"), group.first.rule, " ")
    place = short_module(debuggee.outline.module_of(group.first.node), width - start.cell_len)
    end = f" ×{group.size}" if group.size > 1 else place
    return spread(start, (end, "dim"), width)


def describe_why_not(app: Debugger) -> list[Text]:
    debuggee, miss = app.debuggee, app.view.miss
    explanation = debuggee.explanation
    if miss is not None:
        from graphdbg.why.text import describe

        index = debuggee.group_of(miss)
        count = 1 if index is None else debuggee.miss_groups[index].size
        keys = [key_hint("W", "the step that broke it")] * (miss.broken_by is not None)
        keys += [key_hint("←→", "other sites")] * (count > 1)
        if not app.view.tall_panel:
            # The picture shows what these would say, and the hint has to fit in a few lines.
            keys += [key_hint("z", "the pattern")] * bool(miss.parts)
            miss = replace(miss, parts=(), formula="", blocker_names=())
        heading, *rest = describe(miss, app.look, count)
        return [joined([heading, *keys]), *rest]
    if explanation is None:
        return [
            line(("Working…", "dim")) if app.jobs else key_hint("w", "looks for missed fusions")
        ]
    count = len(explanation.misses)
    found = (
        line(counted(count, "fusion"), " missed")
        if count
        else "Nothing came near to fusing and failed."
    )
    keys = [key_hint("w", "show them")] * bool(count) + [key_hint("y", "ask about a node")]
    census = [
        line(
            f"{tally.rule} {tally.fired}",
            (f" ({tally.missed} missed)" * bool(tally.missed), "missed"),
        )
        for tally in explanation.census
        if tally.fired or tally.missed
    ]
    notes = [field("note", note) for note in explanation.notes]
    return [joined([found, *keys]), *notes, field("fired", joined(census or ["nothing"], ", "))]
