"""What an operator says about its axes, and the table of those answers by operator."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from graphdbg.axes.terms import BATCH, Arranged, Term, only, plain
from graphdbg.graph import (
    Dim,
    Expr,
    Graph,
    Inputs,
    Node,
    NotStatic,
    Shape,
    Value,
    call,
    constant,
    op,
)
from graphdbg.graph.builder import OpsetTooOld
from graphdbg.graph.expr import Operand
from graphdbg.graph.nodes import facts_of
from graphdbg.graph.params import from_front, shape_of


class Blocked(Exception):
    """An operator cannot do what was asked. The text is a sentence that names the operator."""


class Site:
    """A node with its inputs, in a model of the given opsets."""

    def __init__(self, node: Node, inputs: Inputs, opsets: Mapping[str, int]) -> None:
        self.node, self.op, self.inputs, self.opsets = node, node.op, inputs, opsets
        self.facts = facts_of(inputs)

    @staticmethod
    def of(graph: Graph, node: Node) -> Site:
        return Site(node, graph.inputs_of(node), graph.header.opsets)

    def shape(self, slot: int = 0) -> Shape:
        return shape_of(self.facts[slot])

    def rank(self, slot: int = 0) -> int:
        return len(self.shape(slot))

    @property
    def output_shape(self) -> Shape:
        return shape_of(self.node.output.fact)

    def param(self, name: str) -> Any:
        return self.op.param(name, self.facts)

    def entries(self, name: str, count: int) -> Sequence[Dim | None]:
        """A list of `count` sizes, with None for each if they are not known before the run."""
        try:
            known: Sequence[Dim] = self.op.param(name, self.facts, symbolic=True)
        except NotStatic:
            return [None] * count
        return known

    def axis(self) -> int:
        """The parameter `axis`, counted from the front of the first input."""
        return from_front(np.ravel(self.param("axis")).tolist(), self.rank())[0]

    def given(self, name: str) -> Value | None:
        """The input called `name`, unless it is left out or this opset makes it an attribute."""
        slot = self.op.schema.slots.get(name) if self.op.schema else None
        return self.inputs[slot] if slot is not None and slot < len(self.inputs) else None

    def input_name(self, slot: int) -> str:
        formal = self.op.schema.formal(slot).name if self.op.schema else str(slot + 1)
        return f"input {formal!r}"

    def blocked(self, reason: str) -> Blocked:
        return Blocked(f"{self.op.type} {reason}")

    def takes_one(self, slot: int) -> Blocked:
        return self.blocked(f"takes one {self.input_name(slot)} for all callers")

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn what is not known about this node into a reason."""
        try:
            yield
        except NotStatic as unknown:
            raise self.blocked(f"needs its {unknown} known before the graph runs") from None
        except OpsetTooOld as error:
            raise self.blocked(f"would need a newer opset: {error}") from None

    def again(self, inputs: Sequence[Expr | None], **params: Any) -> tuple[Expr, ...]:
        """The outputs of this operator on other inputs, with some parameters changed."""
        operands: list[Any] = list(inputs)
        schema, attributes = self.op.schema, {}
        for name, param in params.items():
            if schema is None or schema.attribute_for(name):
                attributes[name] = param
                continue
            slot = schema.slots[name]
            operands += [None] * (slot + 1 - len(operands))
            operands[slot] = param
        operator = self.op.with_attrs(**attributes) if attributes else self.op
        return call(operator, *operands, outputs=len(self.node.outputs)).results()


@dataclass(frozen=True)
class Rearranged:
    """A node whose operands have their axes changed. `order` has every label, in its new order.

    `operands` has None for an input that is left out, and an empty term for a setting.
    `callers` is the size of the batch axis, if an operand has one.
    """

    site: Site
    answer: Answer
    order: Term
    operands: tuple[Arranged | None, ...]
    callers: Dim = 1

    def __getitem__(self, slot: int) -> Arranged:
        operand = self.operands[slot]
        assert operand is not None
        return operand

    @property
    def exprs(self) -> list[Expr | None]:
        return [operand.expr if operand else None for operand in self.operands]

    def is_batched(self, slot: int) -> bool:
        return slot < len(self.operands) and bool(self.operands[slot]) and BATCH in self[slot].term

    @property
    def batch_size(self) -> Expr:
        """The number of callers, as a tensor of one element."""
        if isinstance(self.callers, int):
            return constant([self.callers])
        first = next(self[slot] for slot in range(len(self.operands)) if self.is_batched(slot))
        shape: Expr = op.Shape(first.expr)
        return shape[:1]

    def for_each_caller(self, slot: int) -> Arranged:
        """An operand with the batch axis in front. A shared one is repeated along it."""
        operand = self[slot]
        if BATCH in operand.term:
            return operand
        term = (BATCH, *operand.term)
        sizes = op.Concat(self.batch_size, np.ones(len(operand.term), np.int64), axis=0)
        return Arranged(op.Expand(operand.to(term), sizes), term)

    def setting(self, name: str) -> Expr:
        assert self.site.op.schema is not None
        return self[self.site.op.schema.slots[name]].expr

    def by_axis(self, name: str, picks: Sequence[int | None], fill: int) -> Operand:
        """A setting with an entry per axis, for other axes: those picked, and `fill` for None."""
        try:
            known = self.site.param(name)
        except NotStatic:
            return picked(self.setting(name), picks, fill)
        return [fill if pick is None else known[pick] for pick in picks]

    def place(self, label: int) -> int:
        if label not in self.order:
            raise self.site.blocked("names an axis that would be lost")
        return self.order.index(label)

    def require_last(self, labels: Term) -> None:
        if self.order[len(self.order) - len(labels) :] != labels:
            raise self.site.blocked("needs its last axes where they are")

    @property
    def output_terms(self) -> list[Term]:
        """The outputs' axes, if they follow `order`."""
        new = [label for label in self.order if label < 0]
        return [only(self.order, (*term, *new)) for term in self.answer.outputs]

    def again(self, **params: Any) -> list[Arranged]:
        """The same operator on the new operands."""
        return list(map(Arranged, self.site.again(self.exprs, **params), self.output_terms))


