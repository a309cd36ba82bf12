"""Terms: the axes of a tensor as a row of labels, as in an Einsum equation.

Going from one term to another is a Squeeze, a Transpose and an Unsqueeze, each only if needed.
"""

from __future__ import annotations

from collections.abc import Container, Iterable
from itertools import dropwhile
from typing import NamedTuple, TypeAlias

from graphdbg.graph import Expr, Shape, op

# An axis that an operator was written with has a label from 0 up. One that is new is negative.
Term: TypeAlias = tuple[int, ...]

# The axis that batchify adds. Every other new axis has size 1.
BATCH = -1


def plain(rank: int) -> Term:
    return tuple(range(rank))


def only(labels: Iterable[int], kept: Container[int]) -> Term:
    return tuple(label for label in labels if label in kept)


def without(labels: Iterable[int], dropped: Container[int | None]) -> Term:
    return tuple(label for label in labels if label not in dropped)


def from_first_of(labels: Iterable[int], own: Container[int]) -> Term:
    """`labels` from the first that is `own`: broadcasting supplies the axes before it."""
    return tuple(dropwhile(lambda label: label not in own, labels))


def relabelled(term: Term, old: Term, new: Term) -> Term:
    """`term` with each label of `old` called as in `new`, and the others as new unit axes."""
    names = dict(zip(old, new, strict=True))
    return tuple(names.get(label, BATCH - 1 - place) for place, label in enumerate(term))


def numbered(term: Term, old: Term) -> Term:
    """`term` as a layout: with each label as the number of its axis in `old`."""
    return relabelled(term, old, plain(len(old)))


def shape_under(term: Term, old: Term, shape: Shape) -> Shape:
    """The shape under `term` of a tensor that has `shape` under the term `old`."""
    sizes = dict(zip(old, shape, strict=True))
    return tuple(sizes.get(label, 1) for label in term)


class Arranged(NamedTuple):
    """A tensor, and what its axes are."""

    expr: Expr
    term: Term

    def to(self, wanted: Term) -> Expr:
        """The tensor with the axes `wanted`. An axis that comes or goes has size 1."""
        x, term = self.expr, _with_units_reused(self.term, wanted)
        if gone := [axis for axis, label in enumerate(term) if label not in wanted]:
            x = op.Squeeze(x, axes=gone)
        before, after = only(term, wanted), only(wanted, term)
        if before != after:
            x = op.Transpose(x, perm=[before.index(label) for label in after])
        if added := [axis for axis, label in enumerate(wanted) if label not in term]:
            x = op.Unsqueeze(x, axes=added)
        return x

    def under(self, wanted: Term) -> Arranged:
        return Arranged(self.to(wanted), wanted)


def _with_units_reused(term: Term, wanted: Term) -> Term:
    """`term`, with a unit axis that goes standing in for one that comes in the same place."""
    coming: dict[int, list[int]] = {}
    for axis, label in enumerate(wanted):
        if label not in term:
            coming.setdefault(len(only(wanted[:axis], term)), []).append(label)

    def reused(axis: int, label: int) -> int:
        waiting = coming.get(len(only(term[:axis], wanted)))
        return waiting.pop(0) if waiting and label not in wanted else label

    return tuple(reused(axis, label) for axis, label in enumerate(term))
