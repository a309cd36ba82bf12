"""The second and third questions, which follow from an operator's answer to the first."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeAlias

from graphdbg.axes.answers import Answer, Rearranged, Site, answer_of
from graphdbg.axes.terms import Arranged, Term, from_first_of, numbered, only, plain, relabelled
from graphdbg.graph import Expr, Value

# Gives a value with its axes as in the term, whose labels are the numbers of the value's axes.
Supply: TypeAlias = Callable[[Value, Term], Expr]


def as_it_is(value: Value) -> Arranged:
    return Arranged(value, plain(value.rank or 0))


def with_axes_changed(site: Site, slot: int, layout: Term, supply: Supply) -> list[Arranged]:
    """What a node becomes when the input in `slot` has axes added, removed or moved.

    A layout lists the axes of a value by their old numbers, with negative ones for new unit axes.
    The node gets its operands from `supply`, and each result comes with a layout of its own.
    Raises Blocked if the operator cannot do it.
    """
    answer = answer_of(site)
    old = answer.inputs[slot]
    if old is None:
        raise site.blocked(f"needs its {site.input_name(slot)} as it is")
    if answer.rewrite is None:
        raise site.blocked("needs its axes where they are")
    if any(term is not None and value.rank is None for value, term in answer.ports(site)):
        raise site.blocked("has a result of unknown rank")
    changed = relabelled(layout, plain(len(old)), old)
    order = _order_after(answer, slot, changed)
    _require_removable(site, answer, order)
    operands: list[Arranged | None] = []
    for other, (value, term) in enumerate(zip(site.inputs, answer.inputs, strict=True)):
        if value is None:
            operands.append(None)
        elif term is None:
            operands.append(Arranged(supply(value, as_it_is(value).term), ()))
        elif other == slot:
            operands.append(Arranged(supply(value, layout), changed))
        else:
            wanted = only(term, order) if answer.apart else _term_in(order, answer, other)
            expr = supply(value, numbered(wanted, term))
            operands.append(Arranged(expr, wanted))
    with site.explaining():
        results = answer.rewrite(Rearranged(site, answer, order, tuple(operands)))
    return [
        Arranged(result.expr, numbered(result.term, term))
        for result, term in zip(results, answer.outputs, strict=True)
    ]


def _term_in(order: Term, answer: Answer, slot: int) -> Term:
    """The axes that an operand must have, if all operands follow `order`."""
    term = answer.inputs[slot] or ()
    span = answer.spans.get(slot, term)
    wanted = tuple(label for label in order if label < 0 or label in span)
    return from_first_of(wanted, term) if slot in answer.spans else wanted


def _order_after(answer: Answer, slot: int, changed: Term) -> Term:
    """All labels, once those of one input have traded places, gone or come as in `changed`."""
    old = answer.inputs[slot] or ()
    order = [label for label in answer.labels if label in changed or label not in old]
    places = [place for place, label in enumerate(order) if label in old]
    for place, label in zip(places, only(changed, old), strict=True):
        order[place] = label
    # A new axis goes before its neighbour, and before everything if that was an outermost axis.
    is_outermost = answer.spans.get(slot, old) == old
    for axis, label in reversed(list(enumerate(changed))):
        if label >= 0:
            continue
        if is_outermost and not only(changed[:axis], old):
            order.insert(0, label)
        else:
            following = changed[axis + 1 :]
            order.insert(order.index(following[0]) if following else len(order), label)
    return tuple(order)


def _require_removable(site: Site, answer: Answer, order: Term) -> None:
    for value, term in answer.ports(site):
        for axis, label in enumerate(term or ()):
            if label in order:
                continue
            if label in answer.worked:
                raise site.blocked(f"{answer.worked[label]} the axis that would be lost")
            if value.shape is None or value.shape[axis] != 1:
                raise site.blocked("broadcasts along the axis that would be lost")


def inputs_to_slice(site: Site, axis: int) -> Mapping[int, int]:
    """For a slice of the output along `axis`: the axis to slice instead, by input slot.

    Raises Blocked if the operator needs more than slices of its inputs for it.
    """
    answer = answer_of(site)
    label = answer.outputs[0][axis]
    if label in answer.worked:
        raise site.blocked(f"{answer.worked[label]} axis {axis}")
    if label in answer.sized:
        raise site.blocked(f"fixes the size of axis {axis}")
    terms = enumerate(answer.inputs)
    places = {slot: term.index(label) for slot, term in terms if term and label in term}
    with site.explaining():
        size = site.output_shape[axis]
        sizes = {slot: site.shape(slot)[place] for slot, place in places.items()}
    if size == 1:
        raise site.blocked(f"has only one entry along axis {axis}")
    for own in sizes.values():
        if own not in (1, size):
            raise site.blocked(f"has the sizes {own} and {size} along axis {axis}")
    return {slot: place for slot, place in places.items() if sizes[slot] != 1}
