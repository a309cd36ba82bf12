"""Carrying the batch axis through nodes. A batched value always has it in front."""

from __future__ import annotations

from dataclasses import replace

from graphdbg.axes.answers import Rearranged, Site, answer_of
from graphdbg.axes.terms import BATCH, Arranged
from graphdbg.graph import Dim, Expr, Fact, Inputs, Node, Value
from graphdbg.graph.builder import Builder


class Carrier:
    """Makes the batched twin of each node that it is given, producers first.

    `twins` has the new value for each old one that changed, and `batched` the old values whose
    twins have the batch axis. One that only measures a batched value has a twin without it.
    """

    def __init__(self, builder: Builder, callers: Dim) -> None:
        self.builder, self.callers = builder, callers
        self.twins: dict[Value, Value] = {}
        self.batched: set[Value] = set()

    def pair(self, old: Value, new: Expr, *, batched: bool) -> None:
        twin = self.twins[old] = self.builder.lower(new)
        if batched:
            self.batched.add(old)
        if twin.producer in self.builder.nodes:
            shape = (self.callers, *old.shape) if batched and old.shape is not None else old.shape
            twin.fact = twin.fact.completed_by(Fact(old.dtype, shape))

    def carry(self, node: Node, inputs: Inputs) -> None:
        """Raises Blocked if the node cannot carry the axis to all its outputs."""
        site = Site(node, inputs, self.builder.opsets)
        twins = [value and self.twins.get(value, value) for value in inputs]
        if not any(value in self.batched for value in inputs):
            results = [(result, False) for result in site.again(twins)]
        else:
            batched = [value in self.batched for value in inputs]
            results = _with_batch_axis(site, twins, batched, self.callers)
        with site.explaining():
            for old, (result, is_batched) in zip(node.outputs, results, strict=False):
                self.pair(old, result, batched=is_batched)


def _with_batch_axis(
    site: Site, twins: list[Value | None], batched: list[bool], callers: Dim
) -> list[tuple[Expr, bool]]:
    answer = answer_of(site)
    operands = []
    for slot, (twin, term) in enumerate(zip(twins, answer.inputs, strict=True)):
        if batched[slot] and term is None:
            raise site.takes_one(slot)
        operands.append(Arranged(twin, (BATCH,) * batched[slot] + (term or ())) if twin else None)
    new = Rearranged(site, answer, (BATCH, *answer.labels), tuple(operands), callers)
    rewrite = answer.batch or answer.rewrite
    assert rewrite is not None
    if not answer.batch and not answer.apart:
        new = replace(new, operands=tuple(_lined_up(new, slot) for slot in range(len(operands))))
    with site.explaining():
        results = rewrite(new)
    return [
        (result.to((BATCH, *term)), True) if BATCH in result.term else (result.to(term), False)
        for result, term in zip(results, answer.outputs, strict=False)
    ]


def _lined_up(new: Rearranged, slot: int) -> Arranged | None:
    """An operand of an operator whose operands must agree in their axes, or broadcast."""
    if new.answer.inputs[slot] is None:
        return new.operands[slot]
    if slot not in new.answer.spans:
        return new.for_each_caller(slot)
    return new[slot].under((BATCH, *new.answer.spans[slot])) if new.is_batched(slot) else new[slot]
