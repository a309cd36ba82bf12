"""The elements of a slice, as a table that follows the cursor."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum
from functools import partial
from typing import Any

import numpy as np
from rich.text import Text
from textual.geometry import Size

from graphdbg.evaluate.blocks import Derived, Field
from graphdbg.evaluate.difference import subtracted
from graphdbg.evaluate.measures import is_numeric
from graphdbg.graph import Array
from graphdbg.tui.bars import figure
from graphdbg.tui.inspector.pane import Pane
from graphdbg.tui.inspector.plane import Plane
from graphdbg.tui.inspector.reading import Reading, Side
from graphdbg.tui.text import line, padded

_DIGITS = 5
_FLOAT_CELLS = 11
_STRING_CELLS = 18


class Listing(StrEnum):
    BOTH = "before and after"
    BEFORE = "before"
    AFTER = "after"
    DIFFERENCE = "after − before"


def listings(reading: Reading) -> list[Listing]:
    """Those that make sense for these tensors, the most telling first."""
    sides = {Listing.AFTER: reading.after, Listing.BEFORE: reading.before}
    alone = [listing for listing, side in sides.items() if side.array is not None]
    if not (reading.difference and reading.difference.differing):
        return alone or [Listing.AFTER]
    return [Listing.BOTH, *alone, *[Listing.DIFFERENCE] * (reading.distances is not None)]


class Grid(Pane):
    """An element whose error is over the limit has a ✗, and one that differs less a ≈."""

    _corner = (0, 0)
    page = 1

    def list_values(self, reading: Reading, listing: Listing, plane: Plane) -> None:
        sides = {Listing.BEFORE: [reading.before], Listing.AFTER: [reading.after]}
        shown = sides.get(listing, list(reading.sides))
        layers: dict[str, Field] = {
            side.label: plane.cut(side.array) for side in shown if side.array is not None
        }
        errors, cells = None, max(map(_cells_for, shown))
        if reading.difference:
            cuts = [plane.cut(array) for array in reading.arrays]
            errors = Derived(reading.difference.measure, *cuts)
            if listing is Listing.DIFFERENCE:
                layers, cells = {listing: Derived(subtracted, *cuts)}, _FLOAT_CELLS
        cells = max(cells, len(str(plane.size[1])))
        self.draw(partial(self._table, layers, errors, plane, cells, reading.limit))

    def _table(
        self,
        layers: Mapping[str, Field],
        errors: Derived | None,
        plane: Plane,
        cells: int,
        limit: float,
        size: Size,
    ) -> list[Text]:
        labels = [f" {name:6}" * (len(layers) > 1) for name in layers]
        digits = len(str(plane.size[0] - 1))
        margin = digits + len(labels[0]) + 1
        self.page = max((size.height - 1) // len(layers), 1)
        rows, columns = self._follow(
            plane, (self.page, max((size.width - margin) // (cells + 2), 1))
        )
        region = slice(rows.start, rows.stop), slice(columns.start, columns.stop)
        blocks = [layer[region] for layer in layers.values()]
        wrong = errors[region] if errors else np.zeros(blocks[0].shape)

        def cell(block: Array, row: int, column: int) -> Text:
            at = row - rows.start, column - columns.start
            sign, role = _sign(wrong[at], limit) if block is blocks[-1] else (" ", "dim")
            text = line(" ", _fitted(block[at], cells), sign)
            text.stylize("chosen" if (row, column) == plane.cell else role, 1)
            text.apply_meta({"element": plane.on(row, column).cursor})
            return text

        heads = [
            (f"{column:>{cells + 1}} ", "key" if column == plane.cell[1] else "shape")
            for column in columns
        ]
        lines = [line(" " * margin, *heads)]
        for row in rows:
            role = "key" if row == plane.cell[0] else "shape"
            for label, block in zip(labels, blocks, strict=True):
                number = f"{row if block is blocks[0] else '':>{digits}}", role
                values = (cell(block, row, column) for column in columns)
                lines.append(line(number, (label, "dim"), " ", *values))
        return lines

    def _follow(self, plane: Plane, room: tuple[int, int]) -> tuple[range, range]:
        """The rows and columns in view. They move only as far as the cursor pushes them."""
        rows, columns = (
            range(first := max(min(start, at, size - fit), at - fit + 1, 0), min(first + fit, size))
            for start, at, size, fit in zip(self._corner, plane.cell, plane.size, room, strict=True)
        )
        self._corner = rows.start, columns.start
        more = {"down": rows.stop < plane.size[0], "right": columns.stop < plane.size[1]}
        self.set_more(up=rows.start > 0, left=columns.start > 0, **more)
        return rows, columns


def _sign(error: float, limit: float) -> tuple[str, str]:
    return ("✗", "wrong") if error > limit else ("≈", "changed") if error else (" ", "text")


def _fitted(element: Any, cells: int) -> Text:
    """At the right of exactly `cells` cells."""
    text = line(figure(element, _DIGITS))
    return padded(line(" " * (cells - text.cell_len), text), cells)


def _cells_for(side: Side) -> int:
    array, summary = side.array, side.summary
    if array is None or summary is None or not is_numeric(array):
        return _STRING_CELLS
    if array.dtype == bool:
        return len("False")
    if summary.extent and isinstance(summary.extent.low, int):
        return max(len(str(end)) for end in summary.extent)
    return _FLOAT_CELLS * (2 if array.dtype.kind == "c" else 1) + (array.dtype == np.float64)
