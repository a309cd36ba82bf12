"""A diagram that is laid out: it paints any line alone, and says what is where."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from typing import Literal, TypeAlias

from rich.segment import Segment

from graphdbg.draw.diagram import Detail, Key, Status
from graphdbg.draw.geometry import Box, Geometry
from graphdbg.draw.look import Look
from graphdbg.draw.minimap import grid_of, paint_map
from graphdbg.draw.overlay import NO_OVERLAY, Overlay
from graphdbg.draw.painter import Painter
from graphdbg.draw.sheet import Sheet

Direction: TypeAlias = Literal["up", "down", "left", "right"]


class Picture(Sheet):
    def __init__(self, geometry: Geometry, width: int, height: int, detail: Detail) -> None:
        super().__init__(geometry, width, height, detail)
        self._last_painter: Painter | None = None

    def _painter(self, look: Look, overlay: Overlay) -> Painter:
        painter = self._last_painter
        if painter is None or painter.look != look or painter.overlay is not overlay:
            painter = self._last_painter = Painter(self, look, overlay)
        return painter

    def line(
        self,
        y: int,
        look: Look,
        overlay: Overlay = NO_OVERLAY,
        x: int = 0,
        width: int | None = None,
    ) -> list[Segment]:
        """Exactly `width` cells of row `y`, from `x`. What lies outside the picture is blank."""
        return self._painter(look, overlay).line(y, x, self.width - x if width is None else width)

    def text(self, look: Look, overlay: Overlay = NO_OVERLAY) -> str:
        """The whole picture, without styles."""
        lines = (self.line(y, look, overlay) for y in range(self.height))
        return "\n".join("".join(segment.text for segment in line).rstrip() for line in lines)

    def minimap(
        self,
        columns: int,
        rows: int,
        viewport: tuple[int, int, int, int],
        look: Look,
        overlay: Overlay = NO_OVERLAY,
    ) -> list[list[Segment]]:
        """The picture in a few cells, with the (x, y, width, height) that is on screen lit."""
        return paint_map(self._painter(look, overlay), grid_of(self, columns, rows), viewport)

    def minimap_point(self, columns: int, rows: int, column: int, row: int) -> tuple[int, int]:
        """The cell of the picture that a cell of its minimap stands for."""
        return grid_of(self, columns, rows).point(column, row)

    @cached_property
    def focus(self) -> Box | None:
        """What to show first: where the patch ends, or else the top of the picture."""
        boxes = self.geometry.boxes
        touched = [box for box in boxes if box.card.status.sign]
        touched = touched or [box for box in boxes if box.card.rewired]
        if touched:
            return touched[-1]
        plain = (box for box in boxes if box.card.status is Status.PLAIN)
        return next(plain, boxes[0] if boxes else None)

    def sources(self, box: Box) -> list[Box]:
        return list(dict.fromkeys(self.boxes[wire[0]] for wire in box.card.inputs if wire))

    def targets(self, box: Box) -> list[Box]:
        return self._targets.get(box.key, [])

    @cached_property
    def _targets(self) -> dict[Key, list[Box]]:
        targets = defaultdict(list)
        for box in self.geometry.boxes:
            for source in self.sources(box):
                targets[source.key].append(box)
        return targets

    def neighbour(self, box: Box, direction: Direction) -> Box | None:
        """Up and down go along the straightest wire; left and right, to the nearest box there."""
        x, y = box.center
        if direction in ("up", "down"):
            joined = self.sources(box) if direction == "up" else self.targets(box)
            return min(joined, key=lambda b: (abs(b.y - box.y), abs(b.center[0] - x)), default=None)
        sign = 1 if direction == "right" else -1
        beside = [other for other in self.geometry.boxes if (other.center[0] - x) * sign > 0]
        return min(beside, key=lambda b: (abs(b.center[1] - y), abs(b.center[0] - x)), default=None)
