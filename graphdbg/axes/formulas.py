"""Fused operators and local functions answer through their formula.

When axes change, a built-in operator is made anew from its formula, and taken if its axes then
correspond as they should. Any other operator keeps its name, over a rewritten body.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from graphdbg import ops
from graphdbg.axes.answers import FORMULA, Answer, Blocked, Rearranged, Site, answer_of, answers
from graphdbg.axes.bodies import body_of, composed_answer
from graphdbg.axes.carrying import Carrier
from graphdbg.axes.sinking import Moved
from graphdbg.axes.terms import BATCH, Arranged, numbered, shape_under, without
from graphdbg.errors import GraphdbgError
from graphdbg.graph import Fact, Graph, Header, Inputs, Node, Op, Port, Value, call
from graphdbg.graph.builder import Builder
from graphdbg.graph.functions import function_of, inline


@contextmanager
def _inside(site: Site) -> Iterator[None]:
    try:
        yield
    except Blocked as blocked:
        raise Blocked(f"in the formula of {site.op.type}, {blocked}") from None


@answers(FORMULA)
def _through_formula(site: Site) -> Answer:
    with _inside(site):
        answer = replace(composed_answer(body_of(site)), batch=_batch)
    terms = {slot: term for slot, term in enumerate(answer.inputs) if term is not None}
    frame = max(terms.values(), key=len, default=())
    # Operands can change together only if each lines up with the end of the widest.
    if any(term != frame[len(frame) - len(term) :] for term in terms.values()):
        return answer
    return replace(answer, rewrite=_rewrite, spans=dict.fromkeys(terms, frame))


def _rewrite(new: Rearranged) -> Sequence[Arranged]:
    site, answer, formals = new.site, new.answer, _formals(new)
    if built_in := _built_in(site):
        if remade := _remade(built_in, new):
            return remade
        raise site.blocked("needs its axes where they are")
    # The name of an operator may well mean "along the last axis", unless an attribute says which.
    if not _renumbered(new) and (worked := [x for x in answer.labels if x in answer.worked]):
        new.require_last(answer.labels[answer.labels.index(worked[0]) :])
    body, moved, builder = body_of(site), Moved(), Builder(site.opsets)
    for slot, (old, formal) in enumerate(zip(body.inputs, formals, strict=True)):
        if old and formal:
            layout = numbered(new[slot].term, answer.inputs[slot] or ())
            moved.stand_in(old, Arranged(formal, layout))
    with _inside(site):
        for node, inputs in body.nodes.items():
            inner = Site(node, inputs, site.opsets)
            results = moved.rewritten(inner, moved.lead(inner))
            for value, result in zip(node.outputs, results, strict=True):
                moved.stand_in(value, result)
    layouts = map(numbered, new.output_terms, answer.outputs)
    outputs = [builder.lower(expr) for expr in map(moved.supply, body.outputs, layouts)]
    operator = _over_new_body(new, formals, builder, outputs)
    exprs = call(operator, *new.exprs, outputs=len(outputs)).results()
    return list(map(Arranged, exprs, new.output_terms))


def _batch(new: Rearranged) -> Sequence[Arranged]:
    site = new.site
    built_in = _built_in(site)
    if built_in and (remade := _remade(built_in, _with_ranks_agreeing(new))):
        return remade
    body, formals = body_of(site), _formals(new)
    carrier = Carrier(Builder(site.opsets), new.callers)
    for slot, (old, formal) in enumerate(zip(body.inputs, formals, strict=True)):
        if old and formal:
            carrier.pair(old, formal, batched=new.is_batched(slot))
    with _inside(site):
        for node, inputs in body.nodes.items():
            carrier.carry(node, inputs)
    outputs = [carrier.twins.get(value, value) for value in body.outputs]
    operator = _over_new_body(new, formals, carrier.builder, outputs)
    # Other tools know what a built-in name means, so it may not stand over another formula.
    if built_in:
        exprs = inline(operator, new.exprs)
    else:
        exprs = call(operator, *new.exprs, outputs=len(outputs)).results()
    return [
        Arranged(expr, (BATCH, *term) if value in carrier.batched else term)
        for expr, value, term in zip(exprs, body.outputs, new.answer.outputs, strict=True)
    ]


def _with_ranks_agreeing(new: Rearranged) -> Rearranged:
    """With unit axes behind the batch axis of each operand that has fewer axes than another."""
    widest = max((term or () for term in new.answer.inputs), key=len)

    def padded(operand: Arranged | None) -> Arranged | None:
        if operand is None or BATCH not in operand.term:
            return operand
        own = operand.term[1:]
        return operand.under((BATCH, *without(widest, own)[: len(widest) - len(own)], *own))

    return replace(new, operands=tuple(map(padded, new.operands)))


def _formals(new: Rearranged) -> Inputs:
    """A stand-alone value for each operand, with the fact that the operand will have."""

    def formal(slot: int, old: Value) -> Value:
        term, was = new[slot].term, new.answer.inputs[slot] or ()
        sizes = (*new.site.shape(slot), new.callers)
        changed = Fact(old.dtype, shape_under(term, (*was, BATCH), sizes))
        return Value(f"input_{slot}", old.fact if term == was else changed)

    return tuple(value and formal(slot, value) for slot, value in enumerate(new.site.inputs))


def _renumbered(new: Rearranged) -> dict[str, Any]:
    """The attributes `axis` and `axes`, where they name axes that the operator works along."""
    was, term = new.answer.inputs[0] or (), new[0].term

    def renumbered(axis: Any) -> int | None:
        fits = isinstance(axis, int) and -len(was) <= axis < len(was)
        if not fits or was[axis] not in new.answer.worked or was[axis] not in term:
            return None
        return term.index(was[axis]) - (len(term) if axis < 0 else 0)

    attrs = new.site.op.attrs
    found: dict[str, Any] = {"axis": renumbered(attrs.get("axis"))}
    if isinstance(axes := attrs.get("axes"), tuple) and axes:
        places = tuple(map(renumbered, axes))
        found["axes"] = None if None in places else places
    return {name: place for name, place in found.items() if place is not None}


def _built_in(site: Site) -> ops.Fused | None:
    """The built-in operator that this node is. A user's own may have the same name."""
    fused = getattr(ops, site.op.type, None)
    if not site.op.is_fused or not isinstance(fused, ops.Fused):
        return None
    made = _trial(fused, site, body_of(site).inputs, {})
    return fused if made and made.op == site.op else None


