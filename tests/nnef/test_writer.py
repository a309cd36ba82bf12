import math

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nnef_support import assert_close, members_of, random_arrays, run, run_in_tract, text_of
from support import LLAMA, operator_counts, run_in_onnxruntime, shared, tensors_beside

from graphdbg.errors import GraphdbgError
from graphdbg.formats.nnef import load_nnef, save_nnef
from graphdbg.formats.onnx_reader import from_model, load_onnx
from graphdbg.formats.onnx_writer import to_model
from graphdbg.graph import build, constant, op, sigmoid, value
from graphdbg.ops import (
    ApplyRope,
    Attention,
    Gelu,
    GeluTanh,
    LayerNorm,
    RmsNorm,
    RotateHalf,
    ScaledMaskedSoftmax,
    Silu,
    fused,
)
from graphdbg.rewrite import rewrite
from graphdbg.rules import DEFAULT


def weights(*shape):
    return constant(np.random.default_rng(1).normal(size=shape).astype(np.float32))


def round_trip(graph, folder, dims=None):
    """Holds tract and the reader to onnxruntime, and gives the graph as read back."""
    path = folder / "model.nnef.tgz"
    save_nnef(graph, path, dims)
    arrays = random_arrays(graph, dims)
    feeds = {value.name: array for value, array in zip(graph.inputs, arrays, strict=True)}
    expected = list(run_in_onnxruntime(graph, feeds).values())
    assert_close(run_in_tract(path, arrays), expected)
    back = load_nnef(path)
    assert_close(run(back, arrays), expected)
    return back


