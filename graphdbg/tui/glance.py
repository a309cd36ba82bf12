"""Tensors at a glance: a few lines that say how a value looks before and after."""

from __future__ import annotations

from typing import Any

from rich.text import Text

from graphdbg.evaluate import Failure, Inspector, compare
from graphdbg.evaluate.data import describe
from graphdbg.evaluate.difference import are_floats, difference
from graphdbg.evaluate.measures import Span, Summary, covering, histogram, is_numeric, summarise
from graphdbg.graph import Array, Value
from graphdbg.progress import Progress
from graphdbg.tui.bars import bars, figure, subscript
from graphdbg.tui.text import Part, field, joined, line, scientific, tail

_BINS = 16
_LONGEST_NAME = 24


def glance(
    inspector: Inspector,
    pairs: tuple[tuple[Value | None, Value | None], ...],
    span: tuple[int, int],
    progress: Progress,
) -> list[Text]:
    """Each pair is a value of the first step of `span` and one of the second. One may be None."""

    def unreported(*_: object) -> None:
        progress("", 0, None)

    lines = []
    for old, new in pairs:
        sides = {
            side: inspector.tensor(value, step, unreported)
            for side, value, step in zip(("before", "after"), (old, new), span, strict=True)
            if value
        }
        named = old or new
        assert named is not None
        lines += _summarise(named.name, sides, unreported, measured=span[1] - span[0] > 1)
    return lines


def _summarise(
    name: str, sides: dict[str, Any], progress: Progress, *, measured: bool
) -> list[Text]:
    """A heading, and a line for each side, or one for both. The histograms share one range.

    The error is given only if `measured`: a single step has its own, in its verdict.
    """
    tensors = [data for data in sides.values() if not isinstance(data, Failure)]
    shapes = " → ".join(dict.fromkeys(map(describe, tensors)))
    distance: Part = ""
    if len(tensors) == 2 and compare.identical(*tensors):
        distance, sides = ("identical", "good"), {"both": tensors[0]}
    elif len(tensors) == 2:
        distance = _distance(tensors[0], tensors[1], measured, progress)
    summaries = {
        side: summarise(data, progress) for side, data in sides.items() if is_numeric(data)
    }
    span = covering(summary.span for summary in summaries.values())
    lines = [joined([(shapes, "shape"), distance, (tail(name, _LONGEST_NAME), "dim")])]
    for side, data in sides.items():
        if side in summaries:
            lines.append(field(side, _statistics(data, summaries[side], span, progress)))
        else:
            failed = isinstance(data, Failure)
            lines.append(field(side, (str(data), "wrong") if failed else describe(data)))
    return lines


def _distance(before: Any, after: Any, measured: bool, progress: Progress) -> Part:
    if not (is_numeric(before) and is_numeric(after) and before.shape == after.shape):
        return "not equal", "wrong"
    found = difference(before, after, progress)
    if (worst := found.errors.extreme) is None:
        return ""
    size = (
        f"error {scientific(found.largest)}" if measured and are_floats(before, after) else "worst"
    )
    place = f" at {subscript(worst)}" if worst else ""
    digits = None if figure(before[worst], 7) == figure(after[worst], 7) else 7
    return line(size, place, f": {figure(before[worst], digits)} → {figure(after[worst], digits)}")


def _statistics(data: Array, summary: Summary, span: Span | None, progress: Progress) -> Text:
    odd = {"NaN": summary.nans, "inf": summary.infinities}
    parts: list[Part] = [(f"{count:,} {kind}", "wrong") for kind, count in odd.items() if count]
    if summary.extent is None:
        return joined(parts or ["empty"])
    if data.size <= _BINS // 2:
        digits = 7 if data.size <= _BINS // 4 else 3
        return line(", ".join(figure(number, digits) for number in data.flat))
    figures = {"min": summary.extent.low, "mean": summary.mean, "max": summary.extent.high}
    numbers = [line((f"{name} ", "dim"), f"{figure(each):<9}") for name, each in figures.items()]
    sparkline = bars(histogram(data, span or summary.extent, _BINS, progress))[0]
    return joined([(sparkline, "accent"), *numbers, *parts], " ")
