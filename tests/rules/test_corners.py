"""Spellings that must fuse, and corners in which a rule must neither fault nor change results."""

import math
import random

import numpy as np
import onnx
import pytest
from support import assert_outputs_close, run_in_onnxruntime

from graphdbg import GraphdbgError, build, constant, erf, exp, op, sqrt, tanh, value
from graphdbg.formats.onnx_reader import from_model
from graphdbg.formats.onnx_writer import to_model
from graphdbg.graph.dims import substitute
from graphdbg.rewrite import rewrite
from graphdbg.rules import DEFAULT, select_rules

x, gate = value("x", "f32", ["B", 2, 4]), value("gate", "f32", ["B", 2, 4])
half, double = value("x", "f16", ["B", 4]), value("x", "f64", [2, 4])
ragged, weights = value("x", "f32", [2, "B"]), np.arange(1, 5, dtype="f2")


def mean(y):
    return op.ReduceMean(y, axes=[-1])


def squares(y):
    return op.ReduceSum(y * y, axes=[-1])


def rewritten(expr, rules="default", opset=17, batch=3):
    """The operators that are left, after seeing that they give the same results."""
    graph = build(expr, opset=opset)
    trace = rewrite(graph, select_rules([rules]))
    assert trace.stop == "fixed point", trace.steps[-1].fault
    numbers = np.random.default_rng(0)
    feeds = {
        v.name: numbers.normal(size=[substitute(n, {"B": batch}) for n in v.shape]).astype(
            v.dtype.numpy
        )
        for v in graph.inputs
    }
    assert_outputs_close(run_in_onnxruntime(trace.last, feeds), run_in_onnxruntime(graph, feeds))
    return " ".join(node.op.type for node in trace.last.sorted_nodes())


def _variance(y, axis):
    return op.ReduceMean(y * y, axes=[axis], keepdims=0)


_centred = x - op.ReduceMean(x, axes=[2])
_gain = op.Reciprocal(sqrt(mean((x - mean(x)) ** 2) + 1e-6)) * (weights.astype("f4") + 1)
_erf, _wide = erf(x / math.sqrt(2)), (half - mean(half)).cast("f64")
SPELLINGS = [
    (x / (1 + exp(-x)), "Silu"),
    (0.5 * x + 0.5 * x * _erf, "Gelu"),
    ((x + _erf * x) / 2, "Gelu"),
    (0.5 * x * (1 + tanh(x * (0.7978845608 + 0.0356774081 * x * x))), "GeluTanh"),
    (op.Concat(0 - x[..., 2:], x[..., :2], axis=-1), "RotateHalf"),
    (squares(ragged) / op.Gather(op.Shape(ragged), 1).cast("f32"), "MeanOfSquares"),
    (x * sqrt(1 / (mean(x * x) + 1e-6)), "RmsNorm"),
    ((x * gate) / sqrt(mean(x * x) + 1e-6), "RmsNorm Mul"),
    (half * (1 / sqrt(mean(half.cast("f32") ** 2) + 1e-6)).cast("f16"), "Cast RmsNorm Cast"),
    ((_wide / sqrt(mean(_wide**2) + 1e-12)).cast("f16") * weights + weights, "LayerNorm"),
    (op.Softmax(x * 0.5 - gate, axis=-1), "Mul ScaledMaskedSoftmax"),
    (x / sqrt(op.Unsqueeze(_variance(x, -1), axes=[-1]) + 1e-6), "RmsNorm"),
    # What the dynamo exporter writes for x.var(-1, keepdim=True, unbiased=False).
    ((x - mean(x)) / sqrt(op.Reshape(_variance(_centred, 2), [-1, 2, 1]) + 1e-5), "LayerNorm"),
    (x * _gain + (weights.astype("f4") - mean(x) * _gain), "LayerNorm"),
]


@pytest.mark.parametrize(("expr", "left"), SPELLINGS, ids=[left for _, left in SPELLINGS])
def test_spelling_fuses(expr, left):
    assert rewritten(expr) == left


@pytest.mark.parametrize(
    "expr",
    [
        squares(x) * 4,
        squares(x) / 0.25,
        squares(ragged) / op.Gather(op.Shape(ragged), 0).cast("f32"),
    ],
)
def test_a_sum_of_squares_is_no_mean_with_another_factor(expr):
    assert "MeanOfSquares" not in rewritten(expr, "mean_of_squares")


def test_only_reductions_over_the_same_axes_are_one():
    means = [op.ReduceMean(x, axes=axes) for axes in ([-1], [2], [1], [1, 2], [-1, 1])]
    dropped = op.ReduceMean(x, axes=[2], keepdims=0)[:, :1]
    left = rewritten([sum(means[1:], means[0]), dropped], "cse", opset=18)
    assert left.count("ReduceMean") == 4


def einsum(dice, operands, result):
    """With the operands in either order."""
    tensors, terms = zip(*dice.sample(operands, 2), strict=True)
    return op.Einsum(*tensors, equation=f"{','.join(terms)}->{result}")


