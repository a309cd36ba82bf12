"""Matrix products."""

from __future__ import annotations

from graphdbg.graph import Expr
from graphdbg.ops.fused import fused


@fused
def Linear(x: Expr, weight: Expr, bias: Expr) -> Expr:
    """x @ weight + bias"""
    return x @ weight + bias