POOL = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 0]}
FORMULAS = {
    "a lower rank broadcasts from the right": lambda x: x + weights(6) * weights(5, 1),
    "where": lambda x: op.Where(weights(6) > 0, x, weights(5, 6)),
    "many operands": lambda x: op.Max(x, weights(6), -x) + op.Mean(x, x * x),
    "remainders": lambda x: (
        op.Mod((x * 9).cast("i64"), -4) + op.Mod((x * 9).cast("i64"), 4, fmod=1)
    ),
    "clip": lambda x: op.Clip(x, None, 0.5),
    "softplus of large numbers": lambda x: op.Softplus(x * 100),
    "definitions from ONNX": lambda x: op.Selu(x) + op.HardSigmoid(x, alpha=0.3),
    "layer norm": lambda x: op.LayerNormalization(x, weights(5, 6), axis=2),
    "quantisation": lambda x: op.DequantizeLinear(
        op.QuantizeLinear(x, constant(0.25)), constant(0.5)
    ),
    "local response": lambda x: op.LRN(x, size=3, alpha=0.5),
    "backward slice": lambda x: x[:, 3:0:-2, ::-1, 1::4],
    "empty part": lambda x: op.Concat(x[:, :0], x, axis=1),
    "uneven split": lambda x: op.Split(x, axis=2, outputs=2)[1],
    "sequence": lambda x: op.SequenceAt(op.SplitToSequence(x, 2, axis=2), -1),
    "negative pads": lambda x: op.Pad(x, [0, 0, -1, 2, 0, 0, 1, -2], 1.5),
    "indices from the end": lambda x: op.GatherND(x, constant([[-1, 0], [0, -2]])),
    "nearest": lambda x: op.Resize(x, scales=[1.0, 1.0, 1.7, 0.6]),
    "linear": lambda x: op.Resize(x, sizes=[2, 4, 7, 9], mode="linear"),
    "reduce to a scalar": lambda x: op.ReduceMean(x, keepdims=0),
    "argmax": lambda x: op.ArgMax(op.Floor(x), axis=-1, keepdims=0, select_last_index=1),
    "vector products": lambda x: weights(5) @ x @ weights(6),
    "gemm": lambda x: op.Gemm(op.Flatten(x), weights(3, 120), weights(3), transB=1, beta=2.0),
    "einsum": lambda x: op.Einsum(x, weights(6, 3), equation="bchw,wa"),
    "conv": lambda x: op.Conv(x, weights(6, 2, 2, 3), group=2, auto_pad="SAME_LOWER"),
    "transposed conv": lambda x: op.ConvTranspose(
        x, weights(4, 3, 2, 2), weights(6), group=2, strides=[2, 1], output_padding=[1, 0]
    ),
    "max pool": lambda x: op.MaxPool(x - 9, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
    "average without padding": lambda x: op.AveragePool(x, **POOL),
    "average with padding": lambda x: op.AveragePool(x, **POOL, count_include_pad=1),
    "average past the padding": lambda x: op.AveragePool(
        x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, count_include_pad=1, ceil_mode=1
    ),
    "a constant output": lambda x: op.Range(0, op.Size(x), 7),
    "fused operators that tract lacks": lambda x: LayerNorm(
        Gelu(RotateHalf(x)), axes=(2, 3), epsilon=0.1
    ),
    "a mask with a finite fill": lambda x: ScaledMaskedSoftmax(x, x > 1, fill=-1.0),
    "rope that grows its input": lambda x: ApplyRope(x[:1], x, x),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_tract_computes_what_onnxruntime_does(name, tmp_path):
    graph = build(FORMULAS[name](value("x", "f32", ["B", 4, 5, 6])))
    assert [v.name for v in round_trip(graph, tmp_path, {"B": 2}).inputs] == ["x"]


def test_the_maximum_of_no_booleans_is_false(tmp_path):
    save_nnef(build(op.ReduceMax(value("x", "bool", [2, 0]), axes=[1])), tmp_path / "model.tar")
    (result,) = run_in_tract(tmp_path / "model.tar", [np.zeros((2, 0), bool)])
    assert result.tolist() == [[False], [False]]


def test_an_old_softmax_covers_the_later_axes_too(tmp_path):
    graph = build(op.Softmax(value("x", "f32", [2, 3, 4]), axis=1), opset=11)
    assert "ReduceSum" in operator_counts(round_trip(graph, tmp_path))


def test_an_if_on_a_size_is_decided(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        g (float[N] x) => (float[N] y) <int64 one = {1}> {
            size = Size(x)
            single = Equal(size, one)
            y = If(single) <then_branch = a () => (float[N] r) { r = Neg(x) },
                            else_branch = b () => (float[N] s) { s = Exp(x) }>
        }""")
    assert operator_counts(round_trip(from_model(model), tmp_path, {"N": 1})) == {"Neg": 1}
    assert operator_counts(round_trip(from_model(model), tmp_path, {"N": 3})) == {"Exp": 1}


@pytest.mark.parametrize("dtype", ["f32", "f16"])
@pytest.mark.parametrize(
    ("kind", "formula"),
    [
        ("Silu", Silu),
        ("GeluTanh", GeluTanh),
        ("ApplyRope", lambda x: ApplyRope(x, op.Cos(x[:1]), op.Gather(op.Sin(x), 0))),
        ("RmsNorm", lambda x: RmsNorm(x, x, axes=(-1,), epsilon=1e-3)),
        ("ScaledMaskedSoftmax", lambda x: ScaledMaskedSoftmax(x, op.Gather(x, 0), scale=0.5)),
        (
            "ScaledMaskedSoftmax",
            lambda x: ScaledMaskedSoftmax(x, x > 1, fill=-math.inf, nan_to_zero=1),
        ),
        ("Attention", lambda x: Attention(x, -x, x * x, x[:, :1, :1, :3], q_scale=0.5, scale=0.7)),
    ],
)
def test_fused_operators_keep_their_identity(kind, formula, dtype, tmp_path):
    graph = build(formula(value("x", dtype, ["B", 2, 3, 4])))
    for source in graph, from_model(to_model(graph)):
        assert operator_counts(round_trip(source, tmp_path, {"B": 2}))[kind] == 1


def test_another_formula_under_a_known_name_is_expanded(tmp_path):
    @fused
    def Silu(x):
        return x * sigmoid(x * 1.702)

    assert "Silu" not in operator_counts(round_trip(build(Silu(value("x", "f32", [8]))), tmp_path))


def test_shape_arithmetic_is_gone_from_the_sample(tmp_path):
    path = tmp_path / "llama.nnef.tgz"
    save_nnef(load_onnx(LLAMA), path, {"batch": 1, "seq": 4})
    assert not operator_counts(load_nnef(path)).keys() & {"Shape", "Range", "Cos"}


@pytest.mark.parametrize("rules", [[], [DEFAULT]], ids=["as loaded", "rewritten"])
@pytest.mark.parametrize("path", shared("models/*.onnx"))
def test_real_models_run_in_tract_and_give_pytorchs_outputs(path, rules, tmp_path):
    graph, feeds = load_onnx(path), tensors_beside(path, "inputs")
    sizes = (zip(value.shape, feeds[value.name].shape, strict=True) for value in graph.inputs)
    dims = {str(dim): size for pairs in sizes for dim, size in pairs}
    save_nnef(rewrite(graph, rules).last, tmp_path / "model.tar", dims)
    outputs = run_in_tract(tmp_path / "model.tar", [feeds[value.name] for value in graph.inputs])
    expected = tensors_beside(path, "expected")
    assert_close(outputs, [expected[name] for name in graph.named_outputs])


HOSTILE = [
    'a"); y = neg(x); #',
    "it's",
    "../../up",
    "back\\",
    "inference",
    "graph",
    "true",
    "é",
    "X",
]


@pytest.mark.parametrize("name", HOSTILE)
def test_any_name_stays_text(name, tmp_path):
    x, other = value(name, "f32", [3]), value("x", "f32", [3])
    weight = constant([1.0, 2.0, 3.0], name=f"{name}/../w")
    graph = build({f"{name}!": (x * weight).named(f"{name}?") + other, "y": x})
    for node in graph.nodes:
        node.name = name
    back = round_trip(graph, tmp_path)
    assert [value.name for value in back.inputs] == [name, "x"]
    assert list(back.named_outputs) == [f"{name}!", "y"]
    assert all("/" not in member for member in members_of(tmp_path / "model.nnef.tgz"))


@settings(max_examples=12)
@given(st.lists(st.text(min_size=1, max_size=6), min_size=3, max_size=3, unique=True))
def test_names_never_put_control_characters_in_the_text(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("names")
    a, b = (value(name, "f32", [2]) for name in names[:2])
    round_trip(build({names[2]: a - b}), folder)
    assert text_of(folder / "model.nnef.tgz").replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (op.NonZero, "'NonZero' .* the operator NonZero is not supported"),
        (op["my.domain"].Thing, "the operator my.domain.Thing is not supported"),
        (op.RandomNormalLike, "RandomNormalLike is not supported"),
        (lambda x: op.Reshape(x, [3]), "does not fill"),
        (lambda x: op.ReduceSum(x.cast("u32")), "cannot reduce uint32"),
        (lambda x: x.cast("bf16"), "NNEF has no bfloat16"),
        (lambda x: op.Pad(x, [1, 1], mode="wrap"), "'wrap' is not supported"),
        (lambda x: op.Pad(x.cast("f64"), [1, 1], 0.1), "as a float32"),
        (lambda x: op.Reshape(x, x.cast("i64")), "not known before it runs"),
    ],
)
def test_what_nnef_cannot_say_is_refused_by_name(formula, message, tmp_path):
    with pytest.raises(GraphdbgError, match=message):
        save_nnef(build(formula(value("x", "f32", [2]))), tmp_path / "model.nnef.tgz")
    assert not list(tmp_path.iterdir())


def test_an_open_symbol_is_named(tmp_path):
    with pytest.raises(GraphdbgError, match=r"add --dim seq=N$"):
        save_nnef(load_onnx(LLAMA), tmp_path / "llama.nnef.tgz", {"batch": 1})


def test_a_model_is_never_written_over_its_source(tmp_path):
    path = tmp_path / "model.nnef.tgz"
    save_nnef(build(-value("x", "f32", [2])), path)
    with pytest.raises(GraphdbgError, match="is an input of this run"):
        save_nnef(load_nnef(path), path)
