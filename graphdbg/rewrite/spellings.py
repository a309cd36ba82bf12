"""Equal ways to write one thing. The matcher accepts them all, and respelling tries them all.

Order and bracketing of Add and Mul need no entry. A constant counts as the Reciprocal or the Neg
of another, so `x / 4` and `x * 0.25` are equal by the entry for division.
"""

from __future__ import annotations

from typing import NamedTuple

from graphdbg.graph import Expr, op, sqrt
from graphdbg.rewrite.patterns import variables


class Spelling(NamedTuple):
    """Patterns are reduced to the first form. The others are one operator on holes and numbers."""

    name: str
    forms: tuple[Expr, ...]
    floats_only: bool = True


x, y = variables("x y")

SPELLINGS = (
    Spelling("square", (x * x, x**2), floats_only=False),
    Spelling("cube", (x * x * x, x**3), floats_only=False),
    Spelling("root", (sqrt(x), x**0.5)),
    Spelling("inverse root", (op.Reciprocal(sqrt(x)), x**-0.5)),
    Spelling("inverse", (op.Reciprocal(x), 1 / x, x**-1)),
    Spelling("division", (x * op.Reciprocal(y), x / y)),
    Spelling("subtraction", (x + -y, x - y), floats_only=False),
    Spelling("negation", (-x, x * -1, 0 - x), floats_only=False),
)
