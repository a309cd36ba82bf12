import numpy as np
import pytest
from support import LLAMA, operator_counts, shared

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import Verdict, check
from graphdbg.formats.nnef import load_nnef, save_nnef
from graphdbg.formats.onnx_reader import load_onnx
from graphdbg.formats.onnx_writer import save_onnx
from graphdbg.graph import build, constant, erf, op, value
from graphdbg.recorders import record
from graphdbg.trace import Trace

pytest.importorskip("tract")


def recorded(path, load=load_onnx, **options):
    trace = Trace(load(path))
    record(trace, path, "tract", **options)
    return trace, check(trace)


def saved(expr, tmp_path):
    save_onnx(build(expr, opset=17), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def rope(rotated, scaled):
    table = constant(np.linspace(0, 3, 32, dtype=np.float32).reshape(1, 4, 8))
    half_turn = op.Concat(-rotated[..., 4:8], rotated[..., 0:4], axis=2)
    return scaled * op.Cos(table) + half_turn * op.Sin(table)


def test_the_sample_is_pinned_then_fused_with_no_alarm():
    trace, report = recorded(LLAMA, dims={"seq": 6})
    assert trace.step(1).rule == "pin_dims"
    assert trace.last.inputs[0].shape[1] == 6
    assert trace.rule_counts()["detect_apply_rope"] == 4
    assert {"ApplyRope": 4, "Silu": 2, "RmsNorm": 5}.items() <= operator_counts(trace.last).items()
    assert report.exit_code == 0


def test_sizes_without_names_are_pinned_too(tmp_path):
    x = value("x", "f32", [None, None, 8])
    trace, report = recorded(saved(x @ constant(np.ones((8, 3), np.float32)), tmp_path))
    assert trace.last.inputs[0].fact.size and report.exit_code == 0


def test_rope_of_two_different_inputs_is_caught_and_can_be_skipped(tmp_path):
    path = saved(rope(value("k", "f32", [2, 4, 8]), value("q", "f32", [2, 4, 8])), tmp_path)
    trace, report = recorded(path)
    assert trace.step(report.first_bad).rule == "detect_apply_rope"
    assert recorded(path, skip=["detect_apply_rope"])[1].exit_code == 0


def test_an_exact_gelu_is_one_opaque_step_that_tract_itself_runs(tmp_path):
    x = value("x", "f32", ["B", 8])
    trace, report = recorded(saved(x * (erf(x / 2**0.5) + 1) * 0.5, tmp_path))
    assert trace.rule_counts() == {"pin_dims": 1, "into_model": 1}
    assert "tract cannot write GeluExact" in trace.step(2).title
    assert report.result(2).verdict is Verdict.CLOSE


def test_a_wrong_opaque_step_differs(tmp_path):
    a, b = value("a", "f32", [2, 8]), value("b", "f32", [2, 8])
    trace, report = recorded(saved(op.Concat(-a[:, 4:8], b[:, 0:4], axis=1), tmp_path))
    assert "tract cannot write RotateHalf" in trace.step(report.first_bad).title
    assert report.result(report.first_bad).verdict is Verdict.DIFFERS


def test_an_nnef_model_can_be_recorded(tmp_path):
    x = value("in.put", "f32", [2, 4, 8])
    save_nnef(build(rope(x, x)), tmp_path / "model.nnef.tgz")
    trace, report = recorded(tmp_path / "model.nnef.tgz", load_nnef)
    assert (operator_counts(trace.last), report.exit_code) == ({"ApplyRope": 1}, 0)


def test_a_model_that_tract_cannot_take_is_bad_input(tmp_path):
    with pytest.raises(GraphdbgError, match=r"tract cannot load the model: .*Det"):
        recorded(saved(op.Det(value("x", "f32", [2, 2])), tmp_path))


@pytest.mark.parametrize(
    "path",
    shared("cases/tract_rope_two_inputs/before.onnx")
    + shared("cases/tract_mos_unbiased/before.onnx"),
)
def test_tracts_known_faults_are_caught(path):
    _, report = recorded(path)
    assert report.result(report.first_bad).verdict is Verdict.DIFFERS


@pytest.mark.parametrize(
    "path", shared("models/llama_fp16_ts.onnx") + shared("models/llama_*opset23.onnx")
)
def test_other_llamas_raise_no_alarm(path):
    assert recorded(path)[1].exit_code == 0
