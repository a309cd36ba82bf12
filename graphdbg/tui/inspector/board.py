"""The middle of the inspector: the panes of the chosen tab."""

from __future__ import annotations

from enum import StrEnum
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.geometry import Size

from graphdbg.evaluate.blocks import Derived
from graphdbg.evaluate.difference import are_floats
from graphdbg.evaluate.measures import Span
from graphdbg.tui.inspector.charts import axis_lines, histogram_lines, long_axes
from graphdbg.tui.inspector.grid import Grid, Listing
from graphdbg.tui.inspector.heat_map import HeatMap, Layer
from graphdbg.tui.inspector.pane import Pane
from graphdbg.tui.inspector.plane import Plane
from graphdbg.tui.inspector.reading import Reading, Side, error_span
from graphdbg.tui.inspector.shades import Shades
from graphdbg.tui.text import line

# From this height of the screen on, the charts fit under the heat maps.
_TALL = 40
_THIRDS = ("before", "after", "difference")


class Tab(StrEnum):
    MAPS = "Heat maps"
    VALUES = "Values"
    HISTOGRAMS = "Histograms"
    AXES = "By axis"


class Board(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self.maps = [HeatMap(id=name) for name in _THIRDS]
        self.histograms = [Pane() for _ in _THIRDS]
        self.grid, self.axes = Grid(), Pane(id="axes")
        self._parts = {
            Tab.MAPS: Horizontal(*self.maps),
            Tab.VALUES: self.grid,
            Tab.HISTOGRAMS: Horizontal(*self.histograms, id="histograms"),
            Tab.AXES: self.axes,
        }

    def compose(self) -> ComposeResult:
        yield from self._parts.values()

    def show(
        self, reading: Reading | None, tab: Tab, listing: Listing, plane: Plane, size: Size
    ) -> None:
        has_all = tab is Tab.MAPS and size.height >= _TALL
        shown = {Tab.MAPS, Tab.HISTOGRAMS, Tab.AXES} if has_all else {tab}
        if has_all and reading and _why_no_errors(reading):
            shown.remove(Tab.AXES)
        for name, part in self._parts.items():
            part.display = name in shown
        self.set_class(has_all, "all")
        frame = self.axes.gutter.height
        self.axes.styles.height = 2 * max(len(long_axes(plane)), 1) + frame if has_all else "1fr"
        self.grid.set_title(line("Values", (f"  {listing}", "dim")))
        self.axes.set_title(line("Mean error by axis"))
        if reading is None:
            for pane in self.query(Pane):
                pane.note("")
            return
        self._arrange(reading, size.width)
        if Tab.MAPS in shown:
            self._show_maps(reading, plane)
        if Tab.HISTOGRAMS in shown:
            self._show_histograms(reading)
        if Tab.VALUES in shown:
            self._show_values(reading, listing, plane)
        if Tab.AXES in shown:
            self._show_axes(reading, plane)

    def _arrange(self, reading: Reading, width: int) -> None:
        """The panes that have something to show share the width exactly, so that they compare."""
        has = [side.array is not None for side in reading.sides]
        titles = [line(s.label.title(), (f"  step {s.step}", "dim")) for s in reading.sides]
        measure = "  error" if reading.difference and are_floats(*reading.arrays) else ""
        titles.append(line("Difference", (measure, "dim")))
        wanted = [has[0], has[1] or not has[0], reading.difference is not None]
        for row in (self.maps, self.histograms):
            for pane, title, is_wanted in zip(row, titles, wanted, strict=True):
                pane.set_title(title)
                pane.display, pane.styles.width = is_wanted, width // sum(wanted)

    def _show_maps(self, reading: Reading, plane: Plane) -> None:
        look = self.axes.ink.look
        shades = Shades(look, reading.span or Span(0, 0))
        for pane, side in zip(self.maps, reading.sides, strict=False):
            if side.array is None or side.summary is None or not side.array.size:
                pane.note(_why_no_numbers(side))
                continue
            own = plane.fitted(side.array.shape)
            pane.show(Layer(reading, own.cut(side.array), own, shades, side.summary.cutoff))
        if (found := reading.difference) and found.differing:
            errors = Derived(found.measure, *map(plane.cut, reading.arrays))
            shades = Shades(look, error_span(found), errors=True)
            self.maps[-1].show(Layer(reading, errors, plane, shades))
        else:
            self.maps[-1].note(_why_no_errors(reading))

    def _show_histograms(self, reading: Reading) -> None:
        sides = reading.sides
        for pane, side, other in zip(self.histograms, sides, sides[::-1], strict=False):
            if side.counts is None or reading.span is None or not side.counts.any():
                pane.note(_why_no_numbers(side))
            else:
                chart = partial(histogram_lines, side.counts, reading.span, "accent")
                pane.draw(partial(chart, beside=other.counts))
        pane = self.histograms[-1]
        if reading.difference and reading.error_counts is not None and reading.error_counts.any():
            role = "wrong" if reading.difference.largest > reading.limit else "changed"
            chart = partial(histogram_lines, reading.error_counts, error_span(reading.difference))
            pane.draw(partial(chart, role))
        else:
            pane.note(_why_no_errors(reading) or "No error has a finite size.")

    def _show_values(self, reading: Reading, listing: Listing, plane: Plane) -> None:
        side = reading.listed(before=listing is Listing.BEFORE)
        if side.array is not None and side.array.size:
            self.grid.list_values(reading, listing, plane)
        else:
            self.grid.note(_why_no_numbers(side))

    def _show_axes(self, reading: Reading, plane: Plane) -> None:
        if reading.difference and reading.difference.differing:
            self.axes.draw(partial(axis_lines, reading.difference, plane, reading.limit))
        else:
            self.axes.note(_why_no_errors(reading))


def _why_no_numbers(side: Side) -> str:
    if side.array is None:
        return "There is no tensor."
    if not side.array.size:
        return "The tensor is empty."
    if side.summary is None:
        return "These are strings: see the Values tab."
    return "All elements are NaN, infinite or mask values."


def _why_no_errors(reading: Reading) -> str:
    if reading.difference is None:
        return "There is no tensor of the same shape to compare with."
    return "" if reading.difference.differing else "No element differs."
