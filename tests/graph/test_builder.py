import numpy as np
import onnx
import pytest
from support import run_in_onnxruntime

from graphdbg import GraphdbgError, build, constant, op, sigmoid, value
from graphdbg.formats.onnx_writer import to_model

X = np.linspace(0.5, 4, 16, dtype=np.float32).reshape(2, 8)


def run(expr, opset=20):
    model = to_model(build({"y": expr}, opset=opset))
    onnx.checker.check_model(model, full_check=True)
    return run_in_onnxruntime(model, {"x": X})["y"]


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: 2 * x + x * 3 - 1,
        lambda x: (1 - x) / 4 + 3 / x,
        lambda x: -(x**2) + 2**x + abs(x - 2),
        lambda x: np.arange(8, dtype=np.float32) * x,
        lambda x: np.float32(2) * x @ np.ones((8, 3), np.float32),
        lambda x: (x > 1) & ~(x >= 3) | (x < 0.6),
        lambda x: x[..., 1:6:2],
        lambda x: x[1:, ::-1],
        lambda x: x[:1, ..., -3:],
    ],
)
def test_operators_mean_what_numpy_means(formula):
    # Terms of up to 16 cancel, and how a power is rounded depends on the processor.
    rounding = 2 * np.spacing(np.float32(16))
    found = run(formula(value("x", "f32", ["B", 8])))
    np.testing.assert_allclose(found, formula(X), rtol=1e-6, atol=rounding)


@pytest.mark.parametrize("opset", [7, 10, 12, 13, 18, 23])
def test_parameters_go_where_the_opset_wants_them(opset):
    x = value("x", "f32", ["B", 8])
    _, upper = op.Split(x, axis=1, outputs=2)
    mean = op.ReduceMean(op.Unsqueeze(upper[:, 1:], axes=[0]), [2], keepdims=0)
    total = op.ReduceSum(op.Clip(mean, max=3.0), axes=0)
    np.testing.assert_allclose(run(total, opset), X[:, 5:].mean(1).clip(max=3)[None], rtol=1e-6)


def test_an_expression_used_twice_is_one_node_and_names_are_unique():
    x, y = value("Sigmoid", "f32", [2]), value("y", "f32", [2])
    gate = sigmoid(x)
    graph = build({"sum": gate + y, "Mul": gate * gate * sigmoid(y)})
    assert [v.name for v in graph.inputs] == ["Sigmoid", "y"]
    assert len(graph) == len({node.name for node in graph.nodes}) == 5
    names = [v.name for v in graph.values()]
    assert len(names) == len(set(names))


def test_a_number_takes_the_dtype_of_its_fellow():
    for dtype in ("f16", "f64", "i32", "u8"):
        graph = build(value("x", dtype, [2]) * 2)
        assert [str(v.dtype) for v in graph.constants()] == [dtype]
    assert str(constant(0.5).fact) == "f32[]"


def test_a_very_deep_chain_builds_and_exports():
    y = value("x", "f32", [2])
    for _ in range(100_000):
        y = -y
    assert len(to_model(build(y)).graph.node) == 100_000


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: op.Sigmod(x), "did you mean 'Sigmoid'"),
        (lambda x: op.Softmax(x, axes=1), "did you mean 'axis'"),
        (lambda x: x.cast("i32") * 0.5, "0.5 is not int32"),
        (lambda x: op.Add(x), "needs its input"),
        (lambda x: x + value("x"), "same name"),
        (lambda x: x.cast("f33"), "unknown dtype"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(GraphdbgError, match=message):
        build(make(value("x", "f32", [2])))
