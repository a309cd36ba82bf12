"""Text as terminal cells: cut to a width, and spread over them."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from graphdbg.draw.diagram import Card, Detail
from graphdbg.draw.glyphs import ELLIPSIS
from graphdbg.text import printable

_WIDEST_LABEL = {Detail.TINY: 20, Detail.SLIM: 24, Detail.COMPACT: 24, Detail.FULL: 44}
_WIDEST_NOTE = 34
_LEAST_ARGUMENTS = 4

# Terminals disagree on whether this makes the character before it wide.
_EMOJI_SELECTOR = "\ufe0f"


class Caption(NamedTuple):
    """A card's text at one zoom level. `width` is that of the title and arguments together."""

    title: str
    arguments: str
    width: int
    note: str
    note_width: int


def shorten(text: str, width: int) -> str:
    """`text`, made safe to print and cut to at most `width` cells."""
    text = printable(text).replace(_EMOJI_SELECTOR, "")
    return text if cell_len(text) <= width else set_cell_size(text, width - 1).rstrip() + ELLIPSIS


def caption(card: Card, detail: Detail) -> Caption:
    return _caption(card.status.sign + card.title, card.arguments, card.note, detail)


@lru_cache(maxsize=4096)
def _caption(title: str, arguments: str, note: str, detail: Detail) -> Caption:
    title = shorten(title, _WIDEST_LABEL[detail])
    spare = _WIDEST_LABEL[detail] - cell_len(title) - 1
    shown = arguments and detail != Detail.TINY and spare >= _LEAST_ARGUMENTS
    arguments = " " + shorten(arguments, spare) if shown else ""
    note = "" if detail == Detail.TINY else shorten(note, _WIDEST_NOTE)
    return Caption(title, arguments, cell_len(title) + cell_len(arguments), note, cell_len(note))


def spread(text: str) -> list[str]:
    """One string for each cell. The second cell of a wide character is empty."""
    if text.isascii():
        return list(text)
    cells: list[str] = []
    for character in text:
        if width := cell_len(character):
            cells += [character, ""][:width]
        elif cells:
            cells[-1 if cells[-1] else -2] += character
    return cells
