"""The subprocess: it runs the requests on its input with one recorder, and answers on its output.

A request is the name of a `Recorder` function and a `Job`. The answer is any number of events,
then `Done` or `Failed`.
"""

from __future__ import annotations

import ctypes
import importlib
import multiprocessing
import os
import pickle
import signal
import sys
from collections.abc import Callable
from typing import Any

from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.recorders.protocol import Done, Emit, Failed, Job, Recorder

_PR_SET_PDEATHSIG = 1


def serve(recorder_name: str) -> None:
    _die_with_parent()
    # Tools print, from C++ too, so the answers move to a descriptor of their own.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(message: object) -> None:
        pickle.dump(message, answers)
        answers.flush()

    while True:
        try:
            function, job = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        try:
            send(Done(_run(_load(recorder_name), function, job, send)))
        except GraphdbgError as error:
            send(Failed(str(error), bad_input=True))
        except Exception as error:
            send(Failed(_root_cause(error)))


def _load(recorder_name: str) -> Any:
    try:
        return importlib.import_module(recorder_name)
    except ImportError as error:
        raise GraphdbgError(f"the tool is installed, but cannot be loaded: {error}") from None


def _run(recorder: Recorder, function: str, job: Job, emit: Emit) -> Any:
    known = recorder.passes(job) if job.skip else ()
    if unknown := job.skip.difference(known):
        raise unknown_name("pass", min(unknown), known)
    return recorder.record(job, emit) if function == "record" else getattr(recorder, function)(job)


def _root_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def _die_with_parent() -> None:
    """Elsewhere than on Linux, an orphan ends when it next writes to the closed pipe."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def survives(action: Callable[[], object], job: Job) -> bool:
    """Whether `action` ends well in a process of its own, so that a recorder can look ahead."""
    process = multiprocessing.Process(target=_rehearse, args=(action,))
    process.start()
    # Half, so that the answer is in before graphdbg gives up on this process.
    process.join(job.time_limit / 2)
    process.kill()
    process.join()
    return process.exitcode == 0


def _rehearse(action: Callable[[], object]) -> None:
    _die_with_parent()
    action()


if __name__ == "__main__":
    serve(sys.argv[1])
