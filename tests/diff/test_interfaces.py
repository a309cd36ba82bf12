"""Inputs and outputs that were renamed, reordered, pinned, or do not correspond."""

import numpy as np
import pytest
from diff_support import diffed, judged, parsed
from support import run_in_onnxruntime

from graphdbg.diff import append_diff
from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import check
from graphdbg.formats.onnx_reader import from_model
from graphdbg.trace import Trace

TWO = "(float[B,8] a, float[B,8] b) => (float[B,8] d, float[B,8] s)"
BODY = "d = Sub(a, b); s = Add(a, b)"


def test_reordered_inputs_and_outputs_pair_by_name():
    after = parsed(BODY, "(float[B,8] b, float[B,8] a) => (float[B,8] s, float[B,8] d)")
    trace, report, _ = judged(parsed(BODY, TWO), after)
    assert [step.rule for step in trace.steps] == ["inputs reordered"]
    assert report.exit_code == 0


def test_renamed_ones_pair_by_position():
    signature = "(float[B,8] p, float[B,8] q) => (float[B,8] u, float[B,8] v)"
    trace, report, _ = judged(parsed(BODY, TWO), parsed("u = Sub(p, q); v = Add(q, p)", signature))
    assert report.exit_code == 0
    assert "a → p, b → q" in trace.notes[0]
    assert "d → u, s → v" in trace.notes[1]
    _, _, bad = judged(parsed(BODY, TWO), parsed("u = Sub(q, p); v = Add(p, q)", signature))
    assert bad.rule == "Sub rewired"


def test_pinned_sizes_hold_for_the_probes():
    before = parsed("s = Shape(x); n = Neg(x); y = Reshape(n, s)")
    signature = "(float[4,8] x) => (float[4,8] y)"
    after = parsed("n = Neg(x); y = Reshape(n, s)", signature, "int64[2] s = {4, 8}")
    trace, report, _ = judged(before, after)
    assert [step.rule for step in trace.steps] == [
        "B = 4",
        "Shape → constant",
        "outputs declared anew",
    ]
    assert report.exit_code == 0


@pytest.mark.parametrize("sizes", [("?", "4"), ("B", "batch", "4")])
def test_a_size_is_pinned_whatever_it_was_called(sizes):
    first, *others, last = (f"(float[{size},8] x) => (float[?,8] y)" for size in sizes)
    body = "s = Shape(x); n = Neg(x); y = Reshape(n, s)"
    trace = Trace(from_model(parsed(body, first)))
    for signature in others:
        append_diff(trace, from_model(parsed(body, signature)))
    pinned = parsed("n = Neg(x); y = Reshape(n, s)", last, "int64[2] s = {4, 8}")
    append_diff(trace, from_model(pinned))
    assert check(trace).exit_code == 0


def test_given_inputs_must_fit_both_models():
    pinned = parsed("y = Neg(x)", "(float[4,8] x) => (float[4,8] y)")
    with pytest.raises(GraphdbgError, match=r"takes x f32\[4,8\].*shape \[2,8\]"):
        diffed(parsed("y = Neg(x)"), pinned, feeds={"x": np.ones((2, 8), np.float32)})


@pytest.mark.parametrize("direction", [1, -1])
def test_overridable_weights_may_come_go_and_be_folded(direction):
    signature = "(float[B,8] x, float v, float w) => (float[B,8] y)"
    open_ = parsed("a = Mul(x, v); y = Mul(a, w)", signature, "float v = {2.0}, float w = {3.0}")
    signature = "(float[B,8] x, float w) => (float[B,8] y)"
    folded = parsed("y = Mul(x, w)", signature, "float w = {6.0}")
    trace, report, _ = judged(*(open_, folded)[::direction])
    assert report.exit_code == 0
    feeds = {"x": np.ones((1, 8), np.float32)}
    for index in range(len(trace) + 1):
        assert (run_in_onnxruntime(trace.graph_at(index), feeds)["y"] == 6).all()


def test_an_input_that_is_dropped_with_its_use_is_a_fault():
    before = parsed(
        "s = Add(x, mask); y = Softmax(s)", "(float[B,8] x, float[B,8] mask) => (float[B,8] y)"
    )
    trace, _, bad = judged(before, parsed("y = Softmax(x)"))
    assert bad.rule == "Add removed"
    assert trace.notes == ["The later model does not take mask."]


@pytest.mark.parametrize(
    ("body", "signature", "message"),
    [
        (
            "d = Sub(a, b)",
            "(float[B,8] a, float[B,8] b) => (float[B,8] d)",
            "only the first model has s",
        ),
        (
            f"{BODY}; n = Neg(a)",
            TWO.replace("s)", "s, float[B,8] n)"),
            "only the second model has n",
        ),
        ("d = Sub(a, b); s = Add(a, c)", TWO.replace("b)", "b, float c)"), r"needs c f32\[\]"),
        (
            BODY,
            TWO.replace("float[B,8] a", "float[B,9] a"),
            r"a f32\[B,8\] and the second a f32\[B,9\]",
        ),
        (BODY, TWO.replace("float", "double"), "and the second a f64"),
        (
            "d = Sub(a, b); n = Shape(a)",
            TWO.replace("float[B,8] s", "int64[2] n"),
            "the second n i64",
        ),
    ],
)
def test_interfaces_that_do_not_correspond_say_how(body, signature, message):
    with pytest.raises(GraphdbgError, match=f"do not correspond.*{message}"):
        diffed(parsed(BODY, TWO), parsed(body, signature))


def test_names_that_are_both_changed_and_reordered_are_ambiguous():
    three = "(float[8] {}, float[8] {}, float[8] {}) => (float[8] y)"
    before = parsed("y = Sum(a, b, c)", three.format("a", "b", "c"))
    with pytest.raises(GraphdbgError, match=r"needs p .*only the first takes b"):
        diffed(before, parsed("y = Sum(a, p, q)", three.format("p", "q", "a")))
