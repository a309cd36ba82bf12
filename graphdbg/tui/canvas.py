"""A window on a picture, and a map that shows where in the picture the window is."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text
from textual import events
from textual.geometry import Offset, Region
from textual.message import Message

from graphdbg.draw import Box, Overlay, Picture
from graphdbg.draw.prose import wrapped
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
    _state: tuple[object, ...] = ()
    _dragged = False

    @property
    def window(self) -> Region:
        return Region(*self.origin, *self.size)

    def show(self, picture: Picture, overlay: Overlay, origin: Offset) -> None:
        state = picture, overlay, origin, self.size, self.ink
        if state == self._state:
            return
        self.picture, self.overlay, self.origin, self._state = picture, overlay, origin, state
        window, look = self.window, self.ink.look
        self.paint(
            [picture.line(y, look, overlay, window.x, window.width) for y in window.line_range]
        )
        self.set_more(
            up=window.y > 0,
            down=window.bottom < picture.height,
            left=window.x > 0,
            right=window.right < picture.width,
        )

    def show_note(self, note: Sequence[Text]) -> None:
        """Lines of text in the middle, in place of a picture."""
        self.picture, self._state = None, ()
        (width, height), ink = self.size, self.ink
        rows = [row for text in note for row in wrapped(text, width - 2)]
        rows = [Text()] * ((height - len(rows)) // 2) + rows
        self.paint(
            [ink.segments(line(" " * ((width - row.cell_len) // 2), row), width) for row in rows]
        )
        self.set_more(up=False, down=False)

    def on_resize(self) -> None:
        self.post_message(self.Resized())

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

    def follow(self) -> None:
        canvas, size = self._canvas, self.size
        if self.display and size and canvas.picture is not None:
            self.paint(canvas.picture.minimap(*size, canvas.window, self.ink.look, canvas.overlay))

    def on_resize(self) -> None:
        self.follow()

    def on_click(self, event: events.Click) -> None:
        offset, canvas = event.get_content_offset(self), self._canvas
        if offset is not None and canvas.picture is not None:
            x, y = canvas.picture.minimap_point(*self.size, *offset)
            middle_x, middle_y = canvas.window.center
            self.post_message(Canvas.Panned(Offset(x - int(middle_x), y - int(middle_y))))
