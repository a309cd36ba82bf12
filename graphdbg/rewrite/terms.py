"""Patterns as plain, comparable terms, and their text."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, TypeAlias

from graphdbg.errors import GraphdbgError
from graphdbg.graph import Expr, Value
from graphdbg.graph.expr import Call, Named, Operand, Pick
from graphdbg.graph.schemas import require_parameter
from graphdbg.ops.fused import Fused, FusedCall
from graphdbg.rewrite.patterns import About, Binds, Either, Var

_numbers: dict[tuple[Any, ...], int] = {}
_serials = itertools.count()


class _Keyed:
    """Equal terms share a `key`, so that comparing them never walks a whole tree."""

    __match_args__: ClassVar[tuple[str, ...]]

    @cached_property
    def order(self) -> str:
        """What sorts the parts of a chain, the same way in every run."""
        return repr(self)

    @cached_property
    def key(self) -> int:
        return _numbers.setdefault(
            (type(self), *(getattr(self, f) for f in self.__match_args__)), next(_serials)
        )

    def __hash__(self) -> int:
        return self.key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Keyed) and self.key == other.key


@dataclass(frozen=True, eq=False)
class Hole(_Keyed):
    """`inverted` marks a number that the graph divides by, where the pattern multiplies."""

    name: str
    binds: Binds = Binds.VALUE
    inverted: bool = False


@dataclass(frozen=True, eq=False)
class Literal(_Keyed):
    number: float
    tolerance: float = 0.0


@dataclass(frozen=True, eq=False)
class Apply(_Keyed):
    """Output `index` of an operator."""

    kind: str
    args: tuple[Term | None, ...]
    params: tuple[tuple[str, Any], ...] = ()
    index: int = 0
    definition: Fused | None = None


@dataclass(frozen=True, eq=False)
class Chain(_Keyed):
    """A sum or a product of `parts`, in any order and bracketing."""

    kind: str
    parts: tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Choice(_Keyed):
    options: tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Label(_Keyed):
    name: str
    term: Term


Term: TypeAlias = Hole | Literal | Apply | Chain | Choice | Label


def term_of(pattern: Operand) -> Term:
    """A pattern just as it is written."""
    if isinstance(pattern, Var):
        return Hole(pattern.name, pattern.binds)
    if isinstance(pattern, About):
        return Literal(pattern.number, pattern.tolerance)
    if isinstance(pattern, Either):
        return Choice(tuple(map(term_of, pattern.options)))
    if isinstance(pattern, Named):
        return Label(pattern.name, term_of(pattern.inner))
    if isinstance(pattern, Call):
        return _apply(pattern, 0)
    if isinstance(pattern, Pick):
        return _apply(pattern.call, pattern.index)
    if isinstance(pattern, Real):
        return Literal(float(pattern))
    if isinstance(pattern, Value) and pattern.const is None:
        return Hole(pattern.name)
    if isinstance(pattern, Value) and pattern.const and pattern.const.uniform is not None:
        return Literal(pattern.const.uniform)
    raise GraphdbgError(f"a pattern cannot hold {pattern!r}: name a parameter, as in axes=[1]")


def _apply(call: Call, index: int) -> Apply:
    params = []
    for name, param in call.params.items():
        require_parameter(call.domain, call.type, name)
        if isinstance(param, Expr):
            raise GraphdbgError(f"in a pattern, {name} must be fixed: leave it out and use m.param")
        params.append((name, tuple(param) if isinstance(param, list) else param))
    args = tuple(None if arg is None else term_of(arg) for arg in call.args)
    definition = call.definition if isinstance(call, FusedCall) else None
    return Apply(call.kind, args, tuple(params), index, definition)


def children(term: Term) -> tuple[Term, ...]:
    match term:
        case Apply(args=args):
            return tuple(arg for arg in args if arg is not None)
        case Chain(parts=inner) | Choice(options=inner):
            return inner
        case Label(term=named):
            return (named,)
    return ()


def walk(term: Term) -> Iterator[Term]:
    yield term
    for child in children(term):
        yield from walk(child)


def depth(term: Term) -> int:
    """The most operators on a path through any spelling of `term`."""
    own = len(term.parts) - 1 if isinstance(term, Chain) else isinstance(term, Apply)
    return own + max(map(depth, children(term)), default=0)


_INFIX = {
    "Add": (" + ", 1),
    "Sub": (" - ", 1),
    "Mul": (" * ", 2),
    "Div": (" / ", 2),
    "MatMul": (" @ ", 2),
    "Pow": (" ** ", 4),
}
_NEGATION = 3


def text_of(term: Term | None, tightness: int = 0) -> str:
    """`term` as a formula. Of a choice, it shows the first option."""
    match term:
        case Hole(name=name, inverted=inverted):
            return f"(1/{name})" if inverted else name
        case Literal(number=number):
            return f"{number:.7g}"
        case Label(term=inner) | Choice(options=(inner, *_)):
            return text_of(inner, tightness)
        case Apply(kind="Neg", args=(inner_or_none,)):
            return "-" + text_of(inner_or_none, _NEGATION)
        case Apply(kind=kind, args=args) | Chain(kind=kind, parts=args) if kind in _INFIX:
            sign, level = _INFIX[kind]
            text = sign.join(text_of(arg, level + bool(i)) for i, arg in enumerate(args))
            return f"({text})" if level < tightness else text
        case Apply(kind=kind, args=args, params=params, index=index):
            shown = [*map(text_of, args), *(f"{name}={param}" for name, param in params)]
            return f"{kind.rpartition('.')[2]}({', '.join(shown)})" + (f"[{index}]" * bool(index))
    return "None"
