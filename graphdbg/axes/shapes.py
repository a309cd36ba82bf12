"""Answers of the operators that move, reshape, broadcast or measure axes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np

from graphdbg.axes.answers import (
    Answer,
    Rearranged,
    Site,
    answers,
    input_terms,
    picked,
)
from graphdbg.axes.terms import BATCH, Arranged, Term, only, plain, shape_under, without
from graphdbg.graph import Dim, Expr, NotStatic, Shape, constant, op
from graphdbg.graph.dims import is_fixed
from graphdbg.graph.families import AXIS_MOVES
from graphdbg.graph.params import permutation, squeezed_axes, unsqueezed_axes


def _static_target(shape: Shape) -> list[int] | None:
    """A constant that makes Reshape give `shape`, if there is one."""
    target = [dim if isinstance(dim, int) else -1 for dim in shape]
    return target if target.count(-1) <= 1 and 0 not in target else None


@answers(" ".join(AXIS_MOVES))
def _move(site: Site) -> Answer:
    x = plain(site.rank())
    if site.op.type == "Transpose":
        result = permutation(site.op, site.facts)
    elif site.op.type == "Squeeze":
        result = without(x, squeezed_axes(site.op, site.facts))
    else:
        labels = list(x)
        for axis in unsqueezed_axes(site.op, site.facts):
            labels.insert(axis, len(labels))
        result = tuple(labels)
    # A move becomes nothing: its output is its input, under the input's term.
    return Answer(input_terms(site, x), (result,), rewrite=lambda new: [new[0]], apart=True)


def _places(shape: Shape) -> list[tuple[Dim, Dim]]:
    """Each axis as the number of elements before it and its size. Reshape keeps such a pair."""
    return list(zip(accumulate(shape, mul, initial=1), shape, strict=False))


@answers("Reshape Flatten")
def _reshape(site: Site) -> Answer:
    shape, x = site.shape(), plain(site.rank())
    unmatched: dict[tuple[Dim, Dim], list[int]] = {}
    for label, place in enumerate(_places(shape)):
        unmatched.setdefault(place, []).append(label)
    result = tuple(
        unmatched[place].pop(0) if unmatched.get(place) else len(x) + axis
        for axis, place in enumerate(_places(site.output_shape))
    )
    sizes = dict(zip((*x, *result), (*shape, *site.output_shape), strict=True))
    regrouped = [label for label in {*x} ^ {*result} if sizes[label] != 1]

    def rewrite(new: Rearranged) -> list[Arranged]:
        real = [label for label in x if sizes[label] != 1]
        pairs = zip(real, only(new[0].term, real), strict=True)
        swaps = {old: now for old, now in pairs if old != now}
        if only(regrouped, swaps):
            raise site.blocked("merges or splits an axis that would move")
        term = tuple(swaps.get(label, label) for label in result)
        target = _static_target(shape_under(term, result, site.output_shape))
        if target is None:
            raise NotStatic("shape")
        return [Arranged(op.Reshape(new[0].expr, np.array(target, np.int64)), term)]

    def batch(new: Rearranged) -> list[Arranged]:
        return [Arranged(_batched_reshape(new), (BATCH, *result))]

    worked = dict.fromkeys(regrouped, "merges or splits")
    return Answer(input_terms(site, x), (result,), worked, sizes, rewrite, batch, apart=True)


def _batched_reshape(new: Rearranged) -> Any:
    """A size of 0 copies the input's: one in front carries the batch axis and shifts the rest."""
    site, x = new.site, new[0].expr
    target = _static_target(site.output_shape)
    if target is not None:
        return op.Reshape(x, [0, *target])
    if site.op.type == "Flatten":
        before = op.Shape(x)[1 : 1 + len(site.shape()[: site.op.attrs["axis"]])]
        return op.Reshape(x, op.Concat([0], op.ReduceProd(before), [-1], axis=0))
    first = new.batch_size if site.op.attrs.get("allowzero") else [0]
    return site.again([x, op.Concat(first, new[1].expr, axis=0)])[0]


@answers("Expand")
def _expand(site: Site) -> Answer:
    frame, (count,) = plain(len(site.output_shape)), site.shape(1)
    if not isinstance(count, int):
        raise NotStatic("rank")
    listed, sizes = frame[len(frame) - count :], site.entries("shape", count)

    def rewrite(new: Rearranged) -> Sequence[Arranged]:
        picks = [listed.index(label) if label in listed else None for label in new.order]
        return new.again(shape=new.by_axis("shape", picks, 1))

    sized = [label for label, size in zip(listed, sizes, strict=True) if size != 1]
    x = frame[len(frame) - site.rank() :]
    return Answer((x, None), (frame,), sized=sized, rewrite=rewrite, spans={0: frame})


@answers("Shape Size")
def _measure(site: Site) -> Answer:
    x = plain(site.rank())
    measured = x[site.op.attrs.get("start") : site.op.attrs.get("end")]
    result: Term = (len(x),) if site.op.type == "Shape" else ()

    def rewrite(new: Rearranged) -> list[Arranged]:
        elements = site.node.output.fact.elements
        if is_fixed(elements):
            known = np.array(elements, np.int64)
            return [Arranged(constant(known if result else known.reshape(())), result)]
        term = new[0].term
        picks = [term.index(label) if label in term else None for label in measured]
        sizes: Expr = picked(op.Shape(new[0].expr), picks, 1)
        return [Arranged(sizes if result else op.ReduceProd(sizes, keepdims=0), result)]

    return Answer((x,), (result,), sized=(*measured, *result), rewrite=rewrite, apart=True)


@answers("ConstantOfShape Range")
def _from_settings(site: Site) -> Answer:
    result = plain(len(site.output_shape))
    return Answer(input_terms(site), (result,), sized=result)
