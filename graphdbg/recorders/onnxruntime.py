"""onnxruntime: the graph optimisations of a session on the CPU.

Its log says which transformers changed the graph, but it can only save the final one. So each
snapshot is another session, with one more of those transformers on and every other one off.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import onnxruntime

from graphdbg.errors import GraphdbgError
from graphdbg.formats.onnx_file import read_model
from graphdbg.formats.onnx_reader import FIRST_IR_WITH_OVERRIDES
from graphdbg.formats.onnx_writer import save_onnx
from graphdbg.graph import build, value
from graphdbg.recorders.onnxruntime_passes import ALWAYS_ON, RULES, describe
from graphdbg.recorders.prefixes import LOAD
from graphdbg.recorders.protocol import Emit, Job, Note, Snapshot, Started
from graphdbg.recorders.shelf import SMALLEST_SHARED_BYTES, Shelf
from graphdbg.recorders.worker import survives

_LEVELS = {
    "basic": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL,
}
_FINISHED = re.compile(r"GraphTransformer (\w+) modified: ([01])")
_STARTED = re.compile(r"Applying graph transformer (\w+) ")
_VERBOSE, _FATAL = 0, 4


def passes(job: Job) -> list[str]:
    """Transformers vary with the version, so a session at the highest level is asked for them."""
    model, log = job.folder / "trivial.onnx", job.folder / "trivial.log"
    save_onnx(build(-value("x", "f32", [1])), model)
    _run_logged(replace(job, level="all"), model, (), job.folder / "trivial-result.onnx", log)
    logged = [name for name, _ in _FINISHED.findall(log.read_text(errors="replace"))]
    return [name for name in dict.fromkeys([*RULES, *logged]) if name not in ALWAYS_ON]


def setting(job: Job) -> str:
    return f"InferenceSession(model, disabled_optimizers={sorted(job.skip)})"


def optimise(job: Job) -> Path:
    result = job.folder / "result.onnx"
    _run(job, _source(job, Shelf(job.folder)), job.skip, result)
    return result


def record(job: Job, emit: Emit) -> None:
    emit(Note("The order is reconstructed: onnxruntime is run again with more of its passes on."))
    shelf = Shelf(job.folder)
    source = _source(job, shelf)
    result, log = job.folder / "result.onnx", job.folder / "result.log"
    sound = survives(partial(_run_logged, job, source, job.skip, result, log), job)
    history = log.read_text(errors="replace")
    fired = [name for name, modified in _FINISHED.findall(history) if modified == "1"]

    replay = _Replay(job, emit, shelf, source, {*passes(job), *fired} - ALWAYS_ON)
    for name in fired:
        replay.switch_on(name)
        if name.endswith("_RuleBasedTransformer"):
            replay.switch_on_rules()

    if not sound:
        emit(Started(describe([LOAD.name, *_STARTED.findall(history)][-1])))
        _run(job, source, job.skip, result)
    emit(Snapshot(describe("remaining_passes"), shelf.take(result)))


def _source(job: Job, shelf: Shelf) -> Path:
    """In IR 3 a constant is listed as an input, and onnxruntime saves the input of one it drops."""
    path = shelf.copy(job.model)
    model = read_model(path)
    if model.ir_version >= FIRST_IR_WITH_OVERRIDES:
        return path
    model.ir_version = FIRST_IR_WITH_OVERRIDES
    constants = {tensor.name for tensor in model.graph.initializer}
    for listed in [info for info in model.graph.input if info.name in constants]:
        model.graph.input.remove(listed)
    return shelf.put(model)


class _Replay:
    """Sessions with fewer and fewer passes `off`. Making one emits the first, with all off."""

    def __init__(self, job: Job, emit: Emit, shelf: Shelf, source: Path, off: set[str]) -> None:
        self.job, self.emit, self.shelf, self.source, self.off = job, emit, shelf, source, off
        self._results: dict[frozenset[str], Path] = {}
        emit(Started(LOAD))
        try:
            self.current = self._result(off)
        except Exception as error:
            from graphdbg.evaluate.runtime_backend import plain_message

            cause = plain_message(error)
            raise GraphdbgError(f"onnxruntime cannot load the model: {cause}") from None
        emit(Snapshot(LOAD, self.current))

    def switch_on(self, name: str) -> None:
        if name in self.off - self.job.skip:
            self.emit(Started(describe(name)))
            self.off.remove(name)
            self.current = self._result(self.off)
            self.emit(Snapshot(describe(name), self.current))

    def switch_on_rules(self) -> None:
        """The rules are not logged. Those that change nothing stay off, for a later round."""
        self._search([name for name in RULES if name in self.off - self.job.skip])

    def _search(self, names: list[str]) -> None:
        if not names or not self._would_act(names):
            return
        if len(names) == 1:
            self.switch_on(names[0])
        else:
            self._search(names[: len(names) // 2])
            self._search(names[len(names) // 2 :])

    def _would_act(self, names: list[str]) -> bool:
        try:
            return self._result(self.off.difference(names)) != self.current
        except Exception:
            # The search goes on to the one rule that raises, which then does so under its name.
            return True

    def _result(self, off: set[str]) -> Path:
        if (key := frozenset(off)) not in self._results:
            target = self.job.folder / "replay.onnx"
            _run(self.job, self.source, off, target)
            self._results[key] = self.shelf.take(target)
        return self._results[key]


def _run(
    job: Job, source: Path, off: Collection[str], target: Path, severity: int = _FATAL
) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = _LEVELS[job.level or "extended"]
    options.optimized_model_filepath = str(target)
    options.log_severity_level = severity
    options.intra_op_num_threads = 1
    for key, entry in {
        "optimized_model_external_initializers_file_name": f"{target.name}.data",
        "optimized_model_external_initializers_min_size_in_bytes": str(SMALLEST_SHARED_BYTES),
        "disable_prepacking": "1",
    }.items():
        options.add_session_config_entry(f"session.{key}", entry)
    onnxruntime.InferenceSession(
        source, options, ["CPUExecutionProvider"], disabled_optimizers=set(off), enable_fallback=0
    )


def _run_logged(job: Job, source: Path, off: Collection[str], target: Path, log: Path) -> None:
    with _native_stderr_to(log):
        _run(job, source, off, target, _VERBOSE)


@contextmanager
def _native_stderr_to(path: Path) -> Iterator[None]:
    descriptor = sys.stderr.fileno()
    with os.fdopen(os.dup(descriptor), "wb") as original, path.open("wb") as file:
        os.dup2(file.fileno(), descriptor)
        try:
            yield
        finally:
            os.dup2(original.fileno(), descriptor)
