"""Where the tempting rewrite would be wrong, the rule refuses, and says why."""

import numpy as np
import pytest

from graphdbg import build, constant, fused, op, ops, value
from graphdbg.formats.onnx_reader import from_model
from graphdbg.formats.onnx_writer import to_model
from graphdbg.graph import Tensor
from graphdbg.rewrite import Refusal, rewrite
from graphdbg.rewrite.match import Context
from graphdbg.rules import DEFAULT, RULES

rows, long, half = (
    value("x", "f32", [2, 8]),
    value("x", "f32", [2, 4096]),
    value("x", "f16", [2, 8]),
)
image, kernel, ones = value("x", "f32", [1, 2, 4]), np.ones((2, 2, 1), "f4"), np.ones(2, "f4")
overridable = value("w", "f32", [2, 2, 1])
overridable.default = Tensor.of(kernel)
unsigned = value("x", "u8", [8])
_mean = op.ReduceMean(rows, axes=[1])


@pytest.mark.parametrize(
    ("rule", "expr", "reason"),
    [
        (
            "mean_of_squares",
            op.ReduceSum(long**2, axes=[1]) * (1 / 4095),
            "0.000244200, which is not 1/4096",
        ),
        ("mean_of_squares", op.ReduceSum(value("x", "f32", ["N"]) ** 2) / 8, "over N elements"),
        (
            "layer_norm",
            (rows - _mean) / op.Sqrt(ops.MeanOfSquares(rows, axes=[1]) - _mean * _mean + 1e-6),
            "where the mean is large",
        ),
        ("scalar_mul_then_sum", op.ReduceSum(half * 0.01), "could overflow"),
        ("scalar_mul_then_sum", op.ReduceSum(rows * float("inf")), "leave the range"),
        ("rotate_half", op.Concat(-rows[:, :4], rows[:, 4:], axis=1), "not the upper and lower"),
        ("rotate_half", op.Concat(-rows[1:], rows[:1], axis=0), "not the last"),
        ("rotate_half", op.Concat(-unsigned[4:], unsigned[:4], axis=0), "is uint8"),
        ("noop_slice", rows[:, ::-1], "reverses"),
        ("neutral_element", rows + 1e-12, "exactly 0"),
        ("neutral_element", rows + np.zeros((1, 1, 1), "f4"), "broadcasts"),
        ("merge_casts", rows.cast("f16").cast("f32"), "cannot hold every float32"),
        ("fold_constant", op.Expand(constant(1.0), [10**6, 10**6]), "would add"),
        ("fold_constant", op.RandomNormal(shape=[2]), "is random"),
        ("pad_into_conv", op.Conv(op.Pad(image, [0, 0, 1, 0, 0, 1], 1.0), kernel), "pads with 1.0"),
        (
            "conv_batchnorm",
            op.BatchNormalization(op.Conv(image, overridable), ones, ones, ones, ones),
            "w is also a graph input",
        ),
    ],
)
def test_refusal(rule, expr, reason):
    graph = build(expr)
    outcomes = list(RULES[rule].outcomes(Context(graph), graph.outputs[0].producer))
    assert all(isinstance(outcome, Refusal) for outcome in outcomes)
    assert any(reason in str(outcome) for outcome in outcomes), list(map(str, outcomes))


def test_random_operators_are_not_merged():
    graph = build(op.RandomUniformLike(rows) - op.RandomUniformLike(rows))
    assert not rewrite(graph, [DEFAULT]).steps


def test_large_weights_are_folded_without_being_read():
    def unreadable():
        raise AssertionError("the weights were read")

    weights = Tensor(rows.dtype, (50_000, 8), unreadable, identity="on disk")
    trace = rewrite(build(rows @ op.Transpose(constant(weights)) * 0.5), [DEFAULT])
    assert trace.rule_counts() == {"fold_constant": 1, "matmul_scale": 1}


def test_a_fused_operator_counts_by_its_formula_and_not_by_its_name():
    @fused
    def RotateHalf(x):
        return -x

    def rules_on_export(rotate):
        ropes = [x * x + rotate(x) * x for x in (rows, value("y", "f32", [4]))]
        return rewrite(from_model(to_model(build(ropes))), [DEFAULT]).rule_counts()

    assert rules_on_export(ops.RotateHalf) == {"apply_rope": 2}
    assert rules_on_export(RotateHalf) == {}
