"""Files, folders of dumps and snapshots."""

import numpy as np
import onnx
import pytest
from diff_support import assert_leads_to, parsed

import graphdbg
from graphdbg.diff import Recording, dumps_in
from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import check, evaluator
from graphdbg.formats.onnx_reader import from_model, load_onnx
from graphdbg.trace import Stop

STAGES = [
    "i = Identity(x); s = Sigmoid(i); m = Mul(i, s); y = Tanh(m)",
    "s = Sigmoid(x); m = Mul(x, s); y = Tanh(m)",
    "m = com.microsoft.QuickGelu(x); y = Tanh(m)",
    "m = com.microsoft.QuickGelu(x); n = Neg(m); t = Tanh(n); y = Neg(t)",
]


def test_a_folder_is_read_in_natural_order(tmp_path):
    names = ["pass.onnx", "pass_2.onnx", "Pass_10.onnx", "pass_10_b.onnx"]
    for name, body in zip(names, STAGES, strict=True):
        onnx.save(parsed(body), tmp_path / name)
    (tmp_path / "pass_3.onnx.data").touch()
    assert [path.name for path in dumps_in(tmp_path)] == names
    trace = graphdbg.open(tmp_path).trace
    assert_leads_to(trace, load_onnx(tmp_path / names[-1]))
    bad = [trace.step(r.index).title for r in check(trace).results if r.verdict.is_bad]
    assert bad == ["Sigmoid, Mul → QuickGelu (in Pass_10.onnx)"]
    assert trace.stop is Stop.FINISHED
    assert {path.name for path in trace.files} == set(names)


def test_one_model_is_no_diff(tmp_path):
    onnx.save(parsed(STAGES[0]), tmp_path / "only.onnx")
    with pytest.raises(GraphdbgError, match="holds 1 model"):
        graphdbg.open(tmp_path)


def test_a_mismatch_names_both_files(tmp_path):
    onnx.save(parsed("y = Neg(x)"), tmp_path / "a.onnx")
    onnx.save(parsed("y = Neg(x)", "(int32[2] x) => (int32[2] y)"), tmp_path / "b.onnx")
    with pytest.raises(GraphdbgError, match=r"a\.onnx and b\.onnx: the inputs do not correspond"):
        graphdbg.open(tmp_path)


def test_external_weights_are_compared_by_content(tmp_path):
    weight = np.random.default_rng(0).normal(size=(8, 4096)).astype(np.float32)
    for name, last in (("a", 0), ("b", 0), ("c", 9)):
        weight[-1, -1] = last
        model = parsed("y = MatMul(x, w)", "(float[B,8] x) => (float[B,4096] y)")
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
        onnx.save(model, tmp_path / f"{name}.onnx", save_as_external_data=True, location=name)
    trace = graphdbg.open(tmp_path).trace
    assert [step.rule for step in trace.steps] == ["weight changed: 1 of 32,768 elements"]
    assert trace.notes == ["b.onnx has the same graph as a.onnx."]


def test_a_recording_survives_changes_in_place():
    model = parsed(STAGES[0])
    recording = Recording(model)
    for name, body in zip(["idle", "clean", "fuse", "negate"], STAGES, strict=True):
        model.CopyFrom(parsed(body))
        recording.snapshot(name, model)
    model.Clear()
    trace = recording.trace
    assert list(trace.rules) == ["clean", "fuse", "negate"]
    assert_leads_to(trace, from_model(parsed(STAGES[-1])))
    assert [trace.step(r.index).rule for r in check(trace).results if r.verdict.is_bad] == ["fuse"]


def test_a_later_snapshot_runs_only_what_is_new(monkeypatch):
    def chain(fused):
        layers = [
            f"m{i} = com.microsoft.QuickGelu<alpha=1.0>(v{i}); v{i + 1} = Add(m{i}, x);"
            if i < fused
            else f"s{i} = Sigmoid(v{i}); m{i} = Mul(v{i}, s{i}); v{i + 1} = Add(m{i}, x);"
            for i in range(20)
        ]
        return parsed(f"v0 = Neg(x); {' '.join(layers)} y = Neg(v20)")

    recording = Recording(chain(0))
    recording.snapshot("fuse", chain(1))
    run, ran = evaluator.Runner.run, []
    monkeypatch.setattr(evaluator.Runner, "run", lambda *a: ran.append(a[1]) or run(*a))
    for fused in range(2, 21):
        assert [step.title for step in recording.snapshot("fuse", chain(fused))] == [
            "Sigmoid, Mul → QuickGelu"
        ]
    assert len(ran) < 8 * 20


def test_a_snapshot_refuses_what_is_no_model():
    recording = Recording(parsed(STAGES[0]))
    with pytest.raises(GraphdbgError, match="not dict"):
        recording.snapshot("pass", {})
    with pytest.raises(GraphdbgError, match="name of the pass"):
        recording.snapshot(parsed(STAGES[0]), "pass")
