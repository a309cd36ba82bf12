"""Recording a tool that takes a list of passes and shows nothing in between.

Each snapshot is a run of a prefix of the list on the original model.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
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


def record_prefixes(
    job: Job, emit: Emit, rules: Sequence[RuleInfo], run: RunPasses, *, chained: bool = False
) -> None:
    """Emit `LOAD`, then a snapshot for each of `rules` that changes the model.

    With `chained`, it first tries to run no pass twice, by giving each the result of the last.
    """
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

    def search(start: int, stop: int) -> Iterator[Snapshot]:
        if sound and after(start) == after(stop):
            return
        if stop == start + 1:
            yield Snapshot(rules[start], after(stop))
        else:
            yield from search(start, (start + stop) // 2)
            yield from search((start + stop) // 2, stop)

    def chain() -> list[Snapshot] | None:
        """None if a pass crashes so, or if the end is not that of the whole run."""
        model, result, snapshots = after(0), job.folder / "chained.onnx", []
        for rule in rules:
            emit(Started(rule))
            if not survives(partial(run, model, [rule.name], result), job):
                return None
            if (changed := shelf.take(result)) != model:
                snapshots.append(Snapshot(rule, changed))
            model = changed
        return snapshots if model == after(len(names)) else None

    emit(Snapshot(LOAD, after(0)))
    if names:
        for snapshot in (chained and sound and chain()) or search(0, len(names)):
            emit(snapshot)
