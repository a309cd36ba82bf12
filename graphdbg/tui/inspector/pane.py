"""A pane whose text depends on its size."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from rich.text import Text
from textual.geometry import Size
from textual.message import Message

from graphdbg.draw.prose import wrapped
from graphdbg.evaluate.blocks import Index
from graphdbg.tui.rows import Framed
from graphdbg.tui.text import line

Drawing: TypeAlias = Callable[[Size], Sequence[Text]]


class Pointed(Message):
    """The user has clicked on an element."""

    def __init__(self, index: Index) -> None:
        super().__init__()
        self.index = index


class Pane(Framed):
    _drawing: Drawing | None = None

    def draw(self, drawing: Drawing) -> None:
        self._drawing = drawing
        self.repaint()

    def note(self, text: str) -> None:
        self.draw(lambda size: wrapped(line((text, "dim")), size.width))

    def repaint(self) -> None:
        if self._drawing and (size := self.size):
            lines = self._drawing(size)[: size.height]
            self.paint([self.ink.segments(text, size.width) for text in lines])

    def on_resize(self) -> None:
        self.repaint()
