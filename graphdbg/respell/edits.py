"""Equal ways to write a term: spellings, operand order and bracketing, smallest change first."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeAlias

from graphdbg.respell.formulas import Edit, call_text, parts_of
from graphdbg.rewrite.spellings import SPELLINGS
from graphdbg.rewrite.terms import Apply, Hole, Literal, Term, term_of

_Bound: TypeAlias = dict[str, Term]
Repairs: TypeAlias = Callable[[Term], Iterable[Edit]]

# What a tool most likely insists on is cheapest. Most take operands in either order, and few
# want a form that exporters do not write, such as x - (-1).
_USUAL, _SWAP, _ODD = 2, 3, 5

_COMMUTING = ("Add", "Mul")
_INVERSES: dict[str, Callable[[float], float]] = {
    "Reciprocal": lambda c: 1 / c,
    "Neg": lambda c: -c,
}
# Each operator of a chain: the one that commutes, and the one that takes an inverted operand.
_CHAINS = {kind: pair for pair in (("Add", "Sub"), ("Mul", "Div")) for kind in pair}


class Variant(NamedTuple):
    term: Term
    edits: tuple[Edit, ...]


def variants(term: Term, repairs: Repairs, first: tuple[Edit, ...] = ()) -> Iterator[Variant]:
    """`term` after the `first` edits, then each equal term, by cost. It may never end."""
    for edit in first[:-1]:
        term = edit.applied_to(term)
    ticket = itertools.count()
    queue: list[tuple[int, int, Term, tuple[Edit, ...]]] = [(0, next(ticket), term, first)]
    seen: set[Term] = set()
    while queue:
        cost, _, term, edits = heapq.heappop(queue)
        term = edits[-1].applied_to(term) if edits else term
        if term in seen:
            continue
        seen.add(term)
        yield Variant(term, edits)
        priced = [found for part in reversed(parts_of(term)) for found in _edits_at(part)]
        for price, edit in (*priced, *((_SWAP, edit) for edit in repairs(term))):
            heapq.heappush(queue, (cost + price, next(ticket), term, (*edits, edit)))


@cache
def _edits_at(part: Term) -> list[tuple[int, Edit]]:
    if not isinstance(part, Apply):
        return []
    edits = [*_respellings(part), *_bracketings(part)]
    priced = [(_ODD if _is_odd(edit.new) else _USUAL, edit) for edit in edits]
    if part.kind in _COMMUTING:
        text = f"the operands of {call_text(part, 1)} are swapped"
        priced.append((_SWAP, Edit(part, replace(part, args=part.args[::-1]), text)))
    return [(price, edit) for price, edit in priced if not _is_pointless(edit.new)]


def _respellings(part: Apply) -> Iterator[Edit]:
    for spelling in SPELLINGS:
        for written, wanted in itertools.permutations(map(term_of, spelling.forms), 2):
            for bound in _matches(written, part, {}):
                numbers: _Bound = {k: v for k, v in bound.items() if isinstance(v, Literal)}
                old, new = (call_text(_filled(form, numbers)) for form in (written, wanted))
                yield Edit(part, _filled(wanted, bound), f"{old} is written {new}")


def _matches(form: Term | None, part: Term | None, bound: _Bound) -> Iterator[_Bound]:
    match form, part:
        case Hole(name=name), Apply() | Hole() | Literal() as operand:
            if bound.get(name, operand) == operand:
                yield bound | {name: operand}
        case Literal(), Literal() if form == part:
            yield bound
        case Apply(kind=kind, args=(inner,)), Literal(number=number) if (
            kind in _INVERSES and number
        ):
            yield from _matches(inner, Literal(_INVERSES[kind](number)), bound)
        case Apply(kind=kind, args=forms), Apply(args=args) as found if found.kind == kind:
            for order in (args, args[::-1]) if kind in _COMMUTING else (args,):
                matches = [bound]
                for pair in zip(forms, order, strict=True):
                    matches = [more for so_far in matches for more in _matches(*pair, so_far)]
                yield from matches


def _filled(form: Term, bound: _Bound) -> Term:
    if isinstance(form, Hole):
        return bound.get(form.name, form)
    if not isinstance(form, Apply):
        return form
    args = tuple(arg and _filled(arg, bound) for arg in form.args)
    if form.kind in _INVERSES and isinstance(args[0], Literal) and args[0].number:
        return Literal(_INVERSES[form.kind](args[0].number))
    return Apply(form.kind, args)


class _Factor(NamedTuple):
    """An operand of a sum or a product, which is `inverted` if it is subtracted or divided by."""

    term: Term
    inverted: bool = False


def _bracketings(part: Apply) -> Iterator[Edit]:
    chain = _CHAINS.get(part.kind)
    outer = _factors(part) if chain else []
    for index, (inner, inverted) in enumerate(outer):
        if chain and isinstance(inner, Apply) and inner.kind in chain and not inverted:
            # The same regrouping, once on letters for the text and once on the operands.
            letters = _lettered([*_factors(inner), outer[1 - index]])
            shown = Apply(inner.kind, (letters[0].term, letters[1].term))
            before = Apply(part.kind, (shown, letters[2].term)[:: -1 if index else 1])
            texts = _regrouped(chain, letters)
            terms = _regrouped(chain, [*_factors(inner), outer[1 - index]])
            for after, new in zip(texts, terms, strict=True):
                yield Edit(part, new, f"{call_text(before)} is written {call_text(after)}")


def _factors(part: Apply) -> list[_Factor]:
    left, right = part.args
    assert left and right
    return [_Factor(left), _Factor(right, part.kind not in _COMMUTING)]


def _lettered(factors: list[_Factor]) -> list[_Factor]:
    return [
        factor if isinstance(factor.term, Literal) else factor._replace(term=Hole(letter))
        for factor, letter in zip(factors, "xyz", strict=True)
    ]


def _regrouped(chain: tuple[str, str], factors: list[_Factor]) -> Iterator[Term]:
    """Three factors, with the last joined to each of the first two in turn."""

    def joined(one: _Factor, other: _Factor) -> _Factor:
        if one.inverted != other.inverted:
            pair = (other.term, one.term) if one.inverted else (one.term, other.term)
            return _Factor(Apply(chain[1], pair))
        pair = (other.term, one.term) if isinstance(one.term, Literal) else (one.term, other.term)
        return _Factor(Apply(chain[0], pair), one.inverted)

    first, second, last = factors
    yield joined(joined(first, last), second).term
    yield joined(first, joined(second, last)).term


def _is_odd(term: Term) -> bool:
    match term:
        case Apply(kind="Sub" | "Pow", args=(_, Literal(number=number))):
            return number < 1
        case Apply(kind="Div", args=(_, Literal(number=number))):
            return abs(number) < 1
    return False


def _is_pointless(term: Term) -> bool:
    """Whether `term` multiplies by 1, inverts twice or computes on two numbers. None would end."""
    for part in (term, *(term.args if isinstance(term, Apply) else ())):
        match part:
            case Apply(kind="Mul", args=args) if Literal(1.0) in args:
                return True
            case Apply(kind="Div", args=(_, Literal(number=1.0 | -1.0))):
                return True
            case Apply(kind=kind, args=(Apply(kind=inner),)) if kind == inner in _INVERSES:
                return True
            case Apply(args=args) if all(isinstance(arg, Literal) for arg in args):
                return True
    return False
