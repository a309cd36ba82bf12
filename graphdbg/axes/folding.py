"""Carrying the batch axis through an operator by folding it into the operator's own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from graphdbg.axes.answers import Answer, Rearranged, Site, input_terms, picked
from graphdbg.axes.terms import BATCH, Arranged, Term
from graphdbg.graph import Dim, Expr, Shape, op
from graphdbg.graph.expr import Operand
from graphdbg.graph.params import shape_of

# The label of the operator's own batch axis.
OWN_BATCH = 0


def _sizes_from(x: Expr, axis: int, shape: Shape | None) -> Operand:
    """The sizes of `x` from `axis` on, which are `shape`: as numbers, if they are fixed."""
    is_fixed = shape is not None and all(isinstance(size, int) and size > 0 for size in shape)
    return np.array(shape, np.int64) if is_fixed else op.Shape(x)[axis:]


def _reshaped(x: Expr, kept: int, *parts: Operand) -> Expr:
    """`x` with its first `kept` axes as they are, and then the sizes in `parts`."""
    parts = (np.zeros(kept, np.int64), *parts) if kept else parts
    is_fixed = not any(isinstance(part, Expr) for part in parts)
    result: Expr = op.Reshape(x, np.concatenate(parts) if is_fixed else op.Concat(*parts, axis=0))
    return result


class _Fold:
    """The two batch axes of one node, as one. The first input says how long its own is."""

    def __init__(self, new: Rearranged) -> None:
        self.new = new
        self.own = self._size(0)

    def _size(self, slot: int) -> Dim:
        operand = self.new[slot]
        return shape_of(operand.expr.fact)[operand.term.index(OWN_BATCH)]

    def _measured(self, axes: Term) -> Expr:
        first = self.new.for_each_caller(0)
        return picked(op.Shape(first.expr), [first.term.index(label) for label in axes], 1)

    def folded(self, slot: int) -> Expr:
        """An operand with the callers one after the other along the operator's own batch axis."""
        new, size = self.new, self._size(slot)
        if size == 1 and self.own != 1 and not new.is_batched(slot):
            return new[slot].expr
        operand = new.for_each_caller(slot)
        own = operand.term[1:]
        place = own.index(OWN_BATCH)
        if size == self.own == 1:
            return operand.to((*own[:place], BATCH, *own[place + 1 :]))
        x = operand.to((*own[:place], BATCH, *own[place:]))
        # A mask may be broadcast along the operator's own axis, which folding would undo.
        if size != self.own:
            units = np.ones(len(own) - place - 1, np.int64)
            x = op.Expand(x, op.Concat(self._measured((OWN_BATCH,)), units, axis=0))
        rest = shape_of(new[slot].expr.fact)[new[slot].term.index(OWN_BATCH) + 1 :]
        return _reshaped(x, place, [-1], _sizes_from(x, place + 2, rest))

    def unfolded(self, result: Expr, term: Term, shape: Shape | None) -> Arranged:
        place = term.index(OWN_BATCH)
        before, after = term[:place], term[place + 1 :]
        if self.own == 1:
            return Arranged(result, (*before, BATCH, *after))
        both = [-1, self.own] if isinstance(self.own, int) else self._measured((BATCH, OWN_BATCH))
        rest = _sizes_from(result, place + 1, shape and shape[place + 1 :])
        return Arranged(_reshaped(result, place, both, rest), (*before, BATCH, OWN_BATCH, *after))


def folding(
    site: Site,
    inputs: Sequence[Term | None],
    outputs: Sequence[Term],
    worked: Mapping[int, str],
    settings: Callable[[Rearranged], dict[str, Any]] = lambda new: {},
) -> Answer:
    """The answer of an operator with a batch axis of its own. `settings` are those that change."""

    def batch(new: Rearranged) -> list[Arranged]:
        fold, operands = _Fold(new), new.exprs
        for slot, operand in enumerate(new.operands):
            if operand and OWN_BATCH in operand.term:
                operands[slot] = fold.folded(slot)
            elif new.is_batched(slot):
                raise site.takes_one(slot)
        results = site.again(operands, **settings(new))
        shapes = [value.shape for value in site.node.outputs]
        return list(map(fold.unfolded, results, outputs, shapes))

    count = len(site.node.outputs)
    if any(value.name for value in site.node.outputs[len(outputs) :]):
        raise site.blocked("does not say how the axes of its extra outputs correspond")
    return Answer(
        input_terms(site, *inputs), (*outputs, *[()] * count)[:count], worked, batch=batch
    )
