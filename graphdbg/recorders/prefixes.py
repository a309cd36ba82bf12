"""Recording a tool that takes a list of passes and shows nothing in between.

Each snapshot is a run of a prefix of the list on the original model.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias

from graphdbg.recorders.protocol import Emit, Job, Snapshot, Started
from graphdbg.recorders.shelf import Shelf
from graphdbg.recorders.worker import survives
from graphdbg.trace import RuleInfo

# Reads a model, runs the named passes on it and writes the result.
RunPasses: TypeAlias = Callable[[Path, Sequence[str], Path], None]

LOAD = RuleInfo("load", "What the tool does to every model, with all of its passes off.")


def record_prefixes(job: Job, emit: Emit, rules: Sequence[RuleInfo], run: RunPasses) -> None:
    """Emit `LOAD`, then a snapshot for each of `rules` that changes the model."""
    shelf = Shelf(job.folder)
    source = shelf.copy(job.model)
    names = [rule.name for rule in rules]

    def target(count: int) -> Path:
        return job.folder / f"prefix-{count}.onnx"

    # Bisection would blame a crash on whichever pass it happened to try.
    sound = survives(partial(run, source, names, target(len(names))), job)

    @cache
    def after(count: int) -> Path:
        emit(Started(rules[count - 1] if count else LOAD))
        if not sound or count < len(names):
            run(source, names[:count], target(count))
        return shelf.take(target(count))

    def search(start: int, stop: int) -> None:
        if sound and after(start) == after(stop):
            return
        if stop == start + 1:
            emit(Snapshot(rules[start], after(stop)))
        else:
            search(start, (start + stop) // 2)
            search((start + stop) // 2, stop)

    emit(Snapshot(LOAD, after(0)))
    if names:
        search(0, len(names))
