"""Questions about tensors, which are answered in the background and remembered."""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar, cast

from graphdbg.errors import GraphdbgError, describe_error
from graphdbg.evaluate import Inspector, Probe
from graphdbg.progress import Progress
from graphdbg.trace import Trace
from graphdbg.tui.jobs import Jobs

Answer = TypeVar("Answer")

_MOST_ANSWERS = 64

# While a key is held down, no question lasts this long, so no graph is run.
_SETTLING_SECONDS = 0.06


class Measurements:
    """A question is a function of an Inspector, its own arguments and a progress callback."""

    def __init__(self, trace: Trace, jobs: Jobs, answered: Callable[[], None]) -> None:
        self._trace, self._jobs, self._answered = trace, jobs, answered
        self._answers: OrderedDict[Hashable, Any] = OrderedDict()
        self._asked: dict[str, Hashable] = {}
        self._inspector: Inspector | None = None
        self._lock = threading.Lock()

    def ask(self, question: Callable[..., Answer], probe: Probe, *args: Hashable) -> Answer | None:
        """The answer, or None while it is being worked out. Raises what the question raised."""
        name, key = question.__name__, (question, probe.name, args)
        if key in self._answers:
            if isinstance(answer := self._answers[key], Exception):
                raise GraphdbgError(describe_error(answer))
            return cast(Answer, answer)
        if self._asked.get(name) != key or name not in self._jobs:
            self._asked[name] = key
            keep = partial(self._keep, key)
            self._jobs.start(name, partial(self.answer, question, probe, args), keep, keep)
        return None

    def answer(
        self,
        question: Callable[..., Answer],
        probe: Probe,
        args: tuple[Hashable, ...],
        progress: Progress,
    ) -> Answer:
        """Work out an answer, in a job's thread."""
        time.sleep(_SETTLING_SECONDS)
        with self._lock:
            progress("", 0, None)
            if self._inspector is None or self._inspector.feeds is not probe.feeds:
                self._inspector = Inspector(self._trace, probe.feeds)
            return question(self._inspector, *args, progress)

    def _keep(self, key: Hashable, answer: Any) -> None:
        self._answers[key] = answer
        if len(self._answers) > _MOST_ANSWERS:
            self._answers.popitem(last=False)
        self._answered()
