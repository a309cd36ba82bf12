"""The inspector's lines of text: what is compared, its figures, the slice and the element."""

from __future__ import annotations

import math

import numpy as np
from rich.text import Text

from graphdbg.evaluate import Failure
from graphdbg.evaluate.data import describe
from graphdbg.evaluate.difference import are_floats, subtracted, ulps, unequal
from graphdbg.evaluate.measures import is_numeric
from graphdbg.graph import Array
from graphdbg.text import counted
from graphdbg.tui.bars import bars, figure, subscript
from graphdbg.tui.inspector.charts import merged
from graphdbg.tui.inspector.plane import Plane
from graphdbg.tui.inspector.reading import Reading, Side, Subject
from graphdbg.tui.text import FIELD_INDENT, Part, field, joined, line, padded, spread, tail

_HEADINGS = ("", "min", "mean", "max", "NaN", "inf", "mask")
_SPARKLINE_CELLS = range(8, 37)
_SHORTEST_NAME = 12


def header(subject: Subject, reading: Reading | None, width: int) -> Text:
    old, new = (side.value for side in reading.sides) if reading else subject.pair
    since, step = (side.step for side in reading.sides) if reading else subject.span
    against = f"step {since}" if since else "the first graph"
    place = line("  step ", (str(step), "strong"), f" against {against}" * (step > 0))
    if reading and reading.items:
        place.append(f"  item {subject.item} of {reading.items}")
    end = line(("  probe ", "dim"), (subject.probe.name, "key"), " ")
    room = max(width - place.cell_len - end.cell_len - 1, _SHORTEST_NAME)
    names = list(dict.fromkeys(value.name or "unnamed" for value in (old, new) if value))
    name = " → ".join(names) if len(" → ".join(names)) <= room else tail(names[-1], room)
    return spread(line(" ", (name, "strong"), place), end, width)


def figure_lines(reading: Reading, width: int) -> list[Text]:
    """A table with a row for each side, and then how far apart they are."""
    forms = [form for side in reading.sides for form in _forms(side)]
    rows = [_row(side) for _, side in forms]
    widths = [max(map(len, column)) for column in zip(_HEADINGS, *filter(None, rows), strict=True)]
    if not any(side.summary and side.summary.masked for _, side in forms):
        widths.pop()

    def aligned(cells: tuple[str, ...], roles: list[str]) -> Text:
        rest = (cell.rjust(size) for cell, size in zip(cells[1:], widths[1:], strict=False))
        return joined(zip([cells[0].ljust(widths[0] or 1), *rest], roles, strict=False))

    heading = field("", aligned(_HEADINGS, ["dim"] * len(_HEADINGS)))
    room = min(width - heading.cell_len - 2, _SPARKLINE_CELLS[-1])
    lines = [heading] * any(rows)
    for (label, side), row in zip(forms, rows, strict=True):
        if row is None:
            failed = isinstance(side.data, Failure)
            absence = side.absence, "wrong" if failed else "dim"
            lines.append(field(label, absence if side.absence else (describe(side.array), "shape")))
            continue
        odd = ["dim" if count == "0" else "wrong" for count in row[4:6]]
        text = field(label, aligned(row, ["shape", "", "", "", *odd, ""]))
        if side.counts is not None and room in _SPARKLINE_CELLS:
            text.append_text(line("  ", (bars(merged(side.counts, room))[0], "accent")))
        lines.append(text)
    return [*lines, *_quantization(reading), *_comparison(reading, width)]


def slice_of(plane: Plane) -> Text:
    """ "[0, 2, ↓8, →8]": the index on each hidden axis, and the length of those in view."""

    def entry(axis: int) -> Part:
        if axis in plane.hidden and plane.shape[axis] == 1:
            return "0", "dim"
        if axis in plane.hidden:
            role = "chosen" if axis == plane.sliced else "strong"
            return line((str(plane.cursor[axis]), role), (f"/{plane.shape[axis]}", "dim"))
        return f"{'↓' if axis == plane.down else '→'}{plane.shape[axis]}", "axis"

    if not plane.shape:
        return Text()
    return line("[", joined(map(entry, range(len(plane.shape))), ", "), "]")


