"""A small editor, so that a class needs nothing but the terminal. Leaving it always saves."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import TextArea

from graphdbg.errors import GraphdbgError
from graphdbg.learn import Workbook
from graphdbg.text import printable
from graphdbg.tui.rows import Bar
from graphdbg.tui.text import line

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger


_NOTICE_SECONDS = 15


class Editor(Screen[None]):
    """`brief` is the task, which stays in view."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+s", "close", priority=True)]

    app: Debugger

    def __init__(self, workbook: Workbook, copy: Path, brief: Sequence[Text]) -> None:
        super().__init__()
        self._workbook, self._copy, self._brief = workbook, copy, brief
        self._saved = copy.read_text(encoding="utf-8", errors="replace")
        self._area = TextArea.code_editor(self._saved, theme="css", soft_wrap=True)
        self._area.cursor_blink = False
        self._note = Bar()

    def compose(self) -> ComposeResult:
        self._area.border_title = line(self._copy.name)
        self._area.border_subtitle = "esc save and reload · ctrl+z undo"
        yield from (self._area, self._note)

    def on_mount(self) -> None:
        self._note.write([*self._brief, line((f"Your copy is {self._copy}", "dim"))])

    def action_close(self) -> None:
        try:
            self._save()
        except GraphdbgError as error:
            self._note.write([line((str(error), "wrong"))])
        else:
            self.dismiss()

    def on_unmount(self) -> None:
        """The app may be quit from here, and then there is no screen left to complain on."""
        with suppress(GraphdbgError):
            self._save()

    def _save(self) -> None:
        text = self._area.text
        if text == self._saved:
            return
        if kept := self._workbook.save(self._copy, text, self._saved):
            notice = f"The file had changed meanwhile. That version is now {kept.name}."
            self.app.notify(printable(notice), markup=False, timeout=_NOTICE_SECONDS)
        self._saved = text
