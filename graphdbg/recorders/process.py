"""A tool in a subprocess, where it can crash or hang without taking graphdbg along."""

from __future__ import annotations

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Self

from graphdbg.errors import GraphdbgError
from graphdbg.formats.nnef import is_nnef
from graphdbg.graph import Array
from graphdbg.progress import Progress, silent
from graphdbg.recorders.protocol import TIME_LIMIT, Done, Emit, Failed, Job, Started, Unwritable
from graphdbg.recorders.tools import Tool, tool_named
from graphdbg.text import printable

_POLL_SECONDS = 0.1
_LONGEST_REASON = 400


class ToolFault(GraphdbgError):
    """The tool raised an error, crashed or hung."""


class ToolProcess:
    """A tool with its settings. As a context manager, it ends the process and removes its files.

    The process serves many jobs, since importing a tool costs more than most runs of it.
    """

    def __init__(
        self,
        tool: str | Tool,
        *,
        level: str | None = None,
        skip: Iterable[str] = (),
        time_limit: float = TIME_LIMIT,
        progress: Progress = silent,
    ) -> None:
        self.tool = tool_named(tool, level) if isinstance(tool, str) else tool
        self.level, self.skip = level or self.tool.default_level, frozenset(skip)
        self.time_limit, self.progress = time_limit, progress
        self._child: _Child | None = None
        self._runs = 0

    def __enter__(self) -> Self:
        self._temporary = tempfile.TemporaryDirectory("-graphdbg", ignore_cleanup_errors=True)
        self.folder = Path(self._temporary.name)
        return self

    def __exit__(self, *error: object) -> None:
        self._stop()
        self._temporary.cleanup()

    def job(
        self,
        model: Path,
        feeds: Mapping[str, Array] | None = None,
        dims: Mapping[str, int] | None = None,
    ) -> Job:
        if is_nnef(model) and not self.tool.reads_nnef:
            raise GraphdbgError(
                f"{self.tool.name} does not read NNEF: export {model} to ONNX first"
            )
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        return Job(
            model.absolute(), folder, self.level, self.skip, feeds, dims or {}, self.time_limit
        )

    def record(self, job: Job, emit: Emit) -> None:
        self._ask("record", job, emit)

    def optimise(self, job: Job) -> Path | Unwritable:
        result: Path | Unwritable = self._ask("optimise", job)
        return result

    def passes(self, job: Job) -> set[str]:
        return set(self._ask("passes", job))

    def setting(self, job: Job, skip: Iterable[str]) -> str:
        return str(self._ask("setting", replace(job, skip=frozenset(skip))))

    def _ask(self, function: str, job: Job, emit: Emit | None = None) -> Any:
        name, activity = self.tool.name, f"Running {self.tool.name}"
        child = self._child = self._child or _Child(self.tool.recorder, self.folder)
        child.send((function, job))
        self._runs += 1
        while True:
            match message := self._wait(child, activity):
                case Done(result):
                    return result
                case Failed(reason, bad_input=True):
                    raise GraphdbgError(_brief(reason))
                case Failed(reason):
                    raise ToolFault(f"{name} failed: {_brief(reason)}")
                case Started(rule):
                    activity = f"Running {name}: {rule.name}"
                    self._runs += 1
            if emit:
                emit(message)

    def _wait(self, child: _Child, activity: str) -> Any:
        deadline = time.monotonic() + self.time_limit
        while time.monotonic() < deadline:
            self.progress(activity, self._runs, None)
            with suppress(queue.Empty):
                if (message := child.messages.get(timeout=_POLL_SECONDS)) is not None:
                    return message
                problem = f"crashed: {_brief(child.cause_of_death())}"
                break
        else:
            problem = f"hung: it was stopped after {self.time_limit:g} s"
        self._stop()
        raise ToolFault(f"{self.tool.name} {problem}")

    def _stop(self) -> None:
        if self._child:
            self._child.stop()
            self._child = None


class _Child:
    """The process itself. `messages` gets what it says, and None when it has ended."""

    def __init__(self, recorder: str, folder: Path) -> None:
        self.messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._log = folder / "output.log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                # It finds its modules just where this process does, and nowhere else.
                [sys.executable, "-P", "-m", "graphdbg.recorders.worker", recorder],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                # Ctrl-C goes to graphdbg alone, which then ends this process.
                start_new_session=True,
            )
        threading.Thread(target=self._listen, args=(self._process.stdout,), daemon=True).start()

    def _listen(self, answers: IO[bytes]) -> None:
        try:
            with answers, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    self.messages.put(pickle.load(answers))
        finally:
            self.messages.put(None)

    def send(self, request: object) -> None:
        assert self._process.stdin
        # A process that has died says so through `messages`.
        with suppress(BrokenPipeError):
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()

    def cause_of_death(self) -> str:
        code = self._process.wait()
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        last_words = self._log.read_text(errors="replace").strip().splitlines()[-1:]
        return "; ".join([str(cause), *last_words])

    def stop(self) -> None:
        assert self._process.stdin
        if sys.platform != "win32" and self._process.poll() is None:
            # The whole group, since a recorder may have started a process to look ahead.
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        with suppress(BrokenPipeError):
            self._process.stdin.close()


def _brief(reason: str) -> str:
    return printable(reason if len(reason) <= _LONGEST_REASON else reason[:_LONGEST_REASON] + "...")
