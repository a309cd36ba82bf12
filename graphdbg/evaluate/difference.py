"""Figures about two tensors of one shape: how far apart they are, and where."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import ml_dtypes
import numpy as np

from graphdbg.evaluate import compare
from graphdbg.evaluate.blocks import Derived, Pool, as_floats, bin_start, blocks
from graphdbg.evaluate.measures import Summary, is_numeric, summarise
from graphdbg.graph import Array
from graphdbg.progress import Progress, silent

# A longer axis is measured in so many runs of indices.
MOST_AXIS_BINS = 1024

ErrorMeasure = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Distances:
    """The largest of each, over the elements that are finite on both sides.

    `relative` leaves out the reference's zeros, and `cosine` mask values. `ulps` is for floats.
    """

    absolute: float
    relative: float
    ulps: int | None
    cosine: float | None


@dataclass(frozen=True)
class Profile:
    """The error at each index of an axis of `length`, or in each run of indices if it is long."""

    length: int
    largest: Array
    mean: Array


@dataclass(frozen=True)
class Difference:
    """`measure` gives the error of each element, and `errors` sums those up."""

    measure: ErrorMeasure
    differing: int
    errors: Summary
    by_axis: tuple[Profile, ...]

    @property
    def largest(self) -> float:
        errors = self.errors
        return math.inf if errors.infinities else errors.extent.high if errors.extent else 0.0


def are_floats(a: Array, b: Array) -> bool:
    return compare.is_inexact(a.dtype) and compare.is_inexact(b.dtype)


def difference(a: Array, b: Array, progress: Progress = silent) -> Difference:
    """Floats have the error that verdicts use, integers their distance, and strings 0 or 1."""
    measure: ErrorMeasure = _unlike
    if are_floats(a, b):
        measure = partial(compare.errors, typical=compare.scale(a))
    elif is_numeric(a) and is_numeric(b):
        measure = _whole_errors
    errors = Derived(measure, a, b)
    axes = range(a.ndim)
    bins = [[MOST_AXIS_BINS if other == axis else 1 for other in axes] for axis in axes]
    peaks, totals = ([Pool(a.shape, each, sums=sums) for each in bins] for sums in (False, True))
    differing = 0
    for region, block in blocks(errors, progress):
        differing += int(unequal(np.asarray(a[region]), np.asarray(b[region])).sum())
        for pool in (*peaks, *totals):
            pool.add(region, block)
    by_axis = tuple(map(partial(_profile, a.size), a.shape, peaks, totals))
    return Difference(measure, differing, summarise(errors, progress), by_axis)


def distances(
    a: Array, b: Array, summaries: tuple[Summary, Summary], progress: Progress = silent
) -> Distances:
    cutoffs = [summary.cutoff for summary in summaries]
    units = [summary.span.reach if summary.span else 1.0 for summary in summaries]
    absolute = relative = 0.0
    apart = 0 if are_floats(a, b) and "c" not in (a.dtype.kind, b.dtype.kind) else None
    products = np.zeros(3)
    for region, block in blocks(a, progress):
        x, y = block.ravel(), np.ravel(b[region])
        if not (finite := np.isfinite(as_floats(x)) & np.isfinite(as_floats(y))).all():
            x, y = x[finite], y[finite]
        gaps, sizes = np.abs(subtracted(x, y)), np.abs(as_floats(x))
        with np.errstate(over="ignore"):
            relative = max(relative, (gaps[sizes > 0] / sizes[sizes > 0]).max(initial=0.0))
        absolute = max(absolute, gaps.max(initial=0.0))
        if apart is not None:
            apart = max(apart, int(ulps(x, y).max(initial=0)))
        ordinary = (sizes < cutoffs[0]) & (np.abs(as_floats(y)) < cutoffs[1])
        u, v = (compare.widened(t[ordinary]) / unit for t, unit in zip((x, y), units, strict=True))
        products += [(p.conj() * q).real.sum() for p, q in ((u, v), (u, u), (v, v))]
    lengths = math.sqrt(products[1] * products[2])
    cosine = float(np.clip(products[0] / lengths, -1, 1)) if lengths else None
    return Distances(float(absolute), float(relative), apart, cosine)


def unequal(a: Array, b: Array) -> Array:
    """Which elements differ. Two NaNs do not."""
    if a.dtype != b.dtype and is_numeric(a) and is_numeric(b):
        a, b = compare.widened(a), compare.widened(b)
    with np.errstate(invalid="ignore"):
        return np.asarray((a != b) & ((a == a) | (b == b)))


def subtracted(a: Array, b: Array) -> Array:
    """`b - a` in float64: zero where they are equal, also for infinities and NaNs."""
    with np.errstate(all="ignore"):
        if a.dtype == b.dtype and a.dtype.kind in "iu":
            # Unsigned arithmetic wraps round to the exact distance, which float64 would not give.
            gap = np.maximum(a, b).astype(np.uint64) - np.minimum(a, b).astype(np.uint64)
            return np.where(b < a, -1.0, 1.0) * gap
        return np.where(unequal(a, b), compare.widened(b) - compare.widened(a), 0.0)


def ulps(a: Array, b: Array) -> Array:
    """How many steps from one float to the next lie between them, in the coarser of two dtypes."""
    dtype = min(a.dtype, b.dtype, key=lambda dtype: ml_dtypes.finfo(dtype).nmant)
    with np.errstate(over="ignore"):
        x, y = (
            np.asarray(np.abs(side.astype(dtype))).view(f"u{dtype.itemsize}").astype(np.uint64)
            for side in (a, b)
        )
        return np.where((a < 0) == (b < 0), np.maximum(x, y) - np.minimum(x, y), x + y)


def _profile(size: int, length: int, peaks: Pool, totals: Pool) -> Profile:
    largest, sums = peaks.cells.ravel(), totals.cells.ravel()
    if not size:
        return Profile(length, largest, sums)
    widths = np.diff([bin_start(run, length, len(sums)) for run in range(len(sums) + 1)])
    return Profile(length, largest, sums / (widths * (size // length)))


def _whole_errors(a: Array, b: Array) -> Array:
    gaps = np.abs(subtracted(a, b))
    return np.where(np.isnan(gaps), np.inf, gaps)


def _unlike(a: Array, b: Array) -> Array:
    return np.asarray(a.astype(object) != b.astype(object), np.float64)
