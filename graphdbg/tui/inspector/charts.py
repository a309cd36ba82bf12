"""Histograms, and the error along each axis."""

from __future__ import annotations

from itertools import groupby

import numpy as np
from rich.text import Text
from textual.geometry import Size

from graphdbg.evaluate.blocks import bin_of, bin_start, shrunk
from graphdbg.evaluate.difference import Difference, Profile
from graphdbg.evaluate.measures import Span
from graphdbg.graph import Array
from graphdbg.progress import silent
from graphdbg.tui.bars import bars, figure
from graphdbg.tui.inspector.plane import Plane
from graphdbg.tui.text import line, padded, spread

_MOST_RUNS = 4
# Indices stand out if their mean is so many times a low one's, and they have this share of it all.
_STANDING_OUT, _MOST_OF_IT = 1.9, 1 / 3
_WIDEST_BAR = 6
_TALLEST_CHART = 6


def merged(counts: Array, most: int) -> Array:
    """`counts` in as many equal bins as there is room for."""
    bins = next(bins for bins in range(max(most, 1), 0, -1) if len(counts) % bins == 0)
    sums: Array = counts.reshape(bins, -1).sum(axis=1)
    return sums


def histogram_lines(
    counts: Array, span: Span, role: str, size: Size, *, beside: Array | None = None
) -> list[Text]:
    """With the counts of the other side `beside` them, both are drawn to one height."""
    heights = merged(counts, size.width)
    tallest = None if beside is None else max(heights.max(), merged(beside, size.width).max())
    rows = bars(heights, max(size.height - 1, 1), tallest)
    low, high = ((figure(end, 3), "dim") for end in span)
    indent = " " * ((size.width - len(heights)) // 2)
    lines = [*(line((row, role)) for row in rows), spread(low, high, len(heights))]
    return [line(indent, text) for text in lines]


def long_axes(plane: Plane) -> list[int]:
    return [axis for axis, length in enumerate(plane.shape) if length > 1]


def charted_axis(plane: Plane) -> int | None:
    axes = long_axes(plane)
    return plane.charted if plane.charted in axes else next(iter(axes), None)


def axis_lines(found: Difference, plane: Plane, limit: float, size: Size) -> list[Text]:
    """A chart for each axis that is longer than 1, under its caption or, if need be, beside it."""
    axes = long_axes(plane)
    if not axes:
        return [line(("There is only one element.", "dim"))]
    rows = size.height // len(axes)
    captions = [_caption(found.by_axis[axis], axis, plane, limit) for axis in axes]
    caption_cells = min(max(text.cell_len for text in captions) + 3, size.width * 2 // 3)
    lines = []
    for axis, caption in zip(axes, captions, strict=True):
        profile, at = found.by_axis[axis], plane.cursor[axis]
        if rows >= 3:
            height = min(rows - 2, _TALLEST_CHART)
            lines += [caption, *_chart(profile, at, limit, Size(size.width, height))]
        else:
            chart = _chart(profile, at, limit, Size(size.width - caption_cells, 1))
            lines += [line(padded(caption, caption_cells - 1), " ", chart[0])]
            lines += [line(" " * caption_cells, chart[1])] * (rows == 2)
    return lines


def finding(profile: Profile, limit: float) -> tuple[str, str]:
    """Where along an axis the error is, with the role to write that in.

    The border of an image touches every row, so there it is the mean that tells.
    """
    is_wrong, mean = profile.largest > limit, profile.mean
    if not is_wrong.any():
        return "rounding only", "good"
    if not is_wrong.all():
        return f"wrong only {_where(is_wrong, profile.length)}", "wrong"
    stands_out = mean / _STANDING_OUT > np.quantile(mean, 0.25, method="lower")
    if 0 < stands_out.mean() <= 0.5 and mean[stands_out].sum() >= mean.sum() * _MOST_OF_IT:
        return f"wrong most {_where(stands_out, profile.length)}", "wrong"
    return "wrong everywhere", "text"


def _caption(profile: Profile, axis: int, plane: Plane, limit: float) -> Text:
    name = f"axis {axis}", "chosen" if axis == charted_axis(plane) else "strong"
    return line(name, (f" of {profile.length:,}  ", "dim"), finding(profile, limit))


def _where(is_hit: Array, length: int) -> str:
    edges = np.flatnonzero(np.diff(is_hit, prepend=False, append=False)).tolist()
    indices = [bin_start(edge, length, len(is_hit)) for edge in edges]
    runs = [range(*ends) for ends in zip(indices[::2], indices[1::2], strict=True)]
    is_exact = len(is_hit) == length
    if len(runs) > _MOST_RUNS:
        count = sum(map(len, runs))
        return f"at {count:,} indices" if is_exact else f"in {len(runs):,} stretches"
    listed = ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    is_border = len(runs) == 2 and is_hit[0] and is_hit[-1] and is_hit.mean() <= 0.5
    return f"{'at' if is_exact else 'within'} {'the border: ' * bool(is_border)}{listed}"


def _chart(profile: Profile, at: int, limit: float, size: Size) -> list[Text]:
    """Bars of the mean error, and under them a ruler with the cursor's index."""
    length, room = profile.length, [max(size.width, 1)]
    errors, means = (shrunk(each, room, silent) for each in (profile.largest, profile.mean))
    pitch = max(min(size.width // len(errors), _WIDEST_BAR), 1)
    wide = pitch - (pitch > 2)
    roles = ["wrong" if error > limit else "changed" for error in errors]
    rows = bars(means, size.height)
    rows[-1] = rows[-1].replace(" ", "·")

    def row_of(glyphs: str) -> Text:
        runs = groupby(zip(glyphs, roles, strict=True))
        return line(
            *(
                ((glyph * wide).ljust(pitch) * len(list(run)), "dim" if glyph == "·" else role)
                for (glyph, role), run in runs
            )
        )

    end = len(errors) * pitch - (pitch - wide)
    return [*map(row_of, rows), _ruler(length, at, bin_of(at, length, len(errors)) * pitch, end)]


def _ruler(length: int, at: int, x: int, width: int) -> Text:
    """The first and the last index, where the cursor's own at `x` leaves room for them."""
    mark, last = f"▲{at}", str(length - 1)
    if x + len(mark) > width and x >= len(mark):
        mark, x = f"{at}▲", x - len(mark) + 1
    rest = width - x - len(mark)
    end = last.rjust(rest) if rest > len(last) and at < length - 1 else ""
    return line((("0" * (x > 1)).ljust(x), "dim"), (mark, "accent"), (end, "dim"))
