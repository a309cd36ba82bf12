"""Compiles a pattern into every way in which a graph may spell it.

A term is first reduced to one normal form, by the table of spellings. Each normal term then lists
its forms by root operator. Equal terms share one `Pattern`, so all the orders, bracketings and
spellings of a formula take little room, and matching needs no search of the graph's own.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from graphdbg.rewrite.patterns import Binds
from graphdbg.rewrite.spellings import SPELLINGS
from graphdbg.rewrite.terms import (
    Apply,
    Chain,
    Choice,
    Hole,
    Label,
    Literal,
    Term,
    children,
    term_of,
    walk,
)

# In a regrouping rule, the hole for the operand that is mixed into the sum or product.
REST = Hole("rest of the chain")

_CHAINS = ("Add", "Mul")
_COMMUTATIVE = (*_CHAINS, "And", "Or", "Xor", "Equal", "Min", "Max")
_RESPELT = {
    part.kind
    for spelling in SPELLINGS
    for form in spelling.forms
    for part in walk(term_of(form))
    if isinstance(part, Apply)
}

_Env = dict[str, Term]


@dataclass(frozen=True, eq=False)
class Form:
    """One spelling of a pattern's root: an operator, and a pattern for each of its inputs.

    `slots` pairs each input slot with its pattern, those that bind the most first.
    """

    kind: str
    slots: tuple[tuple[int, Pattern], ...]
    arity: int
    params: tuple[tuple[str, Any], ...]
    index: int
    floats_only: bool


class Pattern:
    """A normal term with all its spellings. Get one from `compile_pattern`."""

    def __init__(self, term: Term, integers: bool) -> None:
        self.term, self._integers = term, integers

    @cached_property
    def options(self) -> tuple[Pattern, ...]:
        """What a choice or a label stands for."""
        match self.term:
            case Choice(options=options):
                return tuple(_pattern(option, self._integers) for option in options)
            case Label(term=inner):
                return (_pattern(inner, self._integers),)
        return ()

    @cached_property
    def forms(self) -> dict[str, list[Form]]:
        """The forms of an operator or a chain, by root operator."""
        forms: dict[str, list[Form]] = {}
        for spelt, floats_only in dict(_spellings_of(self.term, self._integers)).items():
            slots = [(i, _pattern(a, self._integers)) for i, a in enumerate(spelt.args) if a]
            slots.sort(key=lambda slot: _visiting_order(slot[1].term))
            form = Form(
                spelt.kind, tuple(slots), len(spelt.args), spelt.params, spelt.index, floats_only
            )
            forms.setdefault(spelt.kind, []).append(form)
        return forms

    @cached_property
    def kinds(self) -> frozenset[str | None] | None:
        """The operators that can make a matching value (None: no operator), or None for any."""
        match self.term:
            case Hole(binds=Binds.VALUE | Binds.OPTIONAL):
                return None
            case Hole() | Literal():
                return frozenset([None])
            case Choice() | Label():
                kinds = [option.kinds for option in self.options]
                return None if None in kinds else frozenset().union(*filter(None, kinds))
        return frozenset(self.forms)


_pattern = cache(Pattern)


def compile_pattern(term: Term, *, integers: bool = False, regroup: bool = False) -> Pattern:
    """With `integers`, division is only what it says. With `regroup`, `REST` may be mixed in."""
    normal = _normal(term, integers)
    if regroup:
        options = normal.options if isinstance(normal, Choice) else (normal,)
        mixed = [_chain(o.kind, (o, REST)) for o in options if isinstance(o, Chain)]
        normal = Choice((*options, *mixed))
    return _pattern(normal, integers)


@cache
def needed_kinds(term: Term) -> frozenset[str]:
    """Operators that every spelling of `term` has, so that a graph without one has no match."""
    parts = [needed_kinds(child) for child in children(term)]
    if isinstance(term, Choice):
        return frozenset.intersection(*parts)
    own = {term.kind} - _RESPELT if isinstance(term, Apply) else ()
    return frozenset(own).union(*parts)


def _visiting_order(term: Term) -> int:
    """Constants fail fastest; a bare hole comes last, to be compared with what the others bound."""
    if isinstance(term, Hole):
        return 2 if term.binds in (Binds.VALUE, Binds.OPTIONAL) else 0
    return 0 if isinstance(term, Literal) else 1


@cache
def _table(integers: bool) -> list[tuple[Term, Term, bool]]:
    """(first form, another form, floats only) for each entry that applies."""
    return [
        (term_of(spelling.forms[0]), term_of(other), spelling.floats_only)
        for spelling in SPELLINGS
        for other in spelling.forms[1:]
        if not (integers and spelling.floats_only)
    ]


@cache
def _normal(term: Term, integers: bool) -> Term:
    match term:
        case Choice(options=options):
            return _choice(_normal(option, integers) for option in options)
        case Label(name=name, term=inner):
            return Label(name, _normal(inner, integers))
        case Apply(kind=kind, args=args):
            normal = tuple(arg and _normal(arg, integers) for arg in args)
            if kind in _CHAINS:
                return _chain(kind, tuple(filter(None, normal)))
            if len(normal) == 1 and (folded := _fold(kind, normal[0])):
                return folded
            term = replace(term, args=normal)
            for first, other, _ in _table(integers):
                for env in _unify(other, term, {}):
                    return _normal(_fill(first, env), integers)
    return term


def _fold(kind: str, term: Term | None) -> Term | None:
    """The Reciprocal or Neg of a number. Each is its own inverse, so this also undoes them."""
    match kind, term:
        case "Neg", Literal(number=number, tolerance=tolerance):
            return Literal(-number, tolerance)
        case "Reciprocal", Literal(number=number, tolerance=tolerance) if number:
            return Literal(1 / number, tolerance)
        case "Reciprocal", Hole(name=name, binds=Binds.NUMBER, inverted=inverted):
            return Hole(name, Binds.NUMBER, not inverted)
    return None


def _options(term: Term) -> tuple[Term, ...]:
    return term.options if isinstance(term, Choice) else (term,)


def _choice(terms: Iterable[Term]) -> Term:
    options = tuple(dict.fromkeys(option for term in terms for option in _options(term)))
    return options[0] if len(options) == 1 else Choice(options)


@cache
def _chain(kind: str, operands: tuple[Term, ...]) -> Term:
    """The flat sum or product. A choice moves outwards if an option would join the chain."""

    def parts(term: Term) -> tuple[Term, ...]:
        return term.parts if isinstance(term, Chain) and term.kind == kind else (term,)

    def flat(picked: tuple[Term, ...]) -> Term:
        joined = sorted((p for term in picked for p in parts(term)), key=lambda p: p.order)
        return joined[0] if len(joined) == 1 else Chain(kind, tuple(joined))

    def spread(term: Term) -> tuple[Term, ...]:
        return _options(term) if any(len(parts(o)) > 1 for o in _options(term)) else (term,)

    return _choice(map(flat, itertools.product(*map(spread, operands))))


@cache
def _roots(term: Term) -> tuple[Apply, ...]:
    """`term` with one operator at its root: for a chain, each way to cut it in two."""
    if not isinstance(term, Chain):
        return (term,) if isinstance(term, Apply) else ()
    cuts = []
    for sides in itertools.product((True, False), repeat=len(term.parts)):
        left = tuple(itertools.compress(term.parts, sides))
        right = tuple(itertools.compress(term.parts, (not side for side in sides)))
        if left and right:
            cuts.append(Apply(term.kind, (_chain(term.kind, left), _chain(term.kind, right))))
    return tuple(cuts)


def _spellings_of(term: Term, integers: bool) -> Iterator[tuple[Apply, bool]]:
    spelt: list[tuple[Term, bool]] = [(root, False) for root in _roots(term)]
    for first, other, floats_only in _table(integers):
        spelt += [(_fill(other, env), floats_only) for env in _unify(first, term, {})]
    for root, floats_only in spelt:
        assert isinstance(root, Apply)
        yield root, floats_only
        if root.kind in _COMMUTATIVE and len(root.args) == 2:
            yield replace(root, args=root.args[::-1]), floats_only


def _unify(form: Term | None, term: Term | None, env: _Env) -> Iterator[_Env]:
    """Each way to fill the holes of a form from the table so that it is `term`."""
    if isinstance(form, Hole):
        if term is not None and env.get(form.name, term) == term:
            yield env | {form.name: term}
    elif isinstance(form, Apply) and term is not None:
        if inverse := _fold(form.kind, term):
            yield from _unify(form.args[0], inverse, env)
        for root in _roots(term):
            if root.kind == form.kind and len(root.args) == len(form.args):
                envs = [env]
                for wanted, found in zip(form.args, root.args, strict=True):
                    envs = [new for old in envs for new in _unify(wanted, found, old)]
                yield from envs
    elif form == term:
        yield env


def _fill(form: Term, env: _Env) -> Term:
    if isinstance(form, Apply):
        return replace(form, args=tuple(arg and _fill(arg, env) for arg in form.args))
    return env[form.name] if isinstance(form, Hole) else form