@pytest.mark.parametrize("seed", range(30))
def test_attention_by_einsum_in_any_layout(seed):
    dice = random.Random(seed)

    def operand(name, labels):
        term = "".join(dice.sample(labels, len(labels)))
        # Equal sizes, so that a wrong permutation still runs and gives other numbers.
        return value(name, "f32", ["B" if label == "b" else 3 for label in term]), term

    scores = einsum(dice, [operand("q", "bhid"), operand("k", "bhjd")], "bhij")
    weights = op.Softmax(dice.choice([scores, scores * 0.5]), axis=-1), "bhij"
    mixed = einsum(dice, [weights, operand("v", "bhje")], operand("y", "bhie")[1])
    assert set(rewritten(mixed).split()) - {"Transpose"} == {"Attention"}


@pytest.mark.parametrize(
    ("first", "second", "fuses"),
    [
        ("...id,...jd->...ij", "...ij,...jd->...id", True),
        ("bid,bjd->bji", "bji,bid->bjd", True),
        ("bid,bjd->bij", "bij,bid->bjd", False),
        ("bid,bjd->ijb", "ijb,jbd->jid", False),
        ("bid,bjd->bij", "bij,bjd->bi", False),
        ("bid,bid->bid", "bij,bjd->bid", False),
        ("bid,cjd->bij", "bij,bjd->bid", False),
        ("bii,bji->bij", "bij,bjd->bid", False),
    ],
)
def test_only_matrix_products_by_einsum_are_attention(first, second, fuses):
    q, k, v = (value(name, "f32", [3, 3, 3]) for name in "qkv")
    weights = op.Softmax(op.Einsum(q, k, equation=first), axis=-1)
    assert ("Attention" in rewritten(op.Einsum(weights, v, equation=second))) == fuses


def test_a_mean_over_no_elements_stays_what_onnxruntime_makes_it():
    assert rewritten(mean(ragged * ragged), batch=0) == "MeanOfSquares"


def test_a_function_holds_no_integer_constant_before_opset_9():
    for y in (ragged, value("x", "f64", [2, "B"])):
        assert rewritten(mean(y * y), opset=7) == "MeanOfSquares"


def test_functions_count_axes_from_the_front_before_opset_11():
    rotated = op.Concat(-x[..., 2:], x[..., :2], axis=-1)
    trace = rewrite(build(op.Softmax(rotated * 2, axis=-1), opset=9), [DEFAULT])
    nodes = [node for function in to_model(trace.last).functions for node in function.node]
    attributes = [a for node in nodes for a in node.attribute if a.name in ("axis", "axes")]
    assert {axis for a in attributes for axis in a.ints or [a.i]} == {2}


def test_two_equal_sequences_stay_two_outputs():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 12]> g (float[1] x) => (a, b)
        { a = SequenceConstruct (x) b = SequenceConstruct (x) }""")
    last = rewrite(from_model(model), [DEFAULT]).last
    assert run_in_onnxruntime(last, {"x": np.ones(1, "f4")}) == {"a": [1], "b": [1]}


def test_a_negated_constant_is_subtracted_from_the_bias():
    conv = op.Conv(x, np.ones((2, 2, 1), "f4"))
    assert rewritten(conv + -constant([[1.0], [2.0]]), "conv_add") == "Conv"


def test_a_slice_moves_above_a_squeeze_that_names_no_axes():
    assert rewritten(op.Squeeze(value("x", "f32", [4, 1, 2]))[:, :1]) == "Slice Squeeze"


def test_a_divisor_whose_inverse_overflows_is_no_scale():
    assert "Div" in rewritten(op.Softmax(half * 1e-5 / 1e-5, axis=-1))


def test_a_fill_beyond_float32_stays_finite():
    keep = np.array([[True, False], [False, False]])
    masked = op.Where(keep, double @ op.Transpose(double), -1e300)
    assert "Where" in rewritten(op.Softmax(masked, axis=-1) @ double)


def test_an_endless_repeat_is_no_repeat_kv():
    repeated = op.Expand(op.Unsqueeze(x, axes=[2]), [1, 1, 2**40, 1])
    trace = rewrite(build(op.Reshape(repeated, [0, -1, 4])), [DEFAULT])
    assert trace.stop == "fixed point"


@pytest.mark.parametrize(
    "body",
    [
        "y = Cast <to = 1> ()",
        "y = Expand (x)",
        'y = Where ("", x, x)',
        "y = Slice (x, half, half)",
        "t = Transpose <perm = [1, 0]> (x) y = Transpose <perm = [0, 0]> (t)",
        "s = Mul (x, x) y = ReduceMean (s, half)",
        "s = Mul (x, half) y = ReduceSum <keepdims = 1.5> (s)",
    ],
)
def test_a_malformed_node_is_no_fault_of_a_rule(body):
    header = '<ir_version: 8, opset_import: ["" : 18]> g (float[2, 4] x) => (y)'
    model = onnx.parser.parse_model(f"{header} <float[1] half = {{0.5}}> {{ {body} }}")
    assert rewrite(from_model(model), [DEFAULT]).stop == "fixed point"


def test_a_damaged_constant_is_no_fault_of_a_rule():
    model = to_model(build(value("x", "f32", [100]) * np.ones(100, "f4")))
    model.graph.initializer[0].raw_data = b"short"
    assert rewrite(from_model(model), [DEFAULT]).stop == "fixed point"
    model.graph.initializer[0].dims[0] = -1
    with pytest.raises(GraphdbgError, match="negative size"):
        from_model(model)
