"""Sizes of axes: integers, or polynomials in symbols.

Equal expressions are one object, so `a == b` means "equal for every input" and `a != b` only
means "not known to be equal". What no polynomial can say (a floor division, a minimum, a size
that depends on data) becomes an opaque factor that is equal to itself alone.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, reduce
from typing import Any, TypeAlias, TypeGuard

_serials = itertools.count()

# Deep networks nest opaque factors without end; past this length an expression helps nobody.
_LONGEST_TEXT = 160


@dataclass(frozen=True, eq=False)
class _Atom:
    kind: str
    text: str
    args: tuple[Dim, ...] = ()
    nonnegative: bool = True
    serial: int = field(default_factory=lambda: next(_serials))


_Monomial: TypeAlias = tuple[_Atom, ...]
_Terms: TypeAlias = dict[_Monomial, int]


class Sym:
    """A size that is not a plain integer. Make one with `symbol`, then use arithmetic."""

    __slots__ = ("_text", "terms")

    def __init__(self, terms: tuple[tuple[_Monomial, int], ...]) -> None:
        self.terms = dict(terms)
        self._text = "".join(_term_text(*term) for term in terms).removeprefix("+")

    def __repr__(self) -> str:
        return self._text

    def __add__(self, other: Dim) -> Dim:
        total = dict(self.terms)
        for monomial, coefficient in _terms(other).items():
            total[monomial] = total.get(monomial, 0) + coefficient
        return _from_terms(total)

    def __mul__(self, other: Dim) -> Dim:
        product: _Terms = {}
        for (left, a), (right, b) in itertools.product(self.terms.items(), _terms(other).items()):
            monomial = tuple(sorted(left + right, key=_atom_order))
            product[monomial] = product.get(monomial, 0) + a * b
        return _from_terms(product)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _floor_divide(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _floor_divide(other, self)

    @property
    def name(self) -> str | None:
        """The symbol's name, if this is one bare symbol."""
        atom = _only_atom(self)
        return atom.text if atom and atom.kind == "symbol" else None


Dim: TypeAlias = int | Sym
Shape: TypeAlias = tuple[Dim, ...]


def _atom_order(atom: _Atom) -> tuple[str, int]:
    return atom.text, atom.serial


def _term_order(term: tuple[_Monomial, int]) -> tuple[int, list[tuple[str, int]]]:
    return -len(term[0]), [_atom_order(atom) for atom in term[0]]


def _term_text(monomial: _Monomial, coefficient: int) -> str:
    factors = [atom.text for atom in monomial]
    if abs(coefficient) != 1 or not factors:
        factors.insert(0, str(abs(coefficient)))
    return ("-" if coefficient < 0 else "+") + "*".join(factors)


def _terms(dim: Dim) -> _Terms:
    return dim.terms if isinstance(dim, Sym) else {(): dim}


_interned = cache(Sym)


def _from_terms(terms: _Terms) -> Dim:
    kept = sorted((term for term in terms.items() if term[1]), key=_term_order)
    if not any(monomial for monomial, _ in kept):
        return terms.get((), 0)
    dim = _interned(tuple(kept))
    return dim if len(repr(dim)) <= _LONGEST_TEXT else unknown()


def _from_atom(atom: _Atom) -> Sym:
    return _interned((((atom,), 1),))


def _only_atom(dim: Dim) -> _Atom | None:
    (monomial, coefficient), *others = _terms(dim).items()
    return monomial[0] if not others and coefficient == 1 and len(monomial) == 1 else None


def _leaves(dim: Dim) -> Iterator[_Atom]:
    for atom in itertools.chain.from_iterable(_terms(dim)):
        if atom.args:
            for arg in atom.args:
                yield from _leaves(arg)
        else:
            yield atom


@cache
def symbol(name: str) -> Sym:
    """The size called `name`. It may be any integer from 0 up."""
    return _from_atom(_Atom("symbol", name))


def unknown() -> Sym:
    """A new size about which nothing is known."""
    return _from_atom(_Atom("unknown", "?"))


@cache
def _opaque(kind: str, args: tuple[Dim, ...], nonnegative: bool) -> Sym:
    text = f"{kind}({','.join(map(str, args))})"
    if len(text) > _LONGEST_TEXT:
        return _from_atom(_Atom("unknown", "?", nonnegative=nonnegative))
    return _from_atom(_Atom(kind, text, args, nonnegative))


def symbols_in(dim: Dim) -> set[str]:
    return {atom.text for atom in _leaves(dim) if atom.kind == "symbol"}


def is_known(dim: Dim) -> bool:
    """Whether the sizes of the named symbols settle `dim`."""
    return isinstance(dim, int) or all(atom.kind == "symbol" for atom in _leaves(dim))


def is_fixed(sizes: tuple[Dim, ...] | None) -> TypeGuard[tuple[int, ...]]:
    """Whether a shape, or the elements of a fact, are known and hold no symbol."""
    return sizes is not None and Sym not in map(type, sizes)


def is_nonnegative(dim: Dim) -> bool:
    """Whether `dim` is certainly 0 or more."""
    if isinstance(dim, int):
        return dim >= 0
    return all(c >= 0 and all(a.nonnegative for a in atoms) for atoms, c in dim.terms.items())


