"""Bar charts in block characters, and numbers in few cells."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphdbg.evaluate.compare import is_inexact
from graphdbg.graph import Array
from graphdbg.text import short_exponent

_EIGHTHS = " ▁▂▃▄▅▆▇█"


def bars(heights: Array, rows: int = 1, tallest: float | None = None) -> list[str]:
    """A bar for each height, top row first. A bar that has any height at all is visible."""
    tallest = tallest or float(heights.max(initial=0, where=np.isfinite(heights))) or 1.0
    eighths = np.ceil(np.minimum(heights, tallest) / tallest * rows * 8).astype(int)
    eighths = np.maximum(eighths, heights > 0)
    return [
        "".join(_EIGHTHS[level] for level in np.clip(eighths - 8 * row, 0, 8))
        for row in reversed(range(rows))
    ]


def figure(number: Any, digits: int | None = 4) -> str:
    """An element of any tensor. Without `digits`, a float has as few as tell it from the next."""
    if isinstance(number, str | bytes):
        return repr(number.decode(errors="replace") if isinstance(number, bytes) else str(number))
    array = np.asarray(number)
    if not is_inexact(array.dtype):
        return str(bool(number) if array.dtype == bool else int(number))
    wide = complex(number) if array.dtype.kind == "c" else float(number)
    text = f"{wide:.{digits}g}" if digits else str(number).removesuffix(".0")
    return short_exponent(text).replace("nan", "NaN")


def subscript(index: tuple[int, ...]) -> str:
    return f"[{','.join(map(str, index))}]"
