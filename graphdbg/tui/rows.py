"""Widgets that paint their visible lines only, and that never ask for a new layout."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, cast

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from graphdbg.draw.prose import wrapped
from graphdbg.tui.looks import Ink
from graphdbg.tui.text import line

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger

WHEEL_ROWS = 3


class Framed(Widget):
    """A widget with a title, whose frame shows in which directions there is more.

    It is given its visible lines, and repaints those that differ from the last ones.
    """

    ALLOW_SELECT = False
    _title = Text()
    _more = ""
    _lines: Sequence[list[Segment]] = ()

    @property
    def ink(self) -> Ink:
        return cast("Debugger", self.app).ink

    def on_mount(self) -> None:
        self.auto_links = False

    def paint(self, lines: Sequence[list[Segment]]) -> None:
        pairs = enumerate(zip_longest(lines, self._lines))
        width = self.size.width
        if changed := [Region(0, y, width, 1) for y, (new, old) in pairs if new != old]:
            self._lines = lines
            self.refresh(*changed)

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual works these out anew on each access, which is a third of a frame if done by line.
        self._base, self._width = self.rich_style, self.size.width
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        segments = self._lines[y] if y < len(self._lines) else []
        strip = Strip(Segment.apply_style(segments, self._base))
        return strip.adjust_cell_length(self._width, self._base)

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
        (width, height), ink = self.size, self.ink
        if reveal and self.current is not None:
            margin = min(2, max(height - 1, 0) // 2)
            lowest = self.current + margin + 1 - height
            self.top = max(min(self.top, self.current - margin), lowest)
        self.top = max(min(self.top, self.count - height), 0)
        self.set_more(up=self.top > 0, down=self.top + height < self.count)
        visible = range(self.top, min(self.top + height, self.count))
        self.paint(
            [ink.segments(self._row(i, width), width, current=i == self.current) for i in visible]
        )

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
        rows = [row for text in self._paragraphs for row in wrapped(text, self.size.width)]
        self.show(len(rows), lambda index, _: rows[index])

    def on_resize(self) -> None:
        self._wrap()


class Bar(Page):
    """A page that is as high as its text, and gone while it has none."""

    def _wrap(self) -> None:
        self.display = bool(self._paragraphs)
        super()._wrap()
        self.styles.height = max(self.count, 1) if self.size else 1