def product(dims: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for dim in dims:
        result = result * dim
    return result


def exact_quotient(dividend: Dim, divisor: Dim) -> Dim | None:
    """`dividend / divisor` if it leaves no remainder for any input."""
    if divisor == 0:
        return None
    lead, lead_coefficient = next(iter(_terms(divisor).items()))
    quotient: Dim = 0
    while dividend != 0:
        monomial, coefficient = next(iter(_terms(dividend).items()))
        if coefficient % lead_coefficient or any(monomial.count(a) < lead.count(a) for a in lead):
            return None
        rest = list(monomial)
        for atom in lead:
            rest.remove(atom)
        term = _from_terms({tuple(rest): coefficient // lead_coefficient})
        quotient, dividend = quotient + term, dividend - term * divisor
    return quotient


def _floor_divide(dividend: Dim, divisor: Dim) -> Dim:
    if (quotient := exact_quotient(dividend, divisor)) is not None:
        return quotient
    return _opaque("div", (dividend, divisor), is_nonnegative(dividend) and is_nonnegative(divisor))


def _unordered(dims: Iterable[Dim]) -> tuple[Dim, ...]:
    return tuple(sorted(dict.fromkeys(dims), key=str))


def minimum(a: Dim, b: Dim) -> Dim:
    if is_nonnegative(b - a):
        return a
    if is_nonnegative(a - b):
        return b
    return _opaque("min", _unordered((a, b)), is_nonnegative(a) and is_nonnegative(b))


def maximum(a: Dim, b: Dim) -> Dim:
    if is_nonnegative(b - a):
        return b
    if is_nonnegative(a - b):
        return a
    return _opaque("max", _unordered((a, b)), is_nonnegative(a) or is_nonnegative(b))


def _broadcast_members(dim: Dim) -> tuple[Dim, ...]:
    atom = _only_atom(dim)
    return atom.args if atom and atom.kind == "bcast" else (dim,)


def _is_capped(capped: Dim, size: Dim) -> bool:
    """Whether `capped` is min(n, size) with n > 1, which broadcasts with `size` only if equal."""
    atom = _only_atom(capped)
    if atom is None or atom.kind != "min" or size not in atom.args:
        return False
    return any(isinstance(cap, int) and cap > 1 for cap in atom.args)


def broadcast_dim(a: Dim, b: Dim) -> Dim:
    """The size that two axes broadcast to. Raises ValueError if they certainly cannot."""
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if isinstance(a, int) and isinstance(b, int):
        raise ValueError(f"sizes {a} and {b} do not broadcast")
    if isinstance(a, int) or isinstance(b, int):
        return a if isinstance(a, int) else b
    if _is_capped(a, b) or _is_capped(b, a):
        return b if _is_capped(a, b) else a
    # Either symbol may be 1 at run time, so the result is neither of them for certain.
    return _opaque("bcast", _unordered(_broadcast_members(a) + _broadcast_members(b)), True)


def broadcast(*shapes: Shape) -> Shape:
    """The shape that `shapes` broadcast to. Raises ValueError if they certainly cannot."""
    result = shapes[0]
    for shape in shapes[1:]:
        pairs = itertools.zip_longest(reversed(result), reversed(shape), fillvalue=1)
        result = tuple(itertools.starmap(broadcast_dim, pairs))[::-1]
    return result


def _broadcast_all(*dims: Dim) -> Dim:
    return reduce(broadcast_dim, dims)


_OPAQUE: dict[str, Callable[..., Dim]] = {
    "div": lambda a, b: a // b if b != 0 else unknown(),
    "min": minimum,
    "max": maximum,
    "bcast": _broadcast_all,
}


def substitute(dim: Dim, sizes: Mapping[str, Dim]) -> Dim:
    """`dim` with the named symbols replaced: an integer, if `sizes` settles it."""

    def factor(atom: _Atom) -> Dim:
        if atom.args:
            return _OPAQUE[atom.kind](*(substitute(arg, sizes) for arg in atom.args))
        if atom.kind == "symbol" and atom.text in sizes:
            return sizes[atom.text]
        return _from_atom(atom)

    if isinstance(dim, int):
        return dim
    return sum(product(map(factor, atoms)) * c for atoms, c in dim.terms.items())


class DimTable:
    """Sizes as JSON and back. `rows` lists the factors; an unknown one stays itself alone."""

    def __init__(self, rows: Iterable[Any] = ()) -> None:
        self.rows: list[Any] = []
        self._index: dict[_Atom, int] = {}
        self._factors: list[Dim] = []
        for kind, *args in rows:
            if kind == "symbol":
                self._factors.append(symbol(str(args[0])))
            else:
                make = unknown if kind == "unknown" else _OPAQUE[kind]
                self._factors.append(make(*map(self.decode, args)))

    def encode(self, dim: Dim) -> Any:
        if not isinstance(dim, Sym):
            return dim
        return [[coefficient, *map(self._row, atoms)] for atoms, coefficient in dim.terms.items()]

    def decode(self, data: Any) -> Dim:
        if not isinstance(data, list):
            return operator.index(data)
        return sum(
            product(self._factors[row] for row in rows) * operator.index(c) for c, *rows in data
        )

    def _row(self, atom: _Atom) -> int:
        if atom not in self._index:
            args = [atom.text] if atom.kind == "symbol" else list(map(self.encode, atom.args))
            self._index[atom] = len(self.rows)
            self.rows.append([atom.kind, *args])
        return self._index[atom]


def static_size(shape: Shape | None) -> int | None:
    """The number of elements, if every axis is a plain integer."""
    return math.prod(shape) if is_fixed(shape) else None
