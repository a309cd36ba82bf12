"""Answers of the operators that read or write by index."""

from __future__ import annotations

from itertools import count, islice

from graphdbg.axes.answers import Answer, Rearranged, Site, answers, input_terms
from graphdbg.axes.terms import BATCH, Arranged, Term, plain, without
from graphdbg.graph import DType, NotStatic, op

_PICKS = "picks along"


def _terms(*ranks: int) -> list[Term]:
    """Terms of these ranks, with no label in common."""
    if min(ranks) < 0:
        raise ValueError("an input has too few axes")
    labels = count()
    return [tuple(islice(labels, rank)) for rank in ranks]


def _index_depth(site: Site) -> int:
    depth = site.shape(1)[-1]
    if not isinstance(depth, int):
        raise NotStatic("index depth")
    return depth


@answers("Gather")
def _gather(site: Site) -> Answer:
    data, indices = _terms(site.rank(0), site.rank(1))
    axis = site.axis()

    def rewrite(new: Rearranged) -> list[Arranged]:
        if new.is_batched(0) and new.is_batched(1):
            rest = without(data, [axis])
            rows = op.Unsqueeze(new[1].expr.cast(DType.I64), axes=[len(new[1].term)])
            result = op.GatherND(new[0].to((BATCH, axis, *rest)), rows, batch_dims=1)
            return [Arranged(result, (*new[1].term, *rest))]
        term = new[0].term
        place = term.index(axis)
        result = site.again(new.exprs, axis=place)[0]
        return [Arranged(result, (*term[:place], *new[1].term, *term[place + 1 :]))]

    output = (*data[:axis], *indices, *data[axis + 1 :])
    return Answer((data, indices), (output,), {axis: _PICKS}, rewrite=rewrite, apart=True)


@answers("GatherND")
def _gather_nd(site: Site) -> Answer:
    common, depth = site.op.attrs.get("batch_dims", 0), _index_depth(site)
    stack, indexed, rest, rows, index = _terms(
        common, depth, site.rank(0) - common - depth, site.rank(1) - common - 1, 1
    )
    output = (*stack, *rows, *rest)

    def batch(new: Rearranged) -> list[Arranged]:
        if not common and not new.is_batched(0):
            return [Arranged(site.again(new.exprs)[0], (BATCH, *output))]
        data, indices = new.for_each_caller(0), new.for_each_caller(1)
        result = op.GatherND(data.expr, indices.expr, batch_dims=common + 1)
        return [Arranged(result, (BATCH, *output))]

    inputs = (*stack, *indexed, *rest), (*stack, *rows, *index)
    return Answer(inputs, (output,), dict.fromkeys((*indexed, *index), _PICKS), batch=batch)


@answers("ScatterND")
def _scatter_nd(site: Site) -> Answer:
    depth = _index_depth(site)
    indexed, rest, rows, index = _terms(depth, site.rank(0) - depth, site.rank(1) - 1, 1)
    data = (*indexed, *rest)

    def batch(new: Rearranged) -> list[Arranged]:
        """Each index starts with the number of its caller."""
        target, indices, updates = (new.for_each_caller(slot) for slot in range(3))
        numbers = op.Range(0, op.Squeeze(new.batch_size, axes=[0]), 1)
        sizes = op.Concat(op.Shape(indices.expr)[:-1], [1], axis=0)
        callers = op.Expand(Arranged(numbers, (BATCH,)).to(indices.term), sizes)
        longer = op.Concat(callers, indices.expr, axis=-1)
        return [Arranged(site.again([target.expr, longer, updates.expr])[0], target.term)]

    worked = dict.fromkeys((*indexed, *rows, *index), "writes along")
    return Answer((data, (*rows, *index), (*rows, *rest)), (data,), worked, batch=batch)


@answers("OneHot")
def _one_hot(site: Site) -> Answer:
    x = plain(site.rank())
    hot, axis = len(x), site.op.attrs["axis"] % (len(x) + 1)

    def rewrite(new: Rearranged) -> list[Arranged]:
        term = new[0].term
        place = min(axis + new.is_batched(0), len(term))
        return [Arranged(site.again(new.exprs, axis=place)[0], (*term[:place], hot, *term[place:]))]

    output = (*x[:axis], hot, *x[axis:])
    return Answer(input_terms(site, x), (output,), sized=[hot], rewrite=rewrite, apart=True)
