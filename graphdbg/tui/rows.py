"""Widgets that paint their visible lines only, and that never ask for a new layout."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, cast

from rich.text import Text
from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from graphdbg.tui.looks import Ink
from graphdbg.tui.text import line

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger

WHEEL_ROWS = 3


class Framed(Widget):
    """A widget with a title, whose frame shows in which directions there is more."""

    ALLOW_SELECT = False
    _title = Text()
    _more = ""

    @property
    def ink(self) -> Ink:
        return cast("Debugger", self.app).ink

    def on_mount(self) -> None:
        self.auto_links = False

    def set_title(self, title: Text) -> None:
        title = self.ink.resolved(title)
        if title != self._title:
            self.border_title = self._title = title

    def set_more(self, *, up: bool, down: bool, left: bool = False, right: bool = False) -> None:
        more = "←" * left + "↑" * up + "↓" * down + "→" * right
        if more != self._more:
            self._more = more
            self.border_subtitle = line(more) if more else None


class Rows(Framed):
    """Any number of rows, each made when it comes into view. One of them may be the current."""

    class Clicked(Message):
        def __init__(self, rows: Rows, index: int) -> None:
            super().__init__()
            self.rows, self.index = rows, index

    count = 0
    top = 0
    current: int | None = None
    _row: Callable[[int, int], Text]

    def show(self, count: int, row: Callable[[int, int], Text], current: int | None = None) -> None:
        """`row` gives the text of an index at a width. A new `current` is scrolled into view."""
        moved = current != self.current
        self.count, self._row, self.current = count, row, current
        self._scroll(reveal=moved)

    def scroll_by(self, rows: int) -> None:
        self.top += rows
        self._scroll(reveal=False)

    def _scroll(self, *, reveal: bool) -> None:
        height = self.size.height
        if reveal and self.current is not None:
            margin = min(2, max(height - 1, 0) // 2)
            lowest = self.current + margin + 1 - height
            self.top = max(min(self.top, self.current - margin), lowest)
        self.top = max(min(self.top, self.count - height), 0)
        self.set_more(up=self.top > 0, down=self.top + height < self.count)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index, width, style = self.top + y, self.size.width, self.rich_style
        if index >= self.count:
            return Strip.blank(width, style)
        if index == self.current:
            style += self.ink.styles["current"]
        return self.ink.strip(self._row(index, width), width, style)

    def on_resize(self) -> None:
        self.top = 0 if self.current is not None else self.top
        self._scroll(reveal=True)

    def on_mouse_scroll_down(self) -> None:
        self.scroll_by(WHEEL_ROWS)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_by(-WHEEL_ROWS)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and self.top + offset.y < self.count:
            self.post_message(self.Clicked(self, self.top + offset.y))


class Page(Rows):
    """Paragraphs, wrapped to the width of the widget."""

    _paragraphs: Sequence[Text] = ()

    def write(self, paragraphs: Sequence[Text]) -> None:
        if paragraphs[:1] != self._paragraphs[:1]:
            self.top = 0
        self._paragraphs = paragraphs
        self._wrap()

    def _wrap(self) -> None:
        rows = [row for text in self._paragraphs for row in self.ink.wrapped(text, self.size.width)]
        self.show(len(rows), lambda index, _: rows[index])

    def on_resize(self) -> None:
        self._wrap()


class Bar(Page):
    """A page that is as high as its text, and gone while it has none."""

    def _wrap(self) -> None:
        self.display = bool(self._paragraphs)
        super()._wrap()
        self.styles.height = max(self.count, 1) if self.size else 1