def _trial(fused: ops.Fused, site: Site, inputs: Inputs, changes: dict[str, Any]) -> Node | None:
    """The node that `fused` makes on these inputs, unless its formula does not take them."""
    try:
        return Builder(site.opsets).lower(fused(*inputs, **{**site.op.attrs, **changes})).producer
    except GraphdbgError:
        return None


def _remade(fused: ops.Fused, new: Rearranged) -> list[Arranged] | None:
    """`fused` on the new operands, if it does along each axis what it did before."""
    site, old, formals = new.site, new.answer, _formals(new)
    node = _trial(fused, site, formals, _renumbered(new))
    if node is None:
        return None
    try:
        answer = answer_of(Site(node, formals, site.opsets))
    except Blocked:
        return None
    pairs = {
        pair
        for term, operand in zip(answer.inputs, new.operands, strict=True)
        if term is not None and operand
        for pair in zip(term, operand.term, strict=True)
    }
    meaning = dict(pairs)
    # The axes that no input has, such as RepeatKV's heads, keep their order.
    given = [label for term in old.inputs for label in term or ()]
    made, were = without(answer.outputs[0], meaning), without(old.outputs[0], given)
    one_to_one = len(pairs) == len(meaning) == len(set(meaning.values()))
    if not one_to_one or len(made) != len(were):
        return None
    meaning.update(zip(made, were, strict=True))
    term = tuple(meaning[label] for label in answer.outputs[0])
    same_work = all(answer.worked.get(now) == old.worked.get(was) for now, was in meaning.items())
    if not same_work or set(term) != set(new.output_terms[0]):
        return None
    return [Arranged(call(node.op, *new.exprs), term)]


def _over_new_body(new: Rearranged, formals: Inputs, builder: Builder, outputs: list[Value]) -> Op:
    """The node's operator, with the nodes of `builder` as its body."""
    old = new.site.op
    inputs = tuple(formal or Value(f"input_{slot}", Fact()) for slot, formal in enumerate(formals))
    ports = tuple(Port(f"result_{index}") for index in range(len(outputs)))
    body = Graph(Header(inputs, ports, {"": builder.opsets[""]}, old.type), builder.nodes, outputs)
    attributes = old.with_attrs(**_renumbered(new)).attributes
    function = function_of(body, old.domain, [attribute.name for attribute in attributes])
    return Op(old.type, old.domain, old.version, attributes, function)
