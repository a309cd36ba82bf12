"""Answers of the matrix products and of Einsum."""

from __future__ import annotations

import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from graphdbg.axes.answers import Answer, Rearranged, Site, answers, input_terms
from graphdbg.axes.terms import BATCH, Arranged, Term, from_first_of, only, plain, without
from graphdbg.graph import DType, Expr, op
from graphdbg.ops.linear import scaled

_CONTRACTS = "sums over"


def _factors(new: Rearranged, stack: Term, m: int, k: int, n: int) -> tuple[Expr, Expr]:
    """Both operands as stacks of matrices. A vector gains a unit axis in place of `m` or `n`."""
    a, b = new[0], new[1]
    left, right = (from_first_of((BATCH, *stack), x.term) for x in (a, b))
    return a.to((*left, m, k)), b.to((*right, k, n))


@answers("MatMul")
def _matmul(site: Site) -> Answer:
    ranks = site.rank(0), site.rank(1)
    *others, m, k, n = plain(max(*ranks, 2) + 1)
    stack = tuple(others)
    spans = {0: (*stack, m, k), 1: (*stack, k, n)}
    a = spans[0][-ranks[0] :]
    b = spans[1][-ranks[1] :] if ranks[1] > 1 else (k,)

    def rewrite(new: Rearranged) -> Sequence[Arranged]:
        new.require_last((m, k, n))
        return new.again()

    def batch(new: Rearranged) -> list[Arranged]:
        return [Arranged(op.MatMul(*_factors(new, stack, m, k, n)), (BATCH, *stack, m, n))]

    return Answer(
        input_terms(site, a, b),
        (only((*stack, m, n), (*a, *b)),),
        {k: _CONTRACTS},
        rewrite=rewrite if min(ranks) > 1 else None,
        batch=batch,
        spans=spans,
    )


@answers("MatMulInteger")
def _matmul_integer(site: Site) -> Answer:
    answer = _matmul(site)
    a, b = answer.inputs[:2]
    assert a is not None and b is not None
    if min(len(a), len(b)) < 2:
        raise site.blocked("says how its axes correspond only for matrices")
    (m, k), n, stack = a[-2:], b[-1], answer.outputs[0][:-2]

    def zero_point_term(slot: int, term: Term, own: int) -> Term | None:
        if slot >= len(site.inputs) or site.inputs[slot] is None:
            return None
        return (own,) if site.rank(slot) == 1 else term[len(term) - site.rank(slot) :]

    def centred(new: Rearranged, slot: int, term: Term) -> Arranged:
        x = Arranged(new[slot].expr.cast(DType.I32), new[slot].term)
        if slot + 2 >= len(new.operands) or new.operands[slot + 2] is None:
            return x
        zero_point = new[slot + 2]
        term = only((BATCH, *term), (*x.term, *zero_point.term))
        return Arranged(x.to(term) - zero_point.to(term).cast(DType.I32), term)

    def batch(new: Rearranged) -> list[Arranged]:
        term = (BATCH, *stack, m, n)
        if not any(map(new.is_batched, (1, 2, 3))):
            factors = _factors(new, stack, m, k, n)
            return [Arranged(site.again([*factors, *new.exprs[2:]])[0], term)]
        # onnxruntime takes no zero points for a stack of matrices, so they are subtracted first.
        wide = replace(new, operands=(centred(new, 0, a), centred(new, 1, b)))
        return [Arranged(op.MatMul(*_factors(wide, stack, m, k, n)), term)]

    inputs = input_terms(site, a, b, zero_point_term(2, a, m), zero_point_term(3, b, n))
    return replace(answer, inputs=inputs, rewrite=None, batch=batch)