def element(reading: Reading, side: Side, plane: Plane) -> Text:
    """The element under the cursor: on both sides if they compare, or else on `side`."""

    def pick(array: Array | None) -> Array:
        assert array is not None
        return np.ravel(array[tuple(slice(at, at + 1) for at in plane.cursor) or ...])

    def written(side: Side) -> str:
        return " = ".join(figure(pick(form.array)[0], None) for _, form in _forms(side))

    is_worst = plane.cursor == reading.worst and side is reading.lead
    place = subscript(plane.cursor), "key"
    if reading.difference is None or not unequal(*map(pick, reading.arrays))[0]:
        return joined([place, written(side), ("on both sides" * bool(reading.difference), "dim")])
    a, b = map(pick, reading.arrays)
    error = reading.difference.measure(a, b)[0]
    change = (
        " → ".join(map(written, reading.sides)),
        "wrong" if error > reading.limit else "changed",
    )
    parts: list[Part] = [
        place,
        change,
    ]
    if are_floats(a, b):
        parts.append(_named("error", figure(error, 2)))
    if is_numeric(a) and is_numeric(b) and np.isfinite(gap := subtracted(a, b)[0]):
        parts.append(_named("off by", figure(gap)))
        if reading.distances and reading.distances.ulps is not None:
            parts.append(_named("ULPs", _count(int(ulps(a, b)[0]))))
    return joined([*parts, ("worst" * is_worst, "strong")])


def _forms(side: Side) -> list[tuple[str, Side]]:
    """A quantised tensor has two: its integers, and then its real values."""
    if side.twin is None or side.array is None:
        return [(side.label, side)]
    whole, real = (side.twin, side) if side.array is not side.data else (side, side.twin)
    return [(side.label, whole), ("  real", real)]


def _row(side: Side) -> tuple[str, ...] | None:
    if (summary := side.summary) is None:
        return None
    low, high = summary.extent or (None, None)
    numbers = ("–" if number is None else figure(number) for number in (low, summary.mean, high))
    counts = (f"{count:,}" for count in (summary.nans, summary.infinities, summary.masked))
    return describe(side.array), *numbers, *counts


def _quantization(reading: Reading) -> list[Text]:
    def setting(array: Array) -> str:
        return " to ".join(dict.fromkeys(map(figure, (array.min(), array.max()))))

    settings = dict.fromkeys(
        f"scale {setting(known.scale)}, zero point {setting(known.zero_point)}"
        for side in reading.sides
        if (known := side.quantization) and known.scale.size
    )
    return [field("real", " → ".join(settings))] if settings else []


def _comparison(reading: Reading, width: int) -> list[Text]:
    found, apart = reading.difference, reading.distances
    if reading.before.array is None or reading.after.array is None:
        return []
    lines = []
    lengths = [describe(side.data) for side in reading.sides]
    if reading.items and lengths[0] != lengths[1]:
        lines.append(field("length", (f"✗ {' → '.join(lengths)}", "wrong")))
    if found is None:
        return [*lines, field("error", ("✗ the shapes differ, so no elements compare", "wrong"))]
    if not found.errors.size:
        return [*lines, field("error", ("there are no elements to compare", "dim"))]
    if not found.differing:
        return [*lines, field("error", ("✓ all elements are equal", "good"))]
    sign, role = ("✗", "wrong") if found.largest > reading.limit else ("≈", "good")
    size = f" {figure(found.largest, 2)}" * are_floats(*reading.arrays)
    place = f" at {subscript(found.errors.extreme)}" if found.errors.extreme else ""
    share = f"{found.differing:,} of {counted(found.errors.size, 'element')}"
    verb = "differs" if found.differing == 1 else "differ"
    verdict = field("error", joined([line((sign + size, role), place), f"{share} {verb}"]))
    if apart is None:
        return [*lines, verdict]
    measures = {
        "absolute": figure(apart.absolute, 3) if apart.absolute else "",
        "relative": figure(apart.relative, 3) if apart.relative else "",
        "ULPs": _count(apart.ulps) if apart.ulps else "",
        "cosine": "" if apart.cosine is None else figure(apart.cosine, 8),
    }
    rest = joined(_named(name, text) for name, text in measures.items() if text)
    if verdict.cell_len + rest.cell_len + 2 <= width:
        return [*lines, line(verdict, "  ", rest)]
    return [*lines, verdict, line(padded("", FIELD_INDENT), rest)]


def _named(name: str, text: str) -> Text:
    return line((f"{name} ", "dim"), text)


def _count(count: int) -> str:
    return f"{count:,}" if math.log10(count + 1) < 6 else figure(float(count), 2)
