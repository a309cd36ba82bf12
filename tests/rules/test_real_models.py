"""The default rules on real exports and on the reported faults of other optimisers."""

import json
from collections import Counter

import numpy as np
import onnx
import pytest
from support import (
    LLAMA,
    SHARED,
    assert_outputs_close,
    needs_shared,
    run_in_onnxruntime,
    shared,
    tensors_beside,
)

import graphdbg


def test_the_llama_sample_fuses_at_every_site():
    counts = graphdbg.open(LLAMA).trace.rule_counts()
    wanted = {"apply_rope": 4, "silu": 2, "rms_norm": 5, "repeat_kv": 4, "attention": 2}
    assert {name: counts[name] for name in wanted} == wanted


@pytest.mark.parametrize("path", shared("models/*.onnx", big=True))
def test_real_export(path, tmp_path):
    session = graphdbg.open(path)
    assert session.check().exit_code == 0
    left = Counter(node.op.kind for node in session.graph().nodes)
    assert not {"Sigmoid", "Neg", "Softmax", "Erf", "Tanh"} & left.keys()
    assert "ReduceMean" not in left or "resnet" in path.name
    if "llama" in path.name:
        layers = 32 if "32layers" in path.name else 2
        counts = session.trace.rule_counts()
        assert (counts["apply_rope"], counts["silu"]) == (2 * layers, layers)
        assert left["graphdbg.Attention"] + left["Attention"] == layers

    session.export(tmp_path / "out.onnx")
    onnx.checker.check_model(tmp_path / "out.onnx")
    outputs = run_in_onnxruntime(tmp_path / "out.onnx", tensors_beside(path, "inputs"))
    assert_outputs_close(outputs, tensors_beside(path, "expected"))

    cursor = session.trace.cursor(None)
    assert cursor.seek(0).same_as(session.trace.first)


@pytest.mark.parametrize("path", shared("models/*.onnx"))
def test_no_more_operators_are_left_than_by_onnxslim(path):
    slimmed = pytest.importorskip("onnxslim").slim(str(path))
    theirs = sum(node.op_type != "Constant" for node in slimmed.graph.node)
    assert graphdbg.open(path).trace.node_count() <= theirs


@pytest.mark.parametrize("path", shared("cases/*/case.json"))
def test_reported_faults_are_not_repeated(path):
    case, model = json.loads(path.read_text()), path.with_name("before.onnx")
    session = graphdbg.open(model, inputs=path.with_name("inputs.npz"))
    assert session.check().exit_code == 0
    feeds = dict(np.load(path.with_name("inputs.npz")))
    assert_outputs_close(
        run_in_onnxruntime(session.to_onnx(), feeds), run_in_onnxruntime(model, feeds)
    )
    # Silu is sound beside a second reader of the Sigmoid, as long as that Sigmoid stays.
    forbidden = {case.get("must_not_fuse")} - {"Silu"}
    assert not forbidden & {node.op.type for node in session.graph().nodes}


@needs_shared
@pytest.mark.parametrize(
    ("case", "rule", "times"),
    [
        ("bias_gelu_domain/before", "bias_gelu", 1),
        ("bias_gelu_domain/control", "bias_gelu", 1),
        ("cse_equal_constants/before", "cse", 1),
        ("gelu_mul_not_div/before", "gelu", 1),
        ("layernorm_no_bias/before", "layer_norm", 1),
        ("rmsnorm_pow_minus_half/before", "rms_norm", 1),
        ("tract_rotate_half_offset/before", "rotate_half", 1),
        ("llama/rope_swap_add", "apply_rope", 4),
        ("llama/rope_swap_mul", "apply_rope", 4),
        ("llama/rope_2nd_consumer", "apply_rope", 4),
        ("llama/rope_cast_f16", "apply_rope", 3),
        ("llama/silu_swap_mul", "silu", 2),
        ("llama/silu_2nd_consumer", "silu", 2),
        ("llama/silu_cast_f16", "silu", 1),
    ],
)
def test_fusions_that_other_tools_miss(case, rule, times):
    assert graphdbg.open(SHARED / "cases" / f"{case}.onnx").trace.rule_counts()[rule] == times
