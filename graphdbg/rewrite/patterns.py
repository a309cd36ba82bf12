"""What a pattern may hold besides ordinary expressions."""

from __future__ import annotations

from enum import Enum

from graphdbg.errors import GraphdbgError
from graphdbg.graph import Expr, Fact


class Binds(Enum):
    VALUE = "any value"
    OPTIONAL = "an input that may be left out"
    CONSTANT = "a constant"
    NUMBER = "a constant that is one number"


class PatternExpr(Expr):
    __slots__ = ()

    @property
    def fact(self) -> Fact:
        raise GraphdbgError(f"{self!r} is part of a pattern, and has no dtype or shape: ask `m`")


class Var(PatternExpr):
    """A hole in a pattern. Where it occurs twice, it must be the same value both times."""

    __slots__ = ("binds", "name")

    def __init__(self, name: str, binds: Binds = Binds.VALUE) -> None:
        self.name, self.binds = name, binds

    def __repr__(self) -> str:
        return self.name


class About(PatternExpr):
    __slots__ = ("number", "tolerance")

    def __init__(self, number: float, tolerance: float) -> None:
        self.number, self.tolerance = number, tolerance

    def __repr__(self) -> str:
        return f"about({self.number})"


class Either(PatternExpr):
    __slots__ = ("options",)

    def __init__(self, options: tuple[Expr, ...]) -> None:
        self.options = options

    def __repr__(self) -> str:
        return "either(...)"


def variables(names: str) -> tuple[Var, ...]:
    """Holes for any value: `x, y = variables("x y")`."""
    return tuple(Var(name) for name in names.replace(",", " ").split())


def var(name: str) -> Var:
    """A hole for any value."""
    return Var(name)


def optional(name: str) -> Var:
    """A hole for an input that may be left out, such as Conv's bias. Then `m.name` is None."""
    return Var(name, Binds.OPTIONAL)


def const(name: str) -> Var:
    """A hole for a constant."""
    return Var(name, Binds.CONSTANT)


def number(name: str) -> Var:
    """A hole for a constant that is one number throughout, and does not broadcast its fellow.

    `m.name` is that number, and `m["name"]` the value. `x * c` also matches `x / 4`, with c 0.25.
    """
    return Var(name, Binds.NUMBER)


def about(number: float, tolerance: float = 2e-6) -> About:
    """A number that people type with few digits, such as √2: right to a relative `tolerance`.

    A bare number in a pattern is exact: the constant must equal it, rounded to its own dtype.
    """
    return About(number, tolerance)


def either(*options: Expr) -> Expr:
    """Any of these. Put the longest first: the first that matches and passes the guards wins."""
    return Either(options)
