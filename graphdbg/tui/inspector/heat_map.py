"""A slice of a tensor as a picture, which is shrunk or stretched to its pane."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from rich.segment import Segment
from textual import events
from textual.strip import Strip

from graphdbg.evaluate.blocks import BLOCK_ELEMENTS, Field, bin_of, bin_start, shrunk
from graphdbg.graph import Array
from graphdbg.progress import silent
from graphdbg.tui.inspector.pane import Pane, Pointed
from graphdbg.tui.inspector.plane import Plane
from graphdbg.tui.inspector.shades import Shades
from graphdbg.tui.text import line

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger

# The ruler above, the scale and what is off it below, and the pointer at the left.
_OTHER_ROWS, _OTHER_COLUMNS = 3, 1
_WIDEST_ELEMENT = 8


@dataclass(frozen=True)
class Layer:
    """A matrix to paint. While its `source` and its slice stay, so do its elements."""

    source: object
    matrix: Field
    plane: Plane
    shades: Shades
    cutoff: float = math.inf


class HeatMap(Pane):
    """Shows a layer, or as any pane some text in its place."""

    app: Debugger

    _layer: Layer | None = None
    _asked: object = None
    _shrunk: Array | None = None

    def show(self, layer: Layer) -> None:
        self._layer = layer
        self.repaint()

    def note(self, text: str) -> None:
        self._layer = self._asked = self._shrunk = None
        self.app.jobs.abandon(self._job)
        super().note(text)

    def repaint(self) -> None:
        layer = self._layer
        if layer is None or not self.size:
            super().repaint()
            return
        bins = self._room(layer)
        if (key := (layer.source, layer.plane.slice, bins)) != self._asked:
            self._asked, self._shrunk = key, None
            self._shrink(layer.matrix, bins)
        if self._shrunk is None:
            self.paint([self.ink.segments(line((" …", "dim")), self.size.width)])
        else:
            self.paint(self._picture(layer, layer.shades.of(self._shrunk, layer.cutoff)))

    def bins(self, plane: Plane) -> tuple[int, ...]:
        """How many rows and columns of the picture can be told apart."""
        return tuple(map(min, plane.size, self._room(self._layer))) if self._layer else plane.size

    def on_unmount(self) -> None:
        self.app.jobs.abandon(self._job)

    def on_click(self, event: events.Click) -> None:
        offset, layer = event.get_content_offset(self), self._layer
        if offset is None or layer is None or self._shrunk is None:
            return
        pixel = (offset.y - 1) * (1 + layer.shades.has_halves), offset.x - _OTHER_COLUMNS
        along = zip(pixel, self._stretch(layer), layer.plane.size, self._shrunk.shape, strict=True)
        cell = (bin_start(at // stretch, size, bins) for at, stretch, size, bins in along)
        self.post_message(Pointed(layer.plane.on(*cell).cursor))

    def _picture(self, layer: Layer, levels: Array) -> list[list[Segment]]:
        shades, width = layer.shades, self.size.width
        (tall, wide), per_line = self._stretch(layer), 1 + shades.has_halves
        cursor = zip(layer.plane.cell, layer.plane.size, levels.shape, strict=True)
        row, column = (bin_of(*along) for along in cursor)
        x, y = column * wide + (wide - 1) // 2, (row * tall + (tall - 1) // 2) // per_line
        pixels = levels.repeat(tall, axis=0).tolist()
        lines = []
        for top in range(0, len(pixels), per_line):
            lower = pixels[min(top + per_line, len(pixels)) - 1]
            runs = groupby(zip(pixels[top], lower, strict=True))
            lines.append([shades.cells(*pair, len(list(run)) * wide) for pair, run in runs])
        strip = Strip(lines[y])
        lines[y] = [*strip.crop(0, x), shades.marked(levels[row, column]), *strip.crop(x + 1)]
        pointer = Segment("▶", self.ink.styles["accent"])
        texts = (
            line(" " * x, ("▼", "accent")),
            shades.scale(width - _OTHER_COLUMNS),
            shades.oddities(levels),
        )
        ruler, *legend = (self.ink.segments(line(" ", text), width) for text in texts)
        marked = ([pointer if i == y else Segment(" "), *cells] for i, cells in enumerate(lines))
        return [ruler, *marked, *legend]

    @property
    def _job(self) -> str:
        return f"map {self.id}"

    def _room(self, layer: Layer) -> tuple[int, int]:
        width, height = self.size
        rows = max(height - _OTHER_ROWS, 1) * (1 + layer.shades.has_halves)
        return rows, max(width - _OTHER_COLUMNS, 1)

    def _stretch(self, layer: Layer) -> tuple[int, int]:
        """How many pixels high and wide one element is."""
        (rows, columns), (high, wide) = layer.plane.size, self._room(layer)
        tallest = _WIDEST_ELEMENT // (1 if layer.shades.has_halves else 2)
        return max(min(high // rows, tallest), 1), max(min(wide // columns, _WIDEST_ELEMENT), 1)

    def _shrink(self, matrix: Field, bins: tuple[int, int]) -> None:
        """At once if it is small, so that stepping through slices does not flicker."""

        def done(numbers: Array) -> None:
            self._shrunk = numbers
            self.repaint()

        self.app.jobs.abandon(self._job)
        if math.prod(matrix.shape) <= BLOCK_ELEMENTS:
            self._shrunk = shrunk(matrix, bins, silent)
        else:
            self.app.jobs.start(self._job, partial(shrunk, matrix, bins), done)
