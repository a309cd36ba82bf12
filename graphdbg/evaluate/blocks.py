"""Walking over a tensor in blocks, so that a huge one needs little memory and can be abandoned."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import TypeAlias

import numpy as np

from graphdbg.graph import Array
from graphdbg.progress import Progress

BLOCK_ELEMENTS = 1 << 16

Index: TypeAlias = tuple[int, ...]
Region: TypeAlias = tuple[slice, ...]


class Derived:
    """An elementwise function of tensors of one shape, computed only where it is looked at."""

    def __init__(self, function: Callable[..., Array], *operands: Array) -> None:
        self._function, self._operands = function, operands
        self.shape: tuple[int, ...] = operands[0].shape

    def __getitem__(self, region: Region) -> Array:
        with np.errstate(all="ignore"):
            return self._function(*(np.asarray(operand[region]) for operand in self._operands))

    def whole(self, progress: Progress) -> Array:
        corner = self[(slice(0, 1),) * len(self.shape)]
        array = np.empty(self.shape, corner.dtype)
        for region, block in blocks(self, progress):
            array[region] = block
        return array


Field: TypeAlias = "Array | Derived"


def regions(shape: Sequence[int], progress: Progress) -> Iterator[Region]:
    """Boxes that cover `shape`, in row-major order."""
    if 0 in shape:
        return
    strides = [max(BLOCK_ELEMENTS // math.prod(shape[axis + 1 :]), 1) for axis in range(len(shape))]
    starts = [range(0, size, stride) for size, stride in zip(shape, strides, strict=True)]
    total = math.prod(map(len, starts))
    for done, corner in enumerate(product(*starts)):
        progress("Measuring", done, total)
        yield tuple(slice(at, at + stride) for at, stride in zip(corner, strides, strict=True))


def blocks(field: Field, progress: Progress) -> Iterator[tuple[Region, Array]]:
    for region in regions(field.shape, progress):
        yield region, np.asarray(field[region])


def as_floats(block: Array) -> Array:
    """`block` in float64. A complex number counts by its magnitude."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.abs(block) if block.dtype.kind == "c" else block, np.float64)


def bin_of(index: int, size: int, bins: int) -> int:
    """Which of `bins` equal runs of an axis has `index`."""
    return index * bins // size


def bin_start(bin: int, size: int, bins: int) -> int:
    """The first index of such a run."""
    return -(-bin * size // bins)


class Pool:
    """A tensor shrunk to `bins`. Each has the largest element in it or a NaN, or else their sum."""

    def __init__(self, shape: Sequence[int], bins: Sequence[int], *, sums: bool = False) -> None:
        self._shape, self._combine = shape, np.add if sums else np.maximum
        self.cells = np.full(tuple(map(min, shape, bins)), 0.0 if sums else -np.inf)

    @np.errstate(over="ignore")
    def add(self, region: Region, block: Array) -> None:
        target = []
        for axis, (size, bins) in enumerate(zip(self._shape, self.cells.shape, strict=True)):
            start = region[axis].start
            first, last = (bin_of(at, size, bins) for at in (start, start + block.shape[axis] - 1))
            if first == last:
                block = self._combine.reduce(block, axis, keepdims=True)
            elif bins < size:
                edges = [max(bin_start(b, size, bins) - start, 0) for b in range(first, last + 1)]
                block = self._combine.reduceat(block, edges, axis)
            target.append(slice(first, last + 1))
        self.cells[tuple(target)] = self._combine(self.cells[tuple(target)], block)


def shrunk(field: Field, bins: Sequence[int], progress: Progress) -> Array:
    """`field` in at most `bins` cells. Each has its element that is NaN or furthest from zero."""
    highs, lows = Pool(field.shape, bins), Pool(field.shape, bins)
    for region, block in blocks(field, progress):
        numbers = as_floats(block)
        highs.add(region, numbers)
        lows.add(region, -numbers)
    return np.where(lows.cells > highs.cells, -lows.cells, highs.cells)
