"""The list of steps, with their verdicts."""

from __future__ import annotations

from rich.text import Text

from graphdbg.tui.debuggee import Debuggee
from graphdbg.tui.moves import beside
from graphdbg.tui.rows import Rows
from graphdbg.tui.runs import Row, Run, first_step
from graphdbg.tui.state import View
from graphdbg.tui.text import Part, joined, line, short_module, spread
from graphdbg.tui.verdicts import worst_sign


class StepList(Rows):
    entries: list[Row]
    _signs: dict[range, tuple[str, str]]
    _signs_hold_for: tuple[Debuggee, int] | None = None

    def update(self, debuggee: Debuggee, view: View) -> None:
        self._debuggee, self._view = debuggee, view
        if (known := (debuggee, len(debuggee.results))) != self._signs_hold_for:
            self._signs, self._signs_hold_for = {}, known
        self.entries = debuggee.runs.rows(view, {view.step, *debuggee.bad})
        current = None if view.at_miss else self.entries.index(view.step)
        self.show(len(self.entries), self._text, current)

    def step_beside(self, rows: int) -> int:
        """The step so many rows from the current one. Headings of open runs are passed over."""
        here = self._view.step
        steps = list(dict.fromkeys(map(first_step, self.entries)))
        return beside(steps, here, rows)

    def _text(self, index: int, width: int) -> Text:
        entry = self.entries[index]
        if isinstance(entry, Run):
            return self._heading(entry, width)
        debuggee, view = self._debuggee, self._view
        mark: Part = " "
        if entry == view.step and not view.at_miss:
            mark = "▶", "accent"
        elif entry == view.since:
            mark = "=", "accent"
        elif entry and debuggee.breakpoint_at(entry, view.breakpoints):
            mark = "●", "wrong"
        run = debuggee.runs.around(entry)
        number = f"{entry:>{len(str(len(debuggee.trace)))}} "
        start = line(mark, ("│" if run.folds else " ", "border"), (number, "dim"))
        if entry == 0:
            return line(start, ("as loaded", "dim"))
        step = debuggee.trace.step(entry)
        # Under a heading that names the rule, a title says more.
        rule = "" if step.title and run.folds and run.name == step.rule else step.rule
        name = joined([(rule, "dim" * run.cleanup), (step.title, "dim" * bool(rule))], " ")
        left, sign = line(start, name), line(" ", worst_sign([debuggee.verdict(entry)]))
        site, room = debuggee.site(entry), width - left.cell_len - sign.cell_len - 1
        place = short_module(debuggee.outline.module_of(site), room) if site else ""
        return spread(left, line((place, "dim"), sign), width)

    def _sign(self, run: Run) -> tuple[str, str]:
        """Kept until more verdicts come, since a run may have thousands of steps."""
        if run.steps not in self._signs:
            self._signs[run.steps] = worst_sign(map(self._debuggee.verdict, run.steps))
        return self._signs[run.steps]

    def _heading(self, run: Run, width: int) -> Text:
        arrow = " ▾ " if run.is_open(self._view) else " ▸ "
        end = line(" ", self._sign(run))
        count, name = line((f" ×{len(run.steps)}", "dim")), line((run.name, "dim" * run.cleanup))
        name.truncate(
            max(width - len(arrow) - count.cell_len - end.cell_len, 1), overflow="ellipsis"
        )
        return spread(line((arrow, "dim"), name, count), end, width)
