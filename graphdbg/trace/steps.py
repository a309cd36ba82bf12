"""Steps, and what is known about their makers. All of it is data, so a trace can be saved."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from graphdbg.graph import Change


@dataclass(frozen=True)
class RuleInfo:
    """A rule, or a pass of another tool, as a view shows it."""

    name: str
    doc: str = ""
    formula: str = ""
    location: str = ""
    source: str = ""
    cleanup: bool = False


@dataclass(frozen=True, slots=True)
class Step:
    """One patch. Step N leads from graph N - 1 to graph N.

    `title` says what the step does where the rule's name does not ("epsilon 1e-6 → 1e-5").
    `fault` makes the step invalid without running it: the rule raised, say, or changed a shape.
    `details` is JSON that a source leaves for the checker or a view, under a key of its own.
    """

    index: int
    rule: str
    change: Change
    title: str = ""
    fault: str | None = None
    details: Mapping[str, Any] = field(default_factory=dict)


class Stop(StrEnum):
    """Why a trace has no more steps. After the last three, its last step has a `fault`."""

    FINISHED = "finished"
    FIXED_POINT = "fixed point"
    STEP_LIMIT = "step limit"
    CYCLE = "cycle"
    FAULT = "fault"
