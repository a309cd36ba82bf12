"""Slow work, kept off the thread that answers keys."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from graphdbg.progress import Progress

Result = TypeVar("Result")

# A frame that never comes must not stop the work for good.
_LONGEST_PAUSE = 0.25


class _Abandoned(BaseException):
    """Unwinds a job. It is no Exception, so that code which reports a rule's faults lets it by."""


@dataclass
class _Job:
    thread: threading.Thread = field(init=False)
    activity: tuple[str, int, int | None] = ("", 0, None)
    abandoned: bool = False


class Jobs:
    """Named jobs in daemon threads. Textual's own thread workers would hold up quitting.

    `deliver` runs a callback in the UI's thread. `fail` gets the errors that nobody else asks for.
    """

    def __init__(
        self, deliver: Callable[[Callable[[], None]], object], fail: Callable[[Exception], None]
    ) -> None:
        self._deliver, self._fail = deliver, fail
        self._running: dict[str, _Job] = {}
        self._may_run = threading.Event()
        self._may_run.set()

    def __contains__(self, name: str) -> bool:
        return name in self._running

    def __len__(self) -> int:
        return len(self._running)

    @property
    def activity(self) -> tuple[str, int, int | None] | None:
        """What the newest job that reports progress said last."""
        return next((j.activity for j in reversed(self._running.values()) if j.activity[0]), None)

    def start(
        self,
        name: str,
        work: Callable[[Progress], Result],
        done: Callable[[Result], object],
        failed: Callable[[Exception], object] | None = None,
    ) -> None:
        """Run `work`, in place of any job of that name, and then `done` in the UI's thread."""
        self.abandon(name)
        job = self._running[name] = _Job()

        def progress(activity: str, count: int, total: int | None) -> None:
            job.activity = activity, count, total
            if not self._may_run.is_set() and not self._may_run.wait(_LONGEST_PAUSE):
                self.resume()
            if job.abandoned:
                raise _Abandoned

        def finish(conclude: Callable[[], object]) -> None:
            if not job.abandoned:
                del self._running[name]
                conclude()

        def run() -> None:
            try:
                conclude = partial(done, work(progress))
            except _Abandoned:
                return
            except Exception as error:
                conclude = partial(failed or self._fail, error)
            self._deliver(partial(finish, conclude))

        job.thread = threading.Thread(target=run, name=name, daemon=True)
        job.thread.start()

    def abandon(self, name: str) -> None:
        if job := self._running.pop(name, None):
            job.abandoned = True

    def abandon_all(self) -> None:
        for name in list(self._running):
            self.abandon(name)

    def pause(self) -> None:
        """Hold each job at its next report, so that the UI has the interpreter to itself."""
        self._may_run.clear()

    def resume(self) -> None:
        self._may_run.set()

    def close(self) -> None:
        """Abandon all jobs, and give them a moment to stop what they have started."""
        threads = [job.thread for job in self._running.values()]
        self.abandon_all()
        self.resume()
        deadline = time.monotonic() + _LONGEST_PAUSE
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