@answers("QLinearMatMul")
def _quantized_matmul(site: Site) -> Answer:
    if site.rank(0) < 2 or site.rank(3) != 2 or site.shape(1) not in ((), (1,)):
        raise site.blocked("says how its axes correspond only for one scale and one matrix")
    x = plain(site.rank())
    k, n = x[-1], len(x)

    def batch(new: Rearranged) -> list[Arranged]:
        if new.is_batched(3):
            raise site.takes_one(3)
        return [Arranged(site.again(new.exprs)[0], (BATCH, *x[:-1], n))]

    inputs = input_terms(site, x, None, None, (k, n))
    return Answer(inputs, ((*x[:-1], n),), {k: _CONTRACTS}, sized=[n], batch=batch)


@answers("Gemm")
def _gemm(site: Site) -> Answer:
    m, k, n = plain(3)
    attrs, has_bias = site.op.attrs, any(site.inputs[2:])
    a, b = (k, m) if attrs["transA"] else (m, k), (n, k) if attrs["transB"] else (k, n)
    bias = (m, n)[2 - site.rank(2) :] if has_bias else None

    def rewrite(new: Rearranged) -> list[Arranged]:
        if ({*new[0].term}, {*new[1].term}) != ({m, k}, {k, n}):
            raise site.blocked("takes only matrices")
        if has_bias and new[2].term != bias:
            raise site.blocked("cannot move the axes of its bias")
        flags = {"transA": int(new[0].term != (m, k)), "transB": int(new[1].term != (k, n))}
        return [Arranged(site.again(new.exprs, **flags)[0], (m, n))]

    def batch(new: Rearranged) -> list[Arranged]:
        term: Term = (BATCH, m, n)
        result = scaled(op.MatMul(*_factors(new, (), m, k, n)), attrs["alpha"])
        # Gemm does not read its bias at all if beta is 0, so a NaN there must not spread.
        if has_bias and attrs["beta"]:
            result += scaled(new[2].to(from_first_of(term, new[2].term)), attrs["beta"])
        elif not new.is_batched(0) and not new.is_batched(1):
            term = (m, n)
        return [Arranged(result, term)]

    inputs = input_terms(site, a, b, bias)
    return Answer(inputs, ((m, n),), {k: _CONTRACTS}, rewrite=rewrite, batch=batch, apart=True)


def einsum_terms(site: Site) -> tuple[list[Term], Term]:
    """The equation's terms, with `...` spelt out. Letters are labelled in alphabetical order."""
    left, arrow, right = site.op.attrs["equation"].replace(" ", "").partition("->")
    texts = left.split(",")
    counts = Counter(filter(str.isalpha, left))
    letters = sorted(counts)
    hidden = [site.rank(slot) - len(text.replace("...", "")) for slot, text in enumerate(texts)]
    dots = plain(max(hidden))

    def term(text: str, count: int) -> Term:
        parts = text.partition("...")[::2]
        before, after = ([len(dots) + letters.index(c) for c in part] for part in parts)
        return (*before, *(dots[len(dots) - count :] if "..." in text else ()), *after)

    if not arrow:
        right = "..." + "".join(letter for letter in letters if counts[letter] == 1)
    return list(map(term, texts, hidden)), term(right, len(dots))


@answers("Einsum")
def _einsum(site: Site) -> Answer:
    inputs, result = einsum_terms(site)
    worked = {label: _CONTRACTS for term in inputs for label in without(term, result)}
    repeated = [label for term in inputs for label in term if term.count(label) > 1]
    worked |= dict.fromkeys(repeated, "takes a diagonal of")

    def rewrite(new: Rearranged) -> list[Arranged]:
        terms = [new[slot].term for slot in range(len(inputs))]
        labels = sorted({label for term in terms for label in term})
        if len(labels) > len(string.ascii_letters):
            raise site.blocked("has no letter left for another axis")
        letter = dict(zip(labels, string.ascii_letters, strict=False))
        output = (*(label for label in labels if label < 0), *only(result, labels))
        *left, right = ("".join(map(letter.__getitem__, term)) for term in (*terms, output))
        return [Arranged(site.again(new.exprs, equation=f"{','.join(left)}->{right}")[0], output)]

    # A term that repeats a label does not say which of those axes is which.
    general = None if repeated else rewrite
    return Answer(tuple(inputs), (result,), worked, rewrite=general, batch=rewrite, apart=True)
