"""A site must not pass for fused just because the tool's tensors are not quite the model's."""

import numpy as np
import pytest

from graphdbg.graph import build, op, sigmoid, value
from graphdbg.respell.formulas import read_formula
from graphdbg.respell.leftovers import Prints, ToolResult

X = value("x", "f32", [4, 16])
FEEDS = {"x": np.random.default_rng(0).standard_normal((4, 16), np.float32)}


def silu(x):
    return x * sigmoid(x)


@pytest.mark.parametrize(
    ("result", "leftovers"),
    [
        (silu(X), 1),
        (op.Transpose(silu(op.Transpose(X))), 1),
        (silu(X * 1.003), 1),
        (silu(X * 2), None),
        (op["com.microsoft"].QuickGelu(X, alpha=1.0), 0),
    ],
    ids=["as it was", "in another layout", "after drift", "after a fault", "fused"],
)
def test_leftovers(result, leftovers):
    graph = build(silu(X))
    formula = read_formula(graph, graph.outputs[0], graph.sorted_nodes(), is_norm=False)
    assert ToolResult(Prints(graph, FEEDS), build(result), FEEDS).leftovers(formula) == leftovers
