"""Tensors at a glance: a few lines that say how a value looks before and after."""

from __future__ import annotations

from typing import Any

import numpy as np
from rich.text import Text

from graphdbg.evaluate import Failure, Inspector, compare
from graphdbg.evaluate.data import describe
from graphdbg.graph import Array, Value
from graphdbg.progress import Progress
from graphdbg.tui.text import Part, field, joined, line, scientific, tail

_BARS = "▁▂▃▄▅▆▇█"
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
        lines += _summarise(named.name, sides, measured=span[1] - span[0] > 1)
    return lines


def _summarise(name: str, sides: dict[str, Any], *, measured: bool) -> list[Text]:
    """A heading, and a line for each side. The histograms share one range.

    The error is given only if `measured`: a single step has its own, in its verdict.
    """
    tensors = [data for data in sides.values() if not isinstance(data, Failure)]
    shapes = " → ".join(dict.fromkeys(map(describe, tensors)))
    distance = _distance(tensors[0], tensors[1], measured) if len(tensors) == 2 else ""
    finite = {side: _finite(data) for side, data in sides.items() if _is_numeric(data)}
    ends = [end for data in finite.values() if data.size for end in (data.min(), data.max())]
    lines = [joined([(shapes, "shape"), distance, (tail(name, _LONGEST_NAME), "dim")])]
    for side, data in sides.items():
        if side in finite:
            lines.append(field(side, _statistics(data, finite[side], ends)))
        else:
            failed = isinstance(data, Failure)
            lines.append(field(side, (str(data), "wrong") if failed else describe(data)))
    return lines


def _is_numeric(data: Any) -> bool:
    return isinstance(data, np.ndarray) and data.dtype.kind not in "OUSc"


def _finite(data: Array) -> Array:
    flat = data.astype(np.float64).ravel()
    return flat[np.isfinite(flat)]


def _distance(before: Any, after: Any, measured: bool) -> Part:
    if compare.identical(before, after):
        return "identical", "good"
    if not (_is_numeric(before) and _is_numeric(after) and before.shape == after.shape):
        return "not equal", "wrong"
    if before.size == 0:
        return ""
    errors = compare.errors(before, after)
    worst = np.unravel_index(errors.argmax(), errors.shape)
    place = f" at [{','.join(map(str, worst))}]" if worst else ""
    values = f": {float(before[worst]):.7g} → {float(after[worst]):.7g}"
    return line(f"error {scientific(errors[worst])}" if measured else "worst", place, values)


def _statistics(data: Array, finite: Array, ends: list[float]) -> Text:
    nans = int(np.isnan(data.astype(np.float64)).sum()) if finite.size < data.size else 0
    odd = {"NaN": nans, "inf": data.size - finite.size - nans}
    parts: list[Part] = [(f"{count:,} {kind}", "wrong") for kind, count in odd.items() if count]
    if not finite.size:
        return joined(parts or ["empty"])
    if data.size <= _BINS // 2:
        return line(", ".join(f"{number:.7g}" for number in data.astype(np.float64).flat))
    with np.errstate(over="ignore", invalid="ignore"):
        figures = {"min": finite.min(), "mean": finite.mean(), "max": finite.max()}
    numbers = [line((f"{name} ", "dim"), f"{number:<9.4g}") for name, number in figures.items()]
    return joined([(sparkline(finite, min(ends), max(ends)), "accent"), *numbers, *parts], " ")


def sparkline(finite: Array, low: float, high: float, bins: int = _BINS) -> str:
    """A histogram in one line. A bin that holds anything at all is visible."""
    # Halved, since the distance between the two ends of float64 is not a float64.
    places = (finite / 2 - low / 2) / ((high / 2 - low / 2) or 1.0)
    counts = np.bincount(np.minimum(places * bins, bins - 1).astype(np.intp), minlength=bins)
    heights = np.ceil(counts / counts.max() * len(_BARS)).astype(int)
    return "".join((" " + _BARS)[height] for height in heights)
