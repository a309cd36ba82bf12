"""The debugger with a lesson in it. Importing this package does not import Textual; `run` does."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from graphdbg.learn import Lesson
from graphdbg.tui import launch

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger


def run(lesson: Lesson, theme: str | Path | None = None, ascii: bool = False) -> None:
    """Teach `lesson` until the user quits. This runs its rule files."""

    def make_app() -> Debugger:
        from graphdbg.draw import make_look
        from graphdbg.tui.learn.app import Tutor

        return Tutor(lesson, make_look(theme, ascii))

    launch(make_app)
