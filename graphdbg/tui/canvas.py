"""A window on a picture, and a map that shows where in the picture the window is."""

from __future__ import annotations

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.geometry import Offset, Region
from textual.message import Message
from textual.strip import Strip

from graphdbg.draw import Box, Overlay, Picture
from graphdbg.tui.rows import WHEEL_ROWS, Framed
from graphdbg.tui.text import line

# Cells are about twice as high as they are wide.
COLUMNS_PER_ROW = 2


class Canvas(Framed):
    """Paints the part of a picture that lies under it, or a note if it has none.

    It only asks to be moved: the screen moves both panes together.
    """

    class Resized(Message):
        pass

    class Panned(Message):
        def __init__(self, by: Offset) -> None:
            super().__init__()
            self.by = by

    class Clicked(Message):
        def __init__(self, canvas: Canvas, box: Box | None, twice: bool) -> None:
            super().__init__()
            self.canvas, self.box, self.twice = canvas, box, twice

    picture: Picture | None = None
    overlay = Overlay()
    origin = Offset()
    note = Text()
    _dragged = False

    @property
    def window(self) -> Region:
        return Region(*self.origin, *self.size)

    def show(self, picture: Picture | None, overlay: Overlay, origin: Offset) -> None:
        if picture is self.picture and overlay is self.overlay and origin == self.origin:
            return
        self.picture, self.overlay, self.origin = picture, overlay, origin
        self._point_out_more()
        self.refresh()

    def on_resize(self) -> None:
        self._point_out_more()
        self.post_message(self.Resized())

    def _point_out_more(self) -> None:
        window, picture = self.window, self.picture
        self.set_more(
            up=picture is not None and window.y > 0,
            down=picture is not None and window.bottom < picture.height,
            left=picture is not None and window.x > 0,
            right=picture is not None and window.right < picture.width,
        )

    def render_line(self, y: int) -> Strip:
        width, height = self.size
        if self.picture is None:
            return self._note_line(y, width, height)
        x, top = self.origin
        segments = self.picture.line(top + y, self.ink.look, self.overlay, x, width)
        return Strip(Segment.apply_style(segments, self.rich_style), width)

    def _note_line(self, y: int, width: int, height: int) -> Strip:
        parts = self.note.split(allow_blank=True)
        rows = [row for part in parts for row in self.ink.wrapped(part, width - 2)]
        index = y - max(height - len(rows), 0) // 2
        row = rows[index] if 0 <= index < len(rows) else Text()
        indent = " " * ((width - row.cell_len) // 2)
        return self.ink.strip(line(indent, row), width, self.rich_style)

    def _wheel(self, event: events.MouseEvent, rows: int) -> None:
        sideways = event.shift or event.ctrl
        self.post_message(
            self.Panned(Offset(rows * COLUMNS_PER_ROW, 0) if sideways else Offset(0, rows))
        )

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._wheel(event, WHEEL_ROWS)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._wheel(event, -WHEEL_ROWS)

    def on_mouse_scroll_right(self) -> None:
        self.post_message(self.Panned(Offset(WHEEL_ROWS * COLUMNS_PER_ROW, 0)))

    def on_mouse_scroll_left(self) -> None:
        self.post_message(self.Panned(Offset(-WHEEL_ROWS * COLUMNS_PER_ROW, 0)))

    def on_mouse_down(self) -> None:
        self._dragged = False

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button and event.delta:
            self._dragged = True
            self.post_message(self.Panned(-event.delta))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and self.picture is not None and not self._dragged:
            box = self.picture.box_at(*(self.origin + offset))
            self.post_message(self.Clicked(self, box, event.chain == 2))


class Minimap(Framed):
    """All of a canvas's picture at a glance. A click moves the canvas there."""

    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas
        self._lines: list[list[Segment]] = []

    def render_lines(self, crop: Region) -> list[Strip]:
        canvas = self._canvas
        if canvas.picture is not None and self.size:
            self._lines = canvas.picture.minimap(
                *self.size, canvas.window, self.ink.look, canvas.overlay
            )
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        segments = self._lines[y] if y < len(self._lines) else []
        strip = Strip(Segment.apply_style(segments, self.rich_style))
        return strip.adjust_cell_length(self.size.width, self.rich_style)

    def on_click(self, event: events.Click) -> None:
        offset, canvas = event.get_content_offset(self), self._canvas
        if offset is not None and canvas.picture is not None:
            x, y = canvas.picture.minimap_point(*self.size, *offset)
            middle_x, middle_y = canvas.window.center
            self.post_message(Canvas.Panned(Offset(x - int(middle_x), y - int(middle_y))))
