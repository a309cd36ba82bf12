"""From old and new tensors, probe by probe, to one verdict."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from graphdbg.evaluate import compare
from graphdbg.evaluate.data import describe
from graphdbg.evaluate.evaluator import Row
from graphdbg.evaluate.failures import Failure
from graphdbg.evaluate.probes import GIVEN, Probe
from graphdbg.evaluate.referee import Referee
from graphdbg.evaluate.report import StepResult, Verdict
from graphdbg.graph import Node, Value

# Rounding may excuse a larger error than this, but it would excuse a fault as well.
_LARGEST_ROUNDING = 0.25
_SWAMPED = "the model's own rounding swamps this value, and would hide a fault"


class Compared(NamedTuple):
    """An old value and its new one, with their tensors on every probe."""

    old: Value
    new: Value
    old_row: Row
    new_row: Row


@dataclass(frozen=True)
class Judge:
    """Judges step `index` on `probes`, which are by column.

    `answerable` are the nodes whose failure makes the step invalid. `referee` gives that of a
    column, or None for none. `varies` is False where the values do not depend on the inputs.
    """

    index: int
    probes: Mapping[int, Probe]
    limit: float
    answerable: Container[Node]
    referee: Callable[[int], Referee | None]
    varies: bool = True
    is_final: bool = False

    def verdict(self, pairs: Sequence[Compared]) -> StepResult:
        """The worst finding of any pair on any probe."""
        findings = [finding for pair in pairs for finding in self._findings(pair)]
        worst = max(findings, key=lambda found: (found.verdict.severity, found.error or 0.0))
        if not worst.verdict.is_bad:
            return worst
        exposing = {found.probe for found in findings if found.verdict.is_bad}
        names = (probe.name for probe in self.probes.values() if probe.name in exposing)
        return replace(worst, exposed_by=tuple(names))

    def _findings(self, pair: Compared) -> list[StepResult]:
        findings: list[StepResult] = []
        gaps: list[StepResult] = []
        ordinary: list[StepResult] = []
        done: dict[tuple[int, int], StepResult] = {}
        for column, probe in self.probes.items():
            old, new = pair.old_row[column], pair.new_row[column]
            found = done.get((id(old), id(new)))
            if found is None:
                found = done[id(old), id(new)] = self._finding(pair, column, old, new)
            elif found.verdict.is_bad:
                found = replace(found, probe=probe.name)
            # One probe is enough to check a value. But what fails on the user's own inputs, or
            # on the new side alone, is not vouched for by another.
            excused = (isinstance(old, Failure) and probe.name != GIVEN) or found.failure is None
            (gaps if found.verdict is Verdict.UNCHECKED and excused else findings).append(found)
            if probe.ordinary and found.verdict is not Verdict.UNCHECKED:
                ordinary.append(found)
        # One clear probe vouches for a step. The outputs are what the user sees, on every one.
        swamped = [found for found in ordinary if found.reason == _SWAMPED]
        if swamped and (self.is_final or len(swamped) == len(ordinary)):
            findings.append(replace(swamped[0], verdict=Verdict.UNCHECKED, error=None))
        return findings or gaps

    def _finding(self, pair: Compared, column: int, old: Any, new: Any) -> StepResult:
        def found(
            verdict: Verdict,
            error: float | None,
            reason: str | None = None,
            failure: Failure | None = None,
        ) -> StepResult:
            probe = self.probes[column].name
            return StepResult(self.index, verdict, error, probe, reason, pair[:2], (), failure)

        if isinstance(old, Failure):
            return found(Verdict.UNCHECKED, None, str(old), old)
        if isinstance(new, Failure):
            at_fault = new.node in self.answerable and (new.is_fault or new.is_unheard_of)
            return found(Verdict.INVALID if at_fault else Verdict.UNCHECKED, None, str(new), new)
        same = compare.identical(old, new)
        if not same and describe(old) != describe(new):
            reason = f"{pair.old.name} was {describe(old)} and becomes {describe(new)}"
            return found(Verdict.INVALID, None, reason)
        always_so = not self.varies or 0 in (pair.old.fact.shape or ())
        if compare.is_blank(old) and not (same and always_so):
            reason = f"{pair.old.name} is empty or all NaN on every probe"
            return found(Verdict.UNCHECKED, None, reason)
        if same:
            return found(Verdict.SAME, 0.0)
        error = compare.error(old, new)
        if error <= self.limit:
            return found(Verdict.CLOSE, error)
        referee = self.referee(column)
        excused = referee.excuse(pair.old, old, new, spread=self.is_final) if referee else None
        if excused is None:
            reason = f"{pair.old.name} {difference(old, new, self.limit)}"
            return found(Verdict.DIFFERS, error, reason)
        reason = "the new side is as near to the float64 result as the old side is"
        reason = _SWAMPED if excused > _LARGEST_ROUNDING else reason
        return found(Verdict.CLOSE, error if math.isfinite(error) else excused, reason)


def difference(old: Any, new: Any, limit: float) -> str:
    """How many elements differ, and the worst of them."""
    if not isinstance(old, np.ndarray):
        return "has other contents"
    each = compare.errors(old, new)
    worst = np.unravel_index(each.argmax(), each.shape)
    spell = "{:.7g}".format if compare.is_inexact(old.dtype) else repr
    change = f"was {spell(old.item(worst))} and becomes {spell(new.item(worst))}"
    if old.size == 1:
        return change
    share = f"{np.count_nonzero(each > limit):,} of {old.size:,} elements"
    return f"differs in {share}; [{','.join(map(str, worst))}] {change}"
