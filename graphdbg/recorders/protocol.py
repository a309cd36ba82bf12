"""What passes between graphdbg and the subprocess in which a tool runs.

Each tool has a module that is a `Recorder`. Only the subprocess imports it, so it may import the
tool at the top, patch it, print and crash.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from graphdbg.graph import Array
from graphdbg.trace import RuleInfo

# Seconds that one pass may take. The slowest seen on a 32-layer model took about 20.
TIME_LIMIT = 300.0


@dataclass(frozen=True)
class Job:
    """One run of a tool. `model` is only to be read; `folder` is new, and the job's to write in."""

    model: Path
    folder: Path
    level: str | None = None
    skip: frozenset[str] = frozenset()
    feeds: Mapping[str, Array] | None = None
    dims: Mapping[str, int] = field(default_factory=dict)
    time_limit: float = TIME_LIMIT


@dataclass(frozen=True)
class Started:
    """The pass that is at work now, and is blamed if the tool crashes or hangs."""

    rule: RuleInfo


@dataclass(frozen=True)
class Snapshot:
    """The model after a pass, as an ONNX or an NNEF file.

    Where the pass applies rules of its own, `authors` has the rule that removed or made a node,
    by the name of the node or of its output.
    """

    rule: RuleInfo
    path: Path
    authors: Mapping[str, RuleInfo] = field(default_factory=dict)


@dataclass(frozen=True)
class Opaque:
    """A pass whose result the tool cannot write. It becomes one step with an empty patch."""

    rule: RuleInfo
    title: str
    details: Mapping[str, Any] = field(default_factory=dict)
    fault: str | None = None


@dataclass(frozen=True)
class Note:
    """Something that a reader should know about the whole trace."""

    text: str


@dataclass(frozen=True)
class Unwritable:
    """A result that the tool cannot write: the type of each of its operators.

    Inputs, constants and operators that only move or cast data are left out.
    """

    operators: Sequence[str]


@dataclass(frozen=True)
class Done:
    result: Any


@dataclass(frozen=True)
class Failed:
    reason: str
    bad_input: bool = False


Event = Started | Snapshot | Opaque | Note
Emit = Callable[[Event], None]


class Recorder(Protocol):
    """A tool's module. A `GraphdbgError` from it means bad input; any other error is a crash."""

    def passes(self, job: Job) -> Collection[str]:
        """The names that `job.skip` may hold."""

    def setting(self, job: Job) -> str:
        """What a user of the tool writes to switch off the passes in `job.skip`."""

    def optimise(self, job: Job) -> Path | Unwritable:
        """The tool's own result, as it makes it when nothing records it."""

    def record(self, job: Job, emit: Emit) -> None:
        """Run the tool and emit what it does. The last snapshot is what `optimise` gives."""
