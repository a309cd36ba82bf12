import numpy as np
import onnx
import pytest
from evaluate_support import one_step, swap
from support import run_in_onnxruntime

from graphdbg import ops
from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import Inspector, check, evaluate, make_repro
from graphdbg.graph import build, exp, log, op, sigmoid, value
from graphdbg.trace import Trace

x = value("x", "f32", ["B", 4])
FEEDS = {"x": np.float32([[1, -2, 3, -4]])}


@pytest.fixture
def trace():
    """A sound fusion, a no-op that goes, and then a wrong constant."""
    a = (x + 1).named("a")
    silu = (a * sigmoid(a).named("gate")).named("silu")
    trace = Trace(build({"y": ((silu * 1.0).named("same") * 2).named("twice") - 1}))
    swap(trace, "silu", lambda v: ops.Silu(v("a")))
    swap(trace, "same", lambda v: v("silu"))
    swap(trace, "twice", lambda v: v("silu") * 3)
    return trace


def test_values_are_found_by_name_at_any_step_even_once_replaced(trace):
    expected = run_in_onnxruntime(trace.first, FEEDS)
    np.testing.assert_allclose(evaluate(trace, 2, feeds=FEEDS)["y"], expected["y"], rtol=1e-6)
    early, late = (evaluate(trace, step, ["same", "x"], FEEDS) for step in (0, None))
    np.testing.assert_array_equal(early["same"], late["same"])


def test_a_value_that_is_gone_or_misspelt_is_explained(trace):
    with pytest.raises(GraphdbgError, match=r"step 1 .* removed the value 'gate'"):
        evaluate(trace, values=["gate"])
    with pytest.raises(GraphdbgError, match="did you mean 'twice'"):
        evaluate(trace, values=["twize"])


def test_error_is_inherited_from_the_wrong_step_on(trace):
    inspector = Inspector(trace, FEEDS)
    assert not any(inspector.inherited_errors(2).values())
    errors = {v.name: error for v, error in inspector.inherited_errors(3).items()}
    assert {name for name, error in errors.items() if error} == {"twice", "y"}
    twice = trace.last.value_named("twice")
    assert inspector.counterpart(twice, 3) is trace.first.value_named("twice")


@pytest.mark.parametrize(
    ("output", "culprit"),
    [
        (-log(x) + 1, "Log"),
        (-exp(x * 100), "Exp"),
        (op.Max(x, -np.inf), None),
        (x + np.inf - np.inf, "Sub"),
    ],
)
def test_the_first_node_that_makes_a_nan_or_infinity(output, culprit):
    node = Inspector(Trace(build(output)), FEEDS).first_nonfinite(0)
    assert (node and node.op.type) == culprit


def run_repro(folder, side):
    onnx.checker.check_model(folder / f"{side}.onnx")
    with np.load(folder / "inputs.npz") as inputs:
        return run_in_onnxruntime(folder / f"{side}.onnx", dict(inputs))


def test_a_repro_is_the_bad_step_alone_and_still_differs(trace, tmp_path):
    repro = make_repro(check(trace))
    repro.save(tmp_path / "new")
    assert (repro.index, len(repro.before), len(repro.after)) == (3, 1, 1)
    before, after = (run_repro(tmp_path / "new", side)["twice"] for side in ("before", "after"))
    np.testing.assert_allclose(after, before * 1.5, rtol=1e-6)


def test_a_repro_of_a_dropped_node_passes_its_input_through(tmp_path):
    make_repro(check(one_step(x + 1, x))).save(tmp_path)
    before, after = (run_repro(tmp_path, side)["y"] for side in ("before", "after"))
    np.testing.assert_array_equal(before, after + 1)


def test_a_repro_of_an_invalid_step_fails_as_the_model_did(tmp_path):
    make_repro(check(one_step(x + 0, op.Reshape(x, [2, 4])))).save(tmp_path)
    assert run_repro(tmp_path, "before")
    with pytest.raises(Exception, match=r"(?i)reshape"):
        run_repro(tmp_path, "after")


def test_a_repro_needs_a_step():
    with pytest.raises(GraphdbgError, match="no step is bad"):
        make_repro(check(one_step(x * 1.0, x)))
