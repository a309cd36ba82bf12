"""Each formula, exported as a function and run in onnxruntime, against plain NumPy."""

import math

import numpy as np
import onnx
import pytest
from support import run_in_onnxruntime

from graphdbg import build, ops, value
from graphdbg.formats.onnx_reader import from_model
from graphdbg.formats.onnx_writer import to_model
from graphdbg.rewrite import rewrite
from graphdbg.rules import EXPAND


def rotated(x):
    lower, upper = np.split(x, 2, axis=-1)
    return np.concatenate([-upper, lower], axis=-1)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def standardised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 0.01)


FORMULAS = [
    (ops.Silu, 1, {}, lambda x: x / (1 + np.exp(-x))),
    (ops.Gelu, 1, {}, lambda x: x * np.vectorize(math.erfc)(-x / 2**0.5) / 2),
    (ops.GeluTanh, 1, {}, lambda x: x / (1 + np.exp(-1.5957691216 * x - 0.0713548163 * x**3))),
    (ops.BiasGelu, 2, {}, lambda x, b: (x + b) * np.vectorize(math.erfc)(-(x + b) / 2**0.5) / 2),
    (ops.RotateHalf, 1, {}, rotated),
    (ops.ApplyRope, 3, {}, lambda x, cos, sin: x * cos + rotated(x) * sin),
    (ops.MeanOfSquares, 1, {"axes": [0, 2], "keepdims": 0}, lambda x: (x**2).mean((0, 2))),
    (
        ops.RmsNorm,
        2,
        {"axes": [2], "epsilon": 0.01},
        lambda x, w: w * x * ((x**2).mean(-1, keepdims=True) + 0.01) ** -0.5,
    ),
    (ops.LayerNorm, 3, {"axes": [2], "epsilon": 0.01}, lambda x, w, b: standardised(x) * w + b),
    (ops.ScaledMaskedSoftmax, 2, {"scale": 0.5}, lambda x, mask: softmax(x / 2 + mask)),
    (ops.RepeatKV, 1, {"repeats": 3}, lambda x: x.repeat(3, axis=1)),
    (ops.Linear, 3, {}, lambda x, w, b: x @ w + b),
    (
        ops.Attention,
        4,
        {"q_scale": 0.5, "scale": 0.5, "nan_to_zero": 1},
        lambda q, k, v, mask: softmax(np.einsum("bqd,bkd->bqk", q, k) / 4 + mask) @ v,
    ),
]


@pytest.mark.parametrize(("dtype", "opset"), [("f32", 9), ("f32", 17), ("f16", 20)])
@pytest.mark.parametrize("case", FORMULAS, ids=lambda case: case[0].name)
def test_formula(case, dtype, opset):
    operator, count, attributes, reference = case
    inputs = [value(f"in{i}", dtype, ["B", 4, 4]) for i in range(count)]
    graph = build({"y": operator(*inputs, **attributes)}, opset=opset)
    random = np.random.default_rng(0)
    feeds = {v.name: random.normal(size=(3, 4, 4)).astype(v.dtype.numpy) for v in inputs}
    expected = reference(*(array.astype(np.float64) for array in feeds.values()))
    exported = to_model(graph)
    onnx.checker.check_model(exported, full_check=True)
    expanded = to_model(rewrite(from_model(exported), [EXPAND]).last)
    assert not expanded.functions
    for model in (exported, expanded):
        tolerance = 1e-2 if dtype == "f16" else 1e-5
        actual = run_in_onnxruntime(model, feeds)["y"]
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def test_mean_of_squares_accumulates_in_float32():
    graph = build({"y": ops.MeanOfSquares(value("x", "f16", [1, "N"]), axes=[1])})
    expanded = rewrite(graph, [EXPAND]).last
    assert {str(n.output.dtype) for n in expanded.nodes if n.op.type == "ReduceSum"} == {"f32"}
    assert run_in_onnxruntime(expanded, {"x": np.full((1, 64), 200, np.float16)})["y"] == 40000


def test_two_bodies_of_one_operator_keep_apart_and_keep_their_identity():
    x = value("x", "f32", [4])
    model = to_model(build([ops.Gelu(x), ops.Gelu(x.cast("f16"))]))
    assert len(model.functions) == 2
    assert [n.op.type for n in from_model(model).sorted_nodes()] == ["Gelu", "Cast", "Gelu"]
