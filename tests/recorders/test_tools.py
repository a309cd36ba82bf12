"""The real tools: their results, their names for passes, and the faults that they have today."""

import importlib.util

import numpy as np
import onnx
import pytest
from recorders_support import PLAIN_RUNS, plain_result, recorded, structure
from support import LLAMA, SHARED, needs_shared, operator_counts, run_in_onnxruntime

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import check
from graphdbg.formats.onnx_reader import load_onnx
from graphdbg.formats.onnx_writer import save_onnx, to_model
from graphdbg.graph import build, constant, op, relu, sqrt, value
from graphdbg.recorders import find_avoidance, tool_named
from graphdbg.trace import Stop


def weights(*shape):
    return constant(np.random.default_rng(sum(shape)).uniform(0.5, 1.5, shape).astype(np.float32))


@pytest.fixture
def convnet(tmp_path):
    """Conv, BatchNormalization and Relu, with a weight that is large enough to be mapped."""
    folder = tmp_path / "users"
    folder.mkdir()
    x = value("x", "f32", [1, 96, 4, 4])
    conv = op.Conv(op.Identity(x), weights(96, 96, 3, 3))
    graph = build(relu(op.BatchNormalization(conv, *(weights(96) for _ in range(4)))), opset=17)
    onnx.save(to_model(graph), folder / "model.onnx", save_as_external_data=True, location="data")
    return folder / "model.onnx"


@pytest.mark.parametrize("tool", PLAIN_RUNS)
def test_the_last_graph_is_the_tools_own_and_every_step_is_good(tool, tmp_path):
    trace = recorded(LLAMA, tool)
    assert structure(trace.last) == structure(plain_result(tool, LLAMA, tmp_path))
    assert trace.stop == Stop.FINISHED
    assert check(trace).exit_code == 0


@pytest.mark.parametrize(
    ("tool", "name"),
    [
        ("onnxruntime", "ConvBNFusion"),
        ("onnxscript", "FuseBatchNormIntoConv"),
        ("onnxslim", "FusionConvBN"),
        ("onnxoptimizer", "fuse_bn_into_conv"),
        ("onnxsim", "fuse_bn_into_conv"),
    ],
)
def test_external_data_and_the_name_of_a_fusion(tool, name, convnet, tmp_path):
    files = {path: path.read_bytes() for path in convnet.parent.iterdir()}
    trace = recorded(convnet, tool)
    removers = [
        step.rule
        for step in trace.steps
        if any(node.op.type == "BatchNormalization" for node in step.change.removed)
    ]
    assert removers == [name]
    assert {path: path.read_bytes() for path in convnet.parent.iterdir()} == files

    # The tool's files are gone by now, and the fused weights must still be there.
    save_onnx(trace.last, tmp_path / "last.onnx")
    feeds = {"x": np.ones((1, 96, 4, 4), np.float32)}
    actual, expected = (run_in_onnxruntime(p, feeds) for p in (tmp_path / "last.onnx", convnet))
    np.testing.assert_allclose(actual["output"], expected["output"], rtol=1e-4)

    assert operator_counts(recorded(convnet, tool, skip=[name]).last)["BatchNormalization"] == 1


@pytest.mark.parametrize("level", ["basic", "all"])
def test_onnxruntime_levels(level, convnet, tmp_path):
    expected = plain_result("onnxruntime", convnet, tmp_path, level=level.upper())
    assert structure(recorded(convnet, "onnxruntime", level=level).last) == structure(expected)


def test_onnxscript_can_stop_before_its_fusions():
    trace = recorded(LLAMA, "onnxscript", level="optimizer")
    assert {node.op.domain for node in trace.last.nodes} == {""}


def test_an_unknown_pass_is_refused_with_the_nearest():
    with pytest.raises(GraphdbgError, match="did you mean 'ConstantFolding'"):
        recorded(LLAMA, "onnxruntime", skip=["constant_folding"])


@pytest.mark.parametrize(
    ("tool", "level", "message"),
    [
        ("onnxrutime", None, "did you mean 'onnxruntime'"),
        ("onnxruntime", "extend", "did you mean 'extended'"),
        ("onnxslim", "all", "onnxslim has no levels"),
    ],
)
def test_unknown_tools_and_levels(tool, level, message):
    with pytest.raises(GraphdbgError, match=message):
        tool_named(tool, level)


def test_a_missing_tool_gets_its_install_command(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(GraphdbgError, match='pip install "onnxslim>='):
        tool_named("onnxslim")


def test_a_model_that_onnxruntime_refuses_is_bad_input(tmp_path):
    save_onnx(build(op["example"].Mystery(value("x", "f32", [2]))), tmp_path / "model.onnx")
    with pytest.raises(GraphdbgError, match=r"onnxruntime cannot load the model.*Mystery"):
        recorded(tmp_path / "model.onnx", "onnxruntime")


def dropped_epsilon():
    x = value("x", "f32", [4, 8])
    return x / sqrt(op.ReduceMean(x * x, axes=[-1]) + 1e-9)


def pad_into_maxpool():
    padded = op.Pad(value("x", "f32", [1, 2, 6, 6]), pads=[0, 0, 1, 1, 0, 0, 1, 1])
    return op.MaxPool(padded, kernel_shape=[3, 3])


@pytest.mark.parametrize(
    ("formula", "tool", "name"),
    [
        (dropped_epsilon, "onnxscript", "add_0"),
        (pad_into_maxpool, "onnxoptimizer", "fuse_pad_into_pool"),
    ],
)
def test_a_live_fault_is_named_with_the_setting_that_avoids_it(formula, tool, name, tmp_path):
    path = tmp_path / "model.onnx"
    save_onnx(build(formula(), opset=18), path)
    trace = recorded(path, tool)
    bad = check(trace).first_bad
    assert trace.step(bad).rule == name
    avoidance = find_avoidance(trace, bad, path, tool)
    assert (avoidance.worked, avoidance.skip) == (True, (name,))


@needs_shared
@pytest.mark.parametrize(
    ("model", "tool", "name"),
    [
        ("cases/eps_add_dropped/before.onnx", "onnxscript", "add_0"),
        ("cases/pad_maxpool/before.onnx", "onnxoptimizer", "fuse_pad_into_pool"),
        ("models/gpt2_dynamo.onnx", "onnxscript", "MHA"),
    ],
)
def test_reported_faults(model, tool, name):
    trace = recorded(SHARED / model, tool)
    assert trace.step(check(trace).first_bad).rule == name


def test_a_text_model_is_recorded(tmp_path):
    save_onnx(build(-op.Identity(value("x", "f32", [2]))), tmp_path / "model.onnxtxt")
    trace = recorded(tmp_path / "model.onnxtxt", "onnxruntime")
    assert (len(load_onnx(tmp_path / "model.onnxtxt")), len(trace.last)) == (2, 1)
