"""Finds the float tensors that may be near a given one, from a few elements of each."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from graphdbg.evaluate.compare import is_inexact
from graphdbg.graph import Array, Value

_SAMPLES = 48
_MOST_CANDIDATES = 4

# Larger elements, such as those of a mask, would drown the rest of a sample.
_LARGEST_ELEMENT = 9000.0


class Sketch(NamedTuple):
    """Some elements of a tensor. Only sketches of one `kind` can be compared."""

    kind: Hashable
    sample: Array
    weight: float


@lru_cache(maxsize=256)
def _positions(size: int) -> Array:
    # Even strides would fall on one column of most tensors.
    return np.random.default_rng(0).integers(size, size=_SAMPLES)


def sketch_of(data: Any) -> Sketch | None:
    """None unless `data` is a float tensor with elements."""
    if not isinstance(data, np.ndarray) or data.dtype.kind == "c":
        return None
    if not data.size or not is_inexact(data.dtype):
        return None
    sample = data.take(_positions(data.size)).astype(np.float64)
    sample = np.fmax(np.fmin(sample, _LARGEST_ELEMENT), -_LARGEST_ELEMENT)
    return Sketch((data.dtype, data.shape), sample, float(np.abs(sample).sum()))


class _Shelf:
    """Sketches of one kind, sorted by weight: near tensors weigh nearly the same."""

    def __init__(self, sketches: dict[Value, Sketch]) -> None:
        self.values = sorted(sketches, key=lambda value: sketches[value].weight)
        self.weights = np.array([sketches[value].weight for value in self.values])
        self.samples = np.array([sketches[value].sample for value in self.values])

    def near(self, sketch: Sketch, tolerance: float) -> list[Value]:
        # An error is relative to an element plus the whole tensor's scale, which a sample misses.
        reach = 4 * tolerance * sketch.weight
        start = self.weights.searchsorted(sketch.weight - reach, "left")
        stop = self.weights.searchsorted(sketch.weight + reach, "right")
        if start == stop:
            return []
        gaps = np.abs(self.samples[start:stop] - sketch.sample).sum(axis=1)
        nearest = gaps.argsort(kind="stable")[:_MOST_CANDIDATES]
        return [self.values[start + index] for index in nearest if gaps[index] <= reach]


class NearIndex:
    """Add all values first, then ask."""

    def __init__(self) -> None:
        self._sketches: dict[Hashable, dict[Value, Sketch]] = {}
        self._shelves: dict[Hashable, _Shelf] = {}

    def add(self, value: Value, sketch: Sketch) -> None:
        self._sketches.setdefault(sketch.kind, {})[value] = sketch

    def near(self, sketch: Sketch, tolerance: float) -> list[Value]:
        """A few values that may be within `tolerance`, the likeliest first."""
        if sketch.kind not in self._sketches:
            return []
        if sketch.kind not in self._shelves:
            self._shelves[sketch.kind] = _Shelf(self._sketches[sketch.kind])
        return self._shelves[sketch.kind].near(sketch, tolerance)
