"""Matrix products."""

from __future__ import annotations

from graphdbg.graph import Expr
from graphdbg.ops.fused import fused


def scaled(x: Expr, factor: float) -> Expr:
    """`x * factor`, with no node for a factor of 1."""
    return x if factor == 1 else x * factor


@fused
def Linear(x: Expr, weight: Expr, bias: Expr) -> Expr:
    """x @ weight + bias"""
    return x @ weight + bias
