"""The keys that a lesson adds to the debugger's, and the names by which its text calls them all."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from graphdbg.errors import unknown_name
from graphdbg.learn import Lesson
from graphdbg.learn.lesson import mistake
from graphdbg.tui import keys
from graphdbg.tui.keys import Command
from graphdbg.tui.learn import commands
from graphdbg.tui.state import Tab

if TYPE_CHECKING:
    from graphdbg.tui.learn.app import Tutor


LESSON_COMMANDS: list[Command[Tutor]] = [
    Command(".", "Go on, or answer the question", commands.go_on),
    Command(";", "Previous page", commands.go_back),
    Command("S", "Skip the task", commands.advance),
    Command("E", "Edit the rule file", commands.edit),
    Command("L", "Choose a lesson", commands.choose_lesson),
    Command("}", "Scroll the lesson down", partial(commands.scroll, rows=1)),
    Command("{", "Scroll the lesson up", partial(commands.scroll, rows=-1)),
]
SECTIONS: dict[str, Sequence[Command[Any]]] = {"Lesson": LESSON_COMMANDS, **keys.SECTIONS}

# A command's name is its title, up to the first comma, colon or semicolon.
KEY_OF = {re.split("[,:;]", each.title)[0]: key for key, each in keys.by_key(SECTIONS).items()}


def check_names(lesson: Lesson) -> None:
    """Raise if `lesson` names a command or a tab that there is not."""
    lesson.check_keys(KEY_OF)
    for page in lesson.pages:
        for tab in {page.show.get("tab"), page.goal.get("tab")} - {None, *Tab}:
            raise mistake(lesson.path, page.line, unknown_name("tab", str(tab), map(str, Tab)))
