"""From fused operators back to ONNX's own."""

from __future__ import annotations

from graphdbg.graph import Expr
from graphdbg.graph.functions import inline
from graphdbg.rewrite import Match, rule


@rule(cleanup=True, formula="any fused operator")
def expand_fused(m: Match) -> tuple[Expr, ...]:
    """A fused operator becomes its formula, for runtimes that take no functions."""
    m.identify(m.node.op.is_fused, m.node, "is not a fused operator")
    return inline(m.node.op, m.inputs)
