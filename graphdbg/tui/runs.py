"""Runs of one rule, or of clean-up, each of which folds into one row of the list of steps."""

from __future__ import annotations

import bisect
from collections.abc import Collection
from dataclasses import dataclass
from typing import TypeAlias

from graphdbg.trace import Trace
from graphdbg.tui.state import View

CLEAN_UP = "clean-up"
_SHORTEST_FOLDED = 3
_LONGEST_SELF_OPENING = 9


@dataclass(frozen=True)
class Run:
    """Steps in a row that have one `name`. Only clean-up mixes rules."""

    name: str
    steps: range
    cleanup: bool

    @property
    def folds(self) -> bool:
        return len(self.steps) >= _SHORTEST_FOLDED

    def is_open(self, view: View) -> bool:
        """Unless the user says otherwise, a short run is open while one of its steps is in view."""
        by_itself = view.step in self.steps and len(self.steps) <= _LONGEST_SELF_OPENING
        return view.unfolded.get(self.steps.start, by_itself)


# The heading of a run, or the index of a step.
Row: TypeAlias = Run | int


class Runs:
    """The runs of a trace. They keep up with one that is still being recorded."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._runs = [Run("", range(1), cleanup=False)]

    def _catch_up(self) -> list[Run]:
        runs = self._runs
        for step in self._trace.steps[runs[-1].steps[-1] :]:
            last, cleanup = runs[-1], self._trace.rules[step.rule].cleanup
            if last.name == step.rule or (last.cleanup and cleanup):
                name = last.name if last.name == step.rule else CLEAN_UP
                runs[-1] = Run(name, range(last.steps.start, step.index + 1), cleanup)
            else:
                runs.append(Run(step.rule, range(step.index, step.index + 1), cleanup))
        return runs

    def around(self, index: int) -> Run:
        runs = self._catch_up()
        return runs[bisect.bisect(runs, index, key=lambda run: run.steps.start) - 1]

    def rows(self, view: View, pinned: Collection[int]) -> list[Row]:
        """The `pinned` steps show even in a folded run."""
        inside: dict[int, list[int]] = {}
        for index in sorted(pinned):
            inside.setdefault(self.around(index).steps.start, []).append(index)
        rows: list[Row] = []
        for run in self._catch_up():
            if not run.folds:
                rows += run.steps
            elif run.is_open(view):
                rows += [run, *run.steps]
            else:
                rows += [run, *inside.get(run.steps.start, ())]
        return rows


def first_step(row: Row) -> int:
    return row if isinstance(row, int) else row.steps.start
