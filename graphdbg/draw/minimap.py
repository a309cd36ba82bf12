"""A whole picture in a few cells: shades for boxes, glyphs for marks, the viewport lit."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from graphdbg.draw.overlay import Mark
from graphdbg.draw.painter import Painter
from graphdbg.draw.sheet import Sheet


class Grid(NamedTuple):
    """A picture `width` by `height`, scaled to `columns` by `rows`. `filled` cells hold boxes."""

    columns: int
    rows: int
    width: int
    height: int
    filled: set[tuple[int, int]]

    def cell(self, x: int, y: int) -> tuple[int, int]:
        return x * self.columns // self.width, y * self.rows // self.height

    def point(self, column: int, row: int) -> tuple[int, int]:
        x = (2 * column + 1) * self.width // (2 * max(self.columns, 1))
        return x, (2 * row + 1) * self.height // (2 * max(self.rows, 1))


@lru_cache(maxsize=1)
def grid_of(sheet: Sheet, columns: int, rows: int) -> Grid:
    grid = Grid(columns, rows, max(sheet.width, 1), max(sheet.height, 1), set())
    for box in sheet.geometry.boxes:
        y = box.center[1]
        (left, row), (right, _) = grid.cell(box.x, y), grid.cell(box.x + box.width - 1, y)
        grid.filled.update((column, row) for column in range(left, right + 1))
    return grid


def paint_map(
    painter: Painter, grid: Grid, viewport: tuple[int, int, int, int]
) -> list[list[Segment]]:
    look = painter.look
    x, y, width, height = viewport
    (left, top), (right, bottom) = grid.cell(x, y), grid.cell(x + width - 1, y + height - 1)
    lit = Style(bgcolor=look.theme.colors["selection"]) if look.color else Style()

    signs: dict[tuple[int, int], tuple[str, str]] = {}
    # The mark that matters most is drawn last.
    for wanted in reversed(Mark):
        cells = (grid.cell(*box.center) for box, mark in painter.marks.items() if mark is wanted)
        signs |= dict.fromkeys(cells, (wanted.glyph, wanted.role))
    if painter.selected:
        signs[grid.cell(*painter.selected.center)] = "◆", "accent"

    def segment(column: int, row: int) -> Segment:
        seen = left <= column <= right and top <= row <= bottom
        if (column, row) in grid.filled:
            shade = ("▓", "box") if seen else ("░", "edge")
        else:
            shade = ("·" if seen else " ", "border")
        glyph, role = signs.get((column, row), shade)
        return Segment(look.text(glyph), look.style(role) + (lit if seen else None))

    return [[segment(column, row) for column in range(grid.columns)] for row in range(grid.rows)]
