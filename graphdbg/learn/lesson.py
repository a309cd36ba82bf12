"""A lesson as a value: pages of text, each with a trace to look at and something to do."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from graphdbg.errors import GraphdbgError, unknown_name


class Span(NamedTuple):
    """A run of text. That of a "key" is the name of a command, which is shown as its key."""

    text: str
    kind: Literal["plain", "strong", "code", "key"]
    line: int


Prose: TypeAlias = tuple[Span, ...]


@dataclass(frozen=True)
class Answer:
    text: Prose
    is_right: bool
    reply: Prose = ()


@dataclass(frozen=True)
class Setup:
    """What makes a page's trace. Files are paths, and samples and rules are names.

    `edit` is the one of `rules` that the learner works on, in a copy.
    """

    models: tuple[str | Path, ...] = ()
    rules: tuple[str | Path, ...] | None = None
    skip: tuple[str, ...] = ()
    inputs: Path | None = None
    edit: Path | None = None


@dataclass(frozen=True)
class Page:
    """`show` is the view that it opens with. It asks for a `goal`, one of `answers`, or nothing."""

    title: str
    line: int
    setup: Setup
    text: tuple[Prose, ...] = ()
    task: Prose = ()
    hint: Prose = ()
    done: Prose = ()
    answers: tuple[Answer, ...] = ()
    show: Mapping[str, Any] = field(default_factory=dict)
    goal: Mapping[str, Any] = field(default_factory=dict)

    def spans(self) -> Iterator[Span]:
        for prose in (*self.text, self.task, self.hint, self.done):
            yield from prose
        for answer in self.answers:
            yield from (*answer.text, *answer.reply)


@dataclass(frozen=True)
class Lesson:
    path: Path
    title: str
    summary: str
    pages: tuple[Page, ...]

    @property
    def name(self) -> str:
        """ "silu", for 02-silu.md."""
        number, _, rest = self.path.stem.partition("-")
        return rest if number.isdecimal() and rest else self.path.stem

    @property
    def code(self) -> list[Path]:
        """The Python files that taking this lesson runs."""
        specs = (spec for page in self.pages for spec in page.setup.rules or ())
        return list(dict.fromkeys(spec for spec in specs if isinstance(spec, Path)))

    def check_keys(self, commands: Collection[str]) -> None:
        """Raise unless each key in the text is that of one of `commands`."""
        for page in self.pages:
            for span in page.spans():
                if span.kind == "key" and span.text not in commands:
                    error = unknown_name("command", span.text, commands)
                    raise mistake(self.path, span.line, error)


def mistake(path: Path, line: int, what: object) -> GraphdbgError:
    return GraphdbgError(f"{path}:{line}: {what}")
