import numpy as np
import pytest
from draw_support import onnx_graph
from onnx import helper

from graphdbg.draw import label
from graphdbg.graph import build, op, value

x, y = value("x", "f32", ["B", 4, "S", 32]), value("y", "f32", ["B", 4, "S", 32])
bound = value("n", "i64", [1])


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        (x * 0.5, "Mul 0.5"),
        (0.5 * x, "Mul 0.5"),
        (x - 1, "Sub 1"),
        (1 - x, "Sub 1, _"),
        (x - y, "Sub"),
        (x + 1e-6, "Add 1e-6"),
        (x + np.zeros((1, 1), np.float32), "Add [[0]]"),
        (x[..., 4:], "Slice 4: on axis 3"),
        (x[..., ::2], "Slice 0::2 on axis 3"),
        (x[:, ::-1], "Slice -1::-1 on axis 1"),
        (op.Slice(x, [0], bound, [2]), "Slice :_ on axis 2"),
        (op.Cast(x, to=10), "Cast → f16"),
        (op.MatMul(x, np.ones((32, 64), np.float32)), "MatMul W[32,64]"),
        (op.Softmax(x, axis=-1), "Softmax axis 3"),
        (op.ReduceMean(x, axes=[1, -1], keepdims=0), "ReduceMean axes 1,3 keepdims=0"),
        (op.ReduceSum(x, bound), "ReduceSum"),
        (op.Transpose(x, perm=[0, 2, 1, 3]), "Transpose 0,2,1,3"),
        (op.Reshape(x, [0, -1]), "Reshape [0,-1]"),
        (op.LeakyRelu(x, alpha=0.2), "LeakyRelu alpha=0.2"),
    ],
    ids=lambda parameter: parameter if isinstance(parameter, str) else "",
)
def test_labels(expression, text):
    graph = build(expression, opset=18)
    assert label(graph, *graph.nodes) == text


@pytest.mark.parametrize("kind", ["Slice", "Cast", "Transpose", "Conv", "Unsqueeze", "Concat"])
def test_a_broken_node_still_has_a_label(kind):
    node = helper.make_node(kind, ["x"], ["y"], to="wrong", perm=1.5, pads=3, axis="last")
    graph = onnx_graph([node], ["x"], ["y"])
    assert label(graph, *graph.nodes).startswith(kind)
