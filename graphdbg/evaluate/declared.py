"""Steps that say more than their patch: a fault, a result of their own, or a new interface."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from graphdbg.evaluate.report import StepResult, Verdict
from graphdbg.graph import Change
from graphdbg.trace import Step


def own_result(step: Step) -> StepResult | None:
    """The result of a step that needs nothing run."""
    if step.fault:
        return StepResult(step.index, Verdict.INVALID, reason=step.fault)
    if measured := step.details.get("measured"):
        error, probe, reason = (measured.get(key) for key in ("error", "probe", "reason"))
        return StepResult(step.index, Verdict(measured["verdict"]), error, probe, reason)
    if not is_batchify(step) and (reason := _broken_promise(step)):
        return StepResult(step.index, Verdict.INVALID, reason=reason)
    return None


def is_batchify(step: Step) -> bool:
    return "batchify" in step.details


def last_comparable(steps: Sequence[Step]) -> int:
    """The last step after which the graph takes the inputs of the first."""
    return next((step.index - 1 for step in steps if is_batchify(step)), len(steps))


def pinned_sizes(steps: Iterable[Step]) -> dict[str, int]:
    """The symbols that some later graph fixes, so that no other size can be asked of it."""
    return {name: size for step in steps for name, size in step.details.get("dims", {}).items()}


def input_aliases(steps: Iterable[Step]) -> dict[str, str]:
    """For each name that an input is given on the way, its name in the first graph."""
    aliases: dict[str, str] = {}
    for step in steps:
        aliases |= {
            new: aliases.get(old, old) for old, new in step.details.get("renamed", {}).items()
        }
    return aliases


def _broken_promise(step: Step) -> str | None:
    """How a new interface fails a caller of the old one."""
    change: Change = step.change
    if change.previous_interface is None or change.patch.interface is None:
        return None
    old, new = change.previous_interface.header, change.patch.interface.header
    if len(new.ports) < len(old.ports):
        kept = {port.name for port in new.ports}
        lost = next((port.name for port in old.ports if port.name not in kept), None)
        return lost and f"it drops the output {lost!r}"
    names = {value.name for value in old.inputs} | set(step.details.get("renamed", {}).values())
    needed = [v.name for v in new.inputs if v.default is None and v.name not in names]
    return f"it needs a new input, {needed[0]!r}" if needed else None
