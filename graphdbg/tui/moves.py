"""Moving through a list: up to its ends, or round them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

_T = TypeVar("_T")


def clamped(index: int, count: int) -> int:
    """The nearest index that `count` items have; 0 if there are none."""
    return max(min(index, count - 1), 0)


def beside(items: Sequence[_T], item: _T, by: int) -> _T:
    """The item `by` places after `item`, or the one at that end."""
    return items[clamped(items.index(item) + by, len(items))]


def cycled(items: Sequence[_T], item: _T, by: int) -> _T:
    """The item `by` places after `item`, where the first follows the last."""
    return items[(items.index(item) + by) % len(items)]
