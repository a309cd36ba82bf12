"""Paints one row of a sheet.

Wires that only cross are drawn `─│─`, the vertical one unbroken. Any joint, `┼` too, is one wire.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from graphdbg.draw import glyphs
from graphdbg.draw.cells import caption, spread
from graphdbg.draw.diagram import Detail, Group, Status, Summary, Wire
from graphdbg.draw.geometry import Box, Drop, Track
from graphdbg.draw.look import Look
from graphdbg.draw.overlay import Mark, Overlay
from graphdbg.draw.sheet import Sheet
from graphdbg.graph import Node

_BOLD, _UNDERLINE, _REVERSE = Style(bold=True), Style(underline=True), Style(reverse=True)
_HEAT_BARS = "▁▂▃▄▅▆▇█"
_FRAMES = {Node: glyphs.ROUNDED, Group: glyphs.DOUBLE, Summary: glyphs.DASHED}
_MARK_ORDER = list(Mark)


class _Row:
    """The cells from `start` on. What is put outside them is dropped.

    Blanks have the `plain` style of wires, so that a row of lanes is one segment.
    """

    def __init__(self, start: int, width: int, plain: Style) -> None:
        self.start, self.width = start, width
        self.cells = [" "] * width
        self.styles = [plain] * width
        self.cuts = {0, width}

    def put(self, x: int, cells: str | list[str], style: Style) -> None:
        low = x - self.start
        high = low + len(cells)
        if low < 0 or high > self.width:
            cells = cells[max(-low, 0) : max(self.width - low, 0)]
            low = max(low, 0)
            high = low + len(cells)
        if cells:
            self.cells[low:high] = cells
            self.styles[low:high] = [style] * (high - low)
            self.cuts.update((low, high))

    def put_drops(self, drops: list[Drop], style_of: Mapping[Wire, Style]) -> None:
        cells, styles = self.cells, self.styles
        for wire, x, _, _ in drops:
            if 0 <= (x := x - self.start) < self.width:
                cells[x] = "│"
                if styles[x] is not (style := style_of[wire]):
                    styles[x] = style
                    self.cuts.update((x, x + 1))

    def segments(self, look: Look) -> list[Segment]:
        cells = self.cells
        # The edge of the view may cut a wide character in two.
        if cells and not cells[0]:
            cells[0] = " "
        if cells and cell_len(cells[-1]) > 1:
            cells[-1] = " "
        styles = self.styles
        inner = [x for x in sorted(self.cuts)[1:-1] if styles[x] is not styles[x - 1]]
        runs = pairwise([0, *inner, self.width]) if self.width else ()
        segments = [Segment("".join(cells[low:high]), styles[low]) for low, high in runs]
        return [s._replace(text=look.text(s.text)) for s in segments] if look.ascii else segments


class Painter:
    """A sheet in one look, under one overlay."""

    def __init__(self, sheet: Sheet, look: Look, overlay: Overlay) -> None:
        self.sheet, self.look, self.overlay = sheet, look, overlay
        self.selected = sheet.box_of(overlay.selected)
        self.marks: dict[Box, Mark] = {}
        for key, mark in overlay.marks.items():
            if box := sheet.box_of(key):
                self.marks[box] = min(mark, self.marks.get(box, mark), key=_MARK_ORDER.index)
        self.heat: dict[Box, float] = {}
        for key, level in overlay.heat.items():
            if box := sheet.box_of(key):
                self.heat[box] = min(1.0, max(self.heat.get(box, 0.0), level))
        self._wire_styles = self._style_wires()

    def line(self, y: int, x: int, width: int) -> list[Segment]:
        row = _Row(x, max(width, 0), self.look.style("edge"))
        for track in self.sheet.tracks_on(y):
            self._track(row, track)
        row.put_drops(self.sheet.drops_on(y), self._wire_styles)
        for box in self.sheet.boxes_on(y):
            self._box(row, box, y)
        return row.segments(self.look)

    def _border_style(self, box: Box) -> Style:
        if mark := self.marks.get(box):
            return self.look.style(mark.role)
        if box in self.heat:
            return self.look.heat(self.heat[box])
        if box is self.selected and not box.card.status.sign:
            return self.look.style("accent")
        return self.look.style(box.card.role)

    def _style_wires(self) -> dict[Wire, Style]:
        look, axes = self.look, self.overlay.axes
        styles: dict[Wire, Style] = defaultdict(lambda: look.style("edge"))
        for wire, role in self.sheet.wire_roles.items():
            styles[wire] = look.style(role)
        for box in self.sheet.boxes.values() if axes else ():
            if any(value in axes for value in box.values):
                styles.update(dict.fromkeys(box.card.wires, look.style("axis")))
        if self.selected:
            wires = [*filter(None, self.selected.card.inputs), *self.selected.card.wires]
            styles.update(dict.fromkeys(wires, look.style("accent") + _BOLD))
        return styles

    def _track(self, row: _Row, track: Track) -> None:
        targets = set(track.targets)
        joints = {track.source, *targets}
        left, right = min(joints), max(joints)
        cells = ["─"] * (right - left + 1)
        for x in joints:
            cells[x - left] = glyphs.JOINTS[x == track.source, x in targets, x > left, x < right]
        row.put(left, cells, self._wire_styles[track.wire])

    def _frame(self, box: Box) -> glyphs.Frame:
        if box is self.selected:
            return glyphs.HEAVY
        return _FRAMES.get(type(box.key), glyphs.SQUARE)

    def _box(self, row: _Row, box: Box, y: int) -> None:
        line, detail = y - box.y, self.sheet.detail
        if line == box.height:
            if detail == Detail.FULL and box.card.outlets:
                self._note(row, box, box.outlets[-1] + 2)
        elif not detail.has_frames:
            self._label(row, box, "┃┃" if box is self.selected else "[]")
            self._badges(row, box, box.x + 1, box.x + box.width - 2)
        elif line == 0:
            self._top(row, box)
        elif line == 1:
            self._label(row, box, self._frame(box).side * 2)
        else:
            self._bottom(row, box)
        if line == box.height - 1 and detail.has_notes_beside and self._has_room_for_note(box, y):
            self._note(row, box, box.x + box.width + 1)

    def _top(self, row: _Row, box: Box) -> None:
        frame = self._frame(box)
        cells = [frame.top_left, *frame.across * (box.width - 2), frame.top_right]
        for wire, x in zip(box.card.inputs, box.inlets, strict=True):
            cells[x - box.x] = frame.inlet if wire else glyphs.LOOSE_END
        row.put(box.x, cells, self._border_style(box))
        for position in box.card.rewired:
            if wire := box.card.inputs[position]:
                row.put(box.inlets[position], glyphs.REWIRED, self._wire_styles[wire])
        self._badges(row, box, box.x, box.x + box.width - 1)

    def _bottom(self, row: _Row, box: Box) -> None:
        frame = self._frame(box)
        cells = [frame.bottom_left, *frame.across * (box.width - 2), frame.bottom_right]
        for outlet, x in enumerate(box.outlets):
            drawn = (box.key, outlet) in self.sheet.wires
            cells[x - box.x] = frame.outlet if drawn else glyphs.LOOSE_END
        row.put(box.x, cells, self._border_style(box))

    def _badges(self, row: _Row, box: Box, mark_x: int, heat_x: int) -> None:
        if mark := self.marks.get(box):
            row.put(mark_x, mark.glyph, self.look.style(mark.role) + _BOLD + _REVERSE)
        if (level := self.heat.get(box)) is not None:
            row.put(heat_x, _HEAT_BARS[round(level * (len(_HEAT_BARS) - 1))], self.look.heat(level))

    def _label(self, row: _Row, box: Box, sides: str) -> None:
        look, status, border = self.look, box.card.status, self._border_style(box)
        text = caption(box.card, self.sheet.detail)
        group = isinstance(box.key, Group)
        if status is Status.CONTEXT and box is not self.selected and box not in self.marks:
            title = arguments = border
        else:
            title = look.style(box.card.title_role) + _BOLD
            arguments = look.style("dim" if group else "constant")
        row.put(box.x, sides[0] + " " * (box.width - 2) + sides[1], border)
        if box is self.selected:
            fill = Style(bgcolor=look.theme.colors["selection"]) if look.color else _REVERSE
            title, arguments = title + fill, arguments + fill
            row.put(box.x + 1, " " * (box.width - 2), title)
        x, cells = box.x + (box.width - text.width) // 2, spread(text.title)
        row.put(x, cells, title)
        row.put(x + len(cells), spread(text.arguments), arguments)

    def _has_room_for_note(self, box: Box, y: int) -> bool:
        start = box.x + box.width
        end = start + 1 + caption(box.card, self.sheet.detail).note_width
        xs = [drop.x for drop in self.sheet.drops_on(y)]
        xs += [other.x for other in self.sheet.boxes_on(y)]
        return end <= self.sheet.width and not any(start <= x <= end for x in xs)

    def _note(self, row: _Row, box: Box, x: int) -> None:
        note = caption(box.card, self.sheet.detail).note
        role = "dim" if box.card.status is Status.CONTEXT else "shape"
        cells = spread(note)
        row.put(x, cells, self.look.style(role))
        followed = len(box.values) == 1 and box.values[0] in self.overlay.axes
        if not followed or not (shape := box.values[0].fact.shape):
            return
        style = self.look.style("axis") + _BOLD + _UNDERLINE
        start = note.find("[") + 1
        for axis, dim in enumerate(shape):
            end = start + cell_len(str(dim))
            if axis in self.overlay.axes[box.values[0]]:
                row.put(x + start, cells[start:end], style)
            start = end + 1
