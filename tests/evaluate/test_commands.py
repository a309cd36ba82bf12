import json

import numpy as np
import pytest
from support import SHARED, needs_shared, run_in_onnxruntime, shared

from graphdbg.cli.main import main
from graphdbg.evaluate import compare
from graphdbg.formats.onnx_writer import save_onnx
from graphdbg.graph import build, op, sigmoid, sqrt, value

x = value("x", "f32", ["B", 4])


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command beside two models that differ in an epsilon, and inputs that hide it."""
    monkeypatch.chdir(tmp_path)
    for name, epsilon in (("a", 1e-9), ("b", 1e-8)):
        normed = (x / sqrt(op.ReduceMean(x * x, axes=[-1]) + epsilon)).named("\x1b[31m[bold]")
        save_onnx(build({"file": normed * sigmoid(normed)}), f"{name}.onnx")
    np.savez("inputs.npz", x=np.ones((3, 4)))

    def command(*words):
        status = main(list(map(str, words)))
        captured = capsys.readouterr()
        return status, captured.out + captured.err

    return command


def test_a_good_trace_is_summed_up_by_rule(run):
    status, text = run("check", "a.onnx")
    assert status == 0
    assert "✓ silu" in text and "Every step is good" in text


def test_a_finding_says_which_probe_exposed_it(run):
    status, text = run("check", "a.onnx", "b.onnx", "--inputs", "inputs.npz")
    assert status == 1
    assert "First bad step: 1" in text and "tiny; not by your inputs" in text
    assert "\x1b" not in text
    content = json.loads(run("check", "a.onnx", "b.onnx", "--json")[1])
    assert content["first_bad"] == 1 and "tiny" in content["steps"][0]["exposed_by"]


def test_a_model_that_fails_on_the_users_inputs_says_so(run):
    save_onnx(build(op.Reshape(x, [2, 4]) + 1), "c.onnx")
    status, text = run("check", "c.onnx", "--inputs", "inputs.npz")
    assert status == 3
    assert "fails on your inputs" in text and "Reshape 'Reshape' cannot run on f32[3,4]" in text
    assert run("eval", "c.onnx", "--inputs", "inputs.npz", "-o", "out.npz")[0] == 2


@pytest.mark.parametrize("options", [[], ["--step", "0"], ["--backend", "numpy"]])
def test_eval_saves_what_onnxruntime_gives(run, options):
    assert run("eval", "a.onnx", "--inputs", "inputs.npz", "-o", "out.npz", *options)[0] == 0
    expected = run_in_onnxruntime("a.onnx", {"x": np.ones((3, 4), np.float32)})
    with np.load("out.npz") as saved:
        np.testing.assert_allclose(saved["file"], expected["file"], rtol=1e-6)


def test_no_output_replaces_an_input(run):
    for command, output in (("eval", "inputs.npz"), ("repro", ".")):
        status, text = run(command, "a.onnx", "b.onnx", "--inputs", "inputs.npz", "-o", output)
        assert status == 2 and "is an input of this run" in text


@pytest.mark.parametrize("after", shared("cases/*/after.onnx"))
def test_each_public_fault_has_a_repro_that_differs_in_plain_onnxruntime(run, after):
    assert run("repro", after.with_name("before.onnx"), after, "-o", "bug")[0] == 0
    with np.load("bug/inputs.npz") as saved:
        old, new = (run_in_onnxruntime(f"bug/{s}.onnx", dict(saved)) for s in ("before", "after"))
    assert max(compare.error(old[name], new[name]) for name in old) > 1e-5


@needs_shared
@pytest.mark.parametrize(
    "case", ["tract_mos_f16_overflow", "tract_qdq_sum_prod", "tract_argmax_nan"]
)
def test_sound_rewrites_raise_no_alarm(run, case):
    folder = SHARED / "cases" / case
    assert run("check", folder / "before.onnx", "--inputs", folder / "inputs.npz")[0] == 0
