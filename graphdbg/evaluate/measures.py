"""Figures about one tensor: its range, its odd elements and its histogram."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from graphdbg.evaluate import compare
from graphdbg.evaluate.blocks import Field, Index, as_floats, blocks
from graphdbg.graph import Array
from graphdbg.progress import Progress, silent

# In powers of two. Mask values are large, and a gap parts them from the other elements. It may be
# narrow if they are all of much the same size.
_MASK_EXPONENT = 13
_NARROW_GAP, _WIDE_GAP = 4, 16
_FEW_SIZES = 2


class Span(NamedTuple):
    low: float
    high: float

    def share(self, numbers: Array) -> Array:
        """How far along the span each number lies, from 0 to 1."""
        # In units of the larger end, since the distance between two float64s may not be one.
        unit = self.reach
        low, high = self.low / unit, self.high / unit
        inside: Array = np.clip(numbers, self.low, self.high)
        return (inside / unit - low) / ((high - low) or 1.0)

    @property
    def reach(self) -> float:
        """The largest magnitude in it, or 1 if it has only zero."""
        return max(abs(self.low), abs(self.high)) or 1.0


def covering(spans: Iterable[Span | None]) -> Span | None:
    ends = [end for span in spans if span for end in span]
    return Span(min(ends), max(ends)) if ends else None


@dataclass(frozen=True)
class Summary:
    """`extent` and `mean` are those of the finite elements, and None if there are none.

    `span` leaves out the `masked` elements too: those of magnitude `cutoff` or more, which stand
    far from all others. `extreme` is the first NaN, or else the element furthest from zero.
    """

    size: int
    nans: int
    infinities: int
    extent: Span | None
    mean: float | None
    extreme: Index | None
    span: Span | None
    cutoff: float = math.inf
    masked: int = 0


def is_numeric(data: Any) -> bool:
    return isinstance(data, np.ndarray) and data.dtype.kind not in "OUST"


def summarise(field: Field, progress: Progress = silent) -> Summary:
    size = math.prod(field.shape)
    nans = finites = 0
    extent, mean, inexact = None, 0.0, False
    extreme, furthest = None, (False, -1.0)
    for region, block in blocks(field, progress):
        numbers, inexact = as_floats(block), compare.is_inexact(block.dtype)
        finite = numbers[np.isfinite(numbers)]
        nans, finites = nans + int(np.isnan(numbers).sum()), finites + finite.size
        mean += float((finite / size).sum())
        extent = covering([extent, _extent(finite) if inexact else Span(*_whole_extent(block))])
        at = np.unravel_index(np.abs(numbers).argmax(), block.shape)
        if (distance := (math.isnan(numbers[at]), abs(numbers[at]))) > furthest:
            furthest = distance
            extreme = tuple(int(part.start + i) for part, i in zip(region, at, strict=True))
    average = mean * (size / finites) if finites else None
    summary = Summary(size, nans, size - finites - nans, extent, average, extreme, extent)
    if inexact and extent and extent.reach >= 2**_MASK_EXPONENT:
        return _without_masks(field, summary, _cutoff(field, extent, progress), progress)
    return summary


def histogram(field: Field, span: Span, bins: int, progress: Progress = silent) -> Array:
    """How many elements lie in each of `bins` equal parts of `span`."""
    counts = np.zeros(bins, np.int64)
    for _, block in blocks(field, progress):
        numbers = as_floats(block)
        places = span.share(numbers[(numbers >= span.low) & (numbers <= span.high)]) * bins
        counts += np.bincount(np.minimum(places, bins - 1).astype(np.intp), minlength=bins)
    return counts


def _extent(numbers: Array) -> Span | None:
    return Span(float(numbers.min()), float(numbers.max())) if numbers.size else None


def _whole_extent(block: Array) -> tuple[int, int]:
    """Not by way of float64, which rounds a large int64."""
    return int(block.min()), int(block.max())


def _cutoff(field: Field, extent: Span, progress: Progress) -> float:
    """The power of two above the lowest gap that sets mask values apart from the others."""
    exponents: set[int] = set()
    has_zero = False
    for _, block in blocks(field, progress):
        numbers = as_floats(block)
        has_zero |= not numbers.all()
        powers = np.frexp(numbers[np.isfinite(numbers) & (numbers != 0)])[1] - 1
        exponents.update(np.unique(powers).tolist())
    is_only_mask = extent.high <= 0 and (has_zero or extent.low == extent.high)
    below = _MASK_EXPONENT - _NARROW_GAP if is_only_mask else math.inf
    for rank, exponent in enumerate(sorted(exponents)):
        gap = _NARROW_GAP if len(exponents) - rank <= _FEW_SIZES else _WIDE_GAP
        if exponent >= _MASK_EXPONENT and exponent - below >= gap:
            return math.ldexp(1.0, exponent)
        below = exponent
    return math.inf


def _without_masks(field: Field, summary: Summary, cutoff: float, progress: Progress) -> Summary:
    if cutoff == math.inf:
        return summary
    span, masked = None, summary.size - summary.nans - summary.infinities
    for _, block in blocks(field, progress):
        numbers = as_floats(block)
        ordinary = numbers[np.abs(numbers) < cutoff]
        span, masked = covering([span, _extent(ordinary)]), masked - ordinary.size
    return replace(summary, span=span, cutoff=cutoff, masked=masked)
