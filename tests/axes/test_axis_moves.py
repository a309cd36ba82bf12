"""The rules that move Transposes, Squeezes, Unsqueezes and Slices."""

import numpy as np
import pytest
from axes_support import (
    CASES,
    NEED_SIZES,
    Centred,
    assert_equal_results,
    kinds,
    random_feeds,
    random_graph,
    refusals,
    weights,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from support import run_in_onnxruntime

from graphdbg import ops
from graphdbg.graph import build, op, value
from graphdbg.rewrite import RuleSet, rewrite
from graphdbg.rules.axis_moves import push_axis_moves, slice_before
from graphdbg.trace import Stop

X, Y = value("x", "f32", [2, 3, 4]), value("y", "f32", [2, 3, 4])


def forth(x):
    return op.Transpose(x, perm=[2, 0, 1])


def back(x):
    return op.Transpose(x, perm=[1, 2, 0])


def rewritten(graph, *rules):
    """The trace, which must end by itself and keep the results."""
    trace = rewrite(graph, [RuleSet("test", rules)])
    assert trace.stop is Stop.FIXED_POINT, trace.steps[-1].fault
    feeds = random_feeds(graph, np.random.default_rng(0))
    assert_equal_results(run_in_onnxruntime(trace.last, feeds), run_in_onnxruntime(graph, feeds))
    return trace


def both_ways(a):
    return [back(op.Relu(a)), back(-a)]


@pytest.mark.parametrize(
    ("outputs", "left"),
    [
        (back(op.Softmax(op.Relu(forth(X)), axis=0)), ["Relu", "Softmax"]),
        (back(forth(X) * weights(4, 1, 3)), ["Mul"]),
        (back(forth(X) + op.Relu(forth(Y))), ["Relu", "Add"]),
        (op.Concat(forth(X), forth(Y), axis=0), ["Concat", "Transpose"]),
        (both_ways(forth(X)), ["Relu", "Neg"]),
        (op.Transpose(op.ReduceMax(forth(X), axes=[1], keepdims=0)), ["ReduceMax"]),
        (op.Squeeze(op.Relu(op.Unsqueeze(X, axes=[1])), axes=[1]), ["Relu"]),
        (op.Squeeze(op.ReduceSum(op.Unsqueeze(X, axes=[0]), axes=[2]), axes=[0]), ["ReduceSum"]),
        (op.Unsqueeze(-op.Squeeze(X[:1], axes=[0]), axes=[0]), ["Slice", "Neg"]),
        (op.Einsum(forth(X), Y, equation="cab,abd->cd"), ["Einsum"]),
        (back(ops.RmsNorm(forth(X), axes=(0,), epsilon=1e-5)), ["RmsNorm"]),
        (back(Centred(forth(X), forth(Y), axis=1)), ["Centred"]),
    ],
)
def test_moves_are_pushed_until_they_cancel(outputs, left):
    assert kinds(rewritten(build(outputs), push_axis_moves).last) == left


@pytest.mark.parametrize(
    ("outputs", "reason"),
    [
        (op.Relu(forth(X)), "meets nothing downstream that could cancel it"),
        (op.ReduceSum(forth(X), axes=[1], keepdims=0), "nothing downstream cancels it"),
        (back(op.Trilu(forth(X))), "Trilu needs its last axes where they are"),
        (back(ops.RotateHalf(forth(X[:, :2]))), "RotateHalf needs its axes where they are"),
        (back(op.GlobalMaxPool(forth(X))), "GlobalMaxPool needs its axes where they are"),
        (op.Det(forth(X[:, :2])), "Det does not say how its axes correspond"),
        (
            op.ReduceSum(op.Unsqueeze(X, axes=[0]), keepdims=0),
            "reduces the axis that would be lost",
        ),
    ],
)
def test_a_move_that_stays_says_why(outputs, reason):
    graph = build(outputs)
    assert not rewritten(graph, push_axis_moves).steps
    assert reason in refusals(push_axis_moves, graph)[0]


@pytest.mark.parametrize(
    ("outputs", "left"),
    [
        (op.Relu(-X)[:, 1:], ["Slice", "Neg", "Relu"]),
        ((X * X)[:, ::-2], ["Slice", "Mul"]),
        ((X + weights(3, 1))[:1, :, 2:], ["Slice", "Add"]),
        ((X + weights(3, 1))[:1, 1:, 2:], ["Slice", "Slice", "Add"]),
        (op.ReduceSum(X, axes=[1], keepdims=0)[:, 1:3], ["Slice", "ReduceSum"]),
        ((forth(X) @ weights(3, 5))[-1:], ["Slice", "Transpose", "MatMul"]),
        (ops.RmsNorm(X, axes=(2,), epsilon=1e-5)[:, -1:], ["Slice", "RmsNorm"]),
    ],
)
def test_a_slice_moves_above_its_producer(outputs, left):
    assert kinds(rewritten(build(outputs), slice_before).last) == left


def test_a_push_gives_up_where_it_would_add_move_after_move():
    total = op.Transpose(value("x", "f32", [3, 3]))
    for index in range(12):
        total += value(f"y{index}", "f32", [3, 3])
    assert "would need moves too" in refusals(push_axis_moves, build(op.Transpose(total)))[0]


def shared_relu():
    whole = op.Relu(X)
    return [whole, whole[:1]]


@pytest.mark.parametrize(
    ("outputs", "reason"),
    [
        (op.Softmax(X)[..., :2], "Softmax normalises axis 2"),
        (op.ReduceSum(X, axes=[1])[:1, :1], "ReduceSum reduces axis 1"),
        (op.Relu(X)[:0], "keeps nothing"),
        (op.Reshape(X, [2, 12])[:1], "Reshape fixes the size of axis 0"),
        (op.Det(X[..., :3])[:1], "Det does not say how its axes correspond"),
        (shared_relu(), "has other readers"),
        (op.Relu(X)[::-1], "nothing would be saved"),
        ((value("a", "f32", ["n3"]) + value("b", "f32", ["n1"]))[:2], "Add has the sizes"),
    ],
)
def test_a_slice_that_stays_says_why(outputs, reason):
    graph = build(outputs)
    assert not rewritten(graph, slice_before).steps
    assert reason in refusals(slice_before, graph)[-1]


def test_a_slice_does_not_move_onto_a_dtype_that_it_does_not_take():
    graph = build(op.DequantizeLinear(value("x", "i4", [4, 4]), 0.5)[:2], opset=21)
    assert "int4, which Slice does not take" in refusals(slice_before, graph)[0]


@pytest.mark.parametrize("name", CASES)
def test_the_rules_keep_results_around_every_operator(name):
    case = CASES[name]
    rank = case.graph().outputs[0].rank

    def wrapped(x, *others):
        results = case.formula(op.Transpose(op.Neg(x) if x.dtype.is_float else x), *others)
        first = results[0] if isinstance(results, tuple) else results
        return op.Transpose(first)[1:] if rank else first

    spec = case.inputs[0]
    has_dtype = bool(spec) and isinstance(spec[0], str)
    turned = (*spec[:has_dtype], *reversed(spec[has_dtype:]))
    around = case._replace(formula=wrapped, inputs=(turned, *case.inputs[1:]))
    for symbolic in {False, name not in NEED_SIZES}:
        rewritten(around.graph(symbolic=symbolic), push_axis_moves, slice_before)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 2**32))
def test_on_any_graph_the_rules_end_and_keep_results_and_a_push_leaves_fewer_nodes(seed):
    graph = random_graph(np.random.default_rng(seed))
    trace = rewritten(graph, push_axis_moves, slice_before)
    for step in trace.steps:
        if step.rule == "push_axis_moves":
            assert trace.node_count(step.index) < trace.node_count(step.index - 1)