Rewrite: TypeAlias = Callable[[Rearranged], Sequence[Arranged]]


@dataclass(frozen=True)
class Answer:
    """How the axes of an operator correspond, and what it becomes when they change.

    `inputs` and `outputs` have a term each; equal labels are the same axis. An input without one
    is a setting, such as a list of axes. `worked` says what the operator does along an axis that
    it does not merely carry ("reduces"). The sizes of the `sized` axes are written in its settings.

    `rewrite` makes the operator for rearranged operands, and None means that its layout is fixed.
    The operands change together unless they are `apart`. Those with a `span` are broadcast: they
    line up with the end of that term. `batch`, if given, serves for the batch axis instead; it
    gets the operands as they are, with that axis in front of some.
    """

    inputs: tuple[Term | None, ...]
    outputs: tuple[Term, ...]
    worked: Mapping[int, str] = field(default_factory=dict)
    sized: Collection[int] = ()
    rewrite: Rewrite | None = None
    batch: Rewrite | None = None
    spans: Mapping[int, Term] = field(default_factory=dict)
    apart: bool = False

    def ports(self, site: Site) -> list[tuple[Value, Term | None]]:
        """The node's inputs and outputs with their terms, but for those that are left out."""
        outputs = [value if value.name else None for value in site.node.outputs]
        pairs = zip((*site.inputs, *outputs), (*self.inputs, *self.outputs), strict=True)
        return [(value, term) for value, term in pairs if value]

    @property
    def labels(self) -> Term:
        return tuple(sorted({x for term in (*self.inputs, *self.outputs) for x in term or ()}))


Answering: TypeAlias = Callable[[Site], Answer]

# The entry for every operator that has a formula: a fused operator or a local function.
FORMULA = "<formula>"

ANSWERS: dict[str, Answering] = {}


def answers(kinds: str) -> Callable[[Answering], Answering]:
    def register(answering: Answering) -> Answering:
        ANSWERS.update(dict.fromkeys(kinds.split(), answering))
        return answering

    return register


def answer_of(site: Site) -> Answer:
    """The first question: how the axes correspond. Raises Blocked if the operator does not say."""
    answering = ANSWERS.get(FORMULA if site.op.function else site.op.kind)
    if site.op.is_random(site.facts):
        raise site.blocked("draws random numbers")
    if answering is None or any(fact and fact.container for fact in site.facts):
        raise site.blocked("does not say how its axes correspond")
    if not site.op.domain and site.op.version < 7:
        raise site.blocked("is from before opset 7, which broadcast by other rules")
    try:
        with site.explaining():
            answer = answering(site)
    except (ValueError, IndexError, KeyError, TypeError):
        raise site.blocked("has parameters that do not fit its inputs") from None
    counts = len(answer.inputs), len(answer.outputs)
    if counts != (len(site.inputs), len(site.node.outputs)) or any(
        term is not None and value.rank not in (None, len(term))
        for value, term in answer.ports(site)
    ):
        raise site.blocked("has inputs or outputs that do not fit it")
    return answer


def input_terms(site: Site, *terms: Term | None) -> tuple[Term | None, ...]:
    """`terms` for the first inputs. The others, and any that is left out, have none."""
    padded = (*terms, *[None] * len(site.inputs))
    return tuple(term if value else None for term, value in zip(padded, site.inputs, strict=False))


def aligned(
    site: Site,
    rewrite: Rewrite = Rearranged.again,
    *,
    operands: int = 1,
    broadcast: Collection[int] = (),
    worked: Mapping[int, str] | None = None,
    sized: Collection[int] = (),
) -> Answer:
    """The answer of an operator whose first `operands` inputs and outputs have the same axes."""
    present = [slot for slot, value in enumerate(site.inputs[:operands]) if value]
    frame = plain(max(map(site.rank, present)))
    terms = {s: frame[len(frame) - site.rank(s) :] if s in broadcast else frame for s in present}
    return Answer(
        input_terms(site, *map(terms.get, range(operands))),
        (frame,) * len(site.node.outputs),
        worked or {},
        sized,
        rewrite,
        spans=dict.fromkeys(broadcast, frame),
    )


def picked(entries: Expr, picks: Sequence[int | None], fill: int) -> Expr:
    """The entries of a list at these places, and `fill` for each None."""
    if None in picks:
        entries = op.Concat(entries, [fill], axis=0)
    result: Expr = op.Gather(entries, np.array([-1 if p is None else p for p in picks], np.int64))
    return result
