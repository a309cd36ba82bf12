"""The built-in lessons, in their order."""

from __future__ import annotations

from functools import cache
from importlib import resources
from pathlib import Path

from graphdbg.errors import unknown_name
from graphdbg.learn.lesson import Lesson
from graphdbg.learn.reader import read_lesson


@cache
def built_in() -> tuple[Lesson, ...]:
    folder = Path(str(resources.files(__package__) / "lessons"))
    return tuple(map(read_lesson, sorted(folder.glob("*.md"))))


def find_lesson(name: str) -> Lesson:
    """A built-in lesson by its number or name, or else the one in that file."""
    for number, lesson in enumerate(built_in(), 1):
        if name.lstrip("0") == str(number) or name == lesson.name:
            return lesson
    if not Path(name).suffix:
        raise unknown_name("lesson", name, [lesson.name for lesson in built_in()])
    return read_lesson(Path(name))
