"""What checking finds, and its JSON."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

from graphdbg.evaluate.failures import Failure
from graphdbg.evaluate.probes import GIVEN, Probe
from graphdbg.evaluate.sites import replaced_pairs
from graphdbg.graph import Value
from graphdbg.trace import Step, Trace


class Verdict(StrEnum):
    """From best to worst."""

    SAME = "same"
    CLOSE = "close"
    UNCHECKED = "unchecked"
    DIFFERS = "differs"
    INVALID = "invalid"

    @property
    def is_good(self) -> bool:
        return self in (Verdict.SAME, Verdict.CLOSE)

    @property
    def is_bad(self) -> bool:
        return self in (Verdict.DIFFERS, Verdict.INVALID)

    @property
    def severity(self) -> int:
        return _SEVERITIES[self]

    @property
    def glyph(self) -> str:
        return "✓≈?✗!"[self.severity]

    @property
    def role(self) -> str:
        """The role in a theme that gives it its colour."""
        return "good" if self.is_good else "wrong" if self.is_bad else "warning"


_SEVERITIES = {verdict: rank for rank, verdict in enumerate(Verdict)}


@dataclass(frozen=True, slots=True)
class StepResult:
    """The verdict on step `index`, or on the final outputs after it.

    `error` is the worst local error, which `probe` gave for `pair`: an old value and its new one.
    It is infinite where integers differ or a NaN is new, and None where nothing was compared.
    `exposed_by` names every probe on which the step is bad. `failure` is a node that did not run.
    """

    index: int
    verdict: Verdict
    error: float | None = None
    probe: str | None = None
    reason: str | None = None
    pair: tuple[Value, Value] | None = None
    exposed_by: tuple[str, ...] = ()
    failure: Failure | None = None

    def as_json(self) -> dict[str, Any]:
        error = None if self.error is None else min(self.error, sys.float_info.max)
        entry: dict[str, Any] = {"verdict": str(self.verdict), "error": error, "probe": self.probe}
        if self.reason:
            entry["reason"] = self.reason
        if self.exposed_by:
            entry["exposed_by"] = list(self.exposed_by)
        if self.failure:
            entry["failure"] = self.failure.as_json()
        return entry


@dataclass(frozen=True)
class Report:
    """`results[n - 1]` is for step n, and `outputs` for the last graph against the first.

    `probes` are those that were used, and `dropped` says why each other one was not.
    `failure` is where the first graph stops on the first probe, if it does. `notes` say what
    had to be done to find inputs that it takes.
    """

    trace: Trace
    results: Sequence[StepResult]
    outputs: StepResult
    probes: Sequence[Probe]
    limit: float
    failure: Failure | None = None
    dropped: dict[str, Failure] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in self.counts.items())
        return f"Report({counts or 'no steps'}; first_bad={self.first_bad})"

    def result(self, index: int) -> StepResult:
        return self.results[self.trace.step(index).index - 1]

    @property
    def counts(self) -> dict[Verdict, int]:
        return count_verdicts(self.results)

    @property
    def first_bad(self) -> int | None:
        """The index of the first step that differs or is invalid."""
        return next((result.index for result in self.results if result.verdict.is_bad), None)

    @property
    def has_given_inputs(self) -> bool:
        return self.probes[0].name == GIVEN

    @cached_property
    def exit_code(self) -> int:
        if self.first_bad is not None or self.outputs.verdict.is_bad:
            return 1
        # An operator that we cannot run is no obstacle if every step was checked all the same.
        stopped = self.failure is not None and not (self.failure.is_unsupported and self.results)
        return 3 if stopped or Verdict.UNCHECKED in self.counts else 0

    def as_json(self) -> dict[str, Any]:
        return trace_json(self.trace, self.results) | {
            "outputs": self.outputs.as_json(),
            "probes": [probe.name for probe in self.probes],
            "dropped_probes": {name: str(failure) for name, failure in self.dropped.items()},
            "notes": [*self.trace.notes, *self.notes],
            "limit": self.limit,
            "model_failure": self.failure and self.failure.as_json(),
        }


def count_verdicts(results: Iterable[StepResult]) -> dict[Verdict, int]:
    """How many of each verdict there are, from best to worst."""
    counts = Counter(result.verdict for result in results)
    return {verdict: counts[verdict] for verdict in Verdict if counts[verdict]}


def trace_json(trace: Trace, results: Sequence[StepResult] = ()) -> dict[str, Any]:
    """The JSON of `steps`, or with a result for each step that of `check`."""
    results = results or [
        StepResult(step.index, Verdict.UNCHECKED, reason="listed without checking")
        for step in trace.steps
    ]
    return {
        "nodes_before": trace.node_count(0),
        "nodes_after": trace.node_count(),
        "rules": trace.rule_counts(),
        "first_bad": next((result.index for result in results if result.verdict.is_bad), None),
        "stop": trace.stop and str(trace.stop),
        "notes": list(trace.notes),
        "steps": [_step_json(trace.step(result.index)) | result.as_json() for result in results],
    }


def _step_json(step: Step) -> dict[str, Any]:
    change = step.change
    return {
        "index": step.index,
        "rule": step.rule,
        **({"title": step.title} if step.title else {}),
        **({"fault": step.fault} if step.fault else {}),
        "removed": [node.name for node in change.removed],
        "added": [node.name for node in change.added],
        "replaces": list(dict.fromkeys(old.name for old, _ in replaced_pairs(change))),
    }
