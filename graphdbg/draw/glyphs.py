"""Every character beyond ASCII that graphdbg draws, and what stands for it in plain ASCII."""

from __future__ import annotations

from typing import NamedTuple

from rich.cells import cell_len


class Frame(NamedTuple):
    """The border of a box. `inlet` and `outlet` are where wires meet it."""

    top_left: str
    top_right: str
    bottom_left: str
    bottom_right: str
    across: str
    side: str
    inlet: str
    outlet: str


ROUNDED = Frame(*"╭╮╰╯─│┴┬")
SQUARE = Frame(*"┌┐└┘─│┴┬")
DOUBLE = Frame(*"╔╗╚╝═║╧╤")
DASHED = Frame(*"╭╮╰╯┄┆┴┬")
HEAVY = Frame(*"┏┓┗┛━┃┷┯")

# On a border: a wire that is not in the picture, and an operand that the step rewires.
LOOSE_END = "○"
REWIRED = "▼"
ELLIPSIS = "…"

# Where a wire turns or branches, by whether it goes (up, down, left, right).
JOINTS = {
    (True, False, False, True): "╰",
    (True, False, True, False): "╯",
    (False, True, False, True): "╭",
    (False, True, True, False): "╮",
    (True, True, False, True): "├",
    (True, True, True, False): "┤",
    (True, False, True, True): "┴",
    (False, True, True, True): "┬",
    (True, True, True, True): "┼",
}

_STANDS_FOR = {
    "-": "─−–—┄╌╴╶▔▀",
    "|": "│┆╎║╵╷▏▎▍▕▊▋▌▐↕",
    "+": "├┤┬┴┼┌┐└┘╔╗╚╝╧╤┷┯✓±",
    ".": "╭╮·░▂",
    "'": "╰╯‘’",
    '"': "“”",
    "=": "═▅≡",
    "#": "┏┓┗┛━┃╸╺█▇▉■▓",
    ">": "→▶▸►»›≥⏎",
    "<": "←◀◂«‹≤",
    "^": "↑▲▴",
    "v": "↓▼▾",
    "~": "≈…",
    "x": "×",
    "X": "✗",
    "o": "○◦",
    "*": "●•◆▆",
    ":": "▃▄▒",
    "_": "▁",
    "2": "²",
    "u": "µ",
}


class _AsciiTable(dict[int, str]):
    def __missing__(self, code: int) -> str:
        return chr(code) if code < 128 else "?" * cell_len(chr(code))


_ASCII = _AsciiTable({ord(glyph): plain for plain, row in _STANDS_FOR.items() for glyph in row})


def to_ascii(text: str) -> str:
    """`text` in ASCII, as many cells wide as it was."""
    return text if text.isascii() else text.translate(_ASCII)
