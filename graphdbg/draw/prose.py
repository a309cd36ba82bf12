"""Lines of text that are wrapped with a hanging indent."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from rich.console import Console
from rich.text import Text

from graphdbg.draw.console import print_lines


class Labelled(Text):
    """A label and a text, whose further rows stand under its first when it is wrapped."""

    def __init__(self, label: Text, text: Text) -> None:
        super().__init__()
        self.label, self.body = label, text
        self.append_text(label).append_text(text)


def wrapped(text: Text, width: int) -> list[Text]:
    """The rows of `text`. A label that takes half the width is wrapped with the rest."""
    if text.cell_len <= width:
        return [text]
    label, body = Text(), text
    if isinstance(text, Labelled) and text.label.cell_len < width // 2:
        label, body = text.label, text.body
    first, *rest = body.wrap(_console(), max(width - label.cell_len, 1))
    return [label + first, *(Text(" " * label.cell_len) + row for row in rest)]


def print_prose(lines: Iterable[Text]) -> None:
    """A terminal gets the lines wrapped. A pipe gets them whole, to be searched."""
    console = Console()
    if console.is_terminal:
        lines = [row for text in lines for row in wrapped(text, console.width)]
    print_lines(console, [list(text.render(console)) for text in lines])


@cache
def _console() -> Console:
    return Console(color_system=None)
