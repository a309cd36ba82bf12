"""The help page."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

from graphdbg.tui.rows import Page
from graphdbg.tui.text import line, padded

_COLUMN_WIDTH, _FRAME_COLUMNS = 50, 8


class Help(ModalScreen[None]):
    """Sections of lines, in as many columns as there is room for."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,question_mark,enter", "dismiss"),
        Binding("q", "app.quit"),
        Binding("up", "scroll(-1)"),
        Binding("down", "scroll(1)"),
        Binding("pageup", "scroll(-15)"),
        Binding("pagedown,space", "scroll(15)"),
    ]

    def __init__(self, sections: Sequence[Sequence[Text]]) -> None:
        super().__init__()
        self._sections = sections
        self._page = Page(classes="dialog")

    def compose(self) -> ComposeResult:
        yield self._page

    def on_resize(self) -> None:
        count = max(min((self.size.width - _FRAME_COLUMNS) // _COLUMN_WIDTH, 3), 1)
        columns: list[list[Text]] = [[] for _ in range(count)]
        for section in self._sections:
            min(columns, key=len).extend([*section, Text()])
        rows = zip_longest(*columns, fillvalue=Text())
        self._page.set_title(line("Keys", ("  ↑↓ scroll · esc close", "dim")))
        self._page.write([line(*(padded(cell, _COLUMN_WIDTH) for cell in row)) for row in rows])

    def action_scroll(self, rows: int) -> None:
        self._page.scroll_by(rows)

    def on_click(self) -> None:
        if self.is_active:
            self.dismiss()
