"""Respelling, judged by what plain onnxruntime makes of the file that `--fix` writes."""

import numpy as np
import onnx
import pytest
from recorders_support import plain_result, structure
from support import (
    LLAMA,
    SHARED,
    assert_outputs_close,
    needs_shared,
    operator_counts,
    run_in_onnxruntime,
)

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import make_probes
from graphdbg.formats.onnx_reader import load_onnx
from graphdbg.formats.onnx_writer import save_onnx, to_model
from graphdbg.graph import build, constant, erf, exp, op, sqrt, tanh, value
from graphdbg.respell import respell

X = value("x", "f32", ["B", 8])


def weights(*shape, seed=0):
    return constant(np.random.default_rng(seed).uniform(0.5, 1.5, shape).astype(np.float32))


def mean(x):
    return op.ReduceMean(x, axes=[-1])


def explained(model, tmp_path, tool="onnxruntime", **options):
    """`model` is a file, or what to build one of."""
    if not hasattr(model, "suffix"):
        save_onnx(build(model, opset=18), tmp_path / "model.onnx")
        model = tmp_path / "model.onnx"
    return respell(load_onnx(model), model, tool, **options)


def operators_after_fix(respelling, tmp_path, **options):
    fixed, graph = tmp_path / "fixed.onnx", respelling.trace.first
    respelling.save(fixed, **options)
    feeds = make_probes(load_onnx(fixed))[0].feeds
    assert_outputs_close(run_in_onnxruntime(fixed, feeds), run_in_onnxruntime(graph, feeds))
    return operator_counts(plain_result("onnxruntime", fixed, tmp_path))


def test_llama(tmp_path):
    result = explained(LLAMA, tmp_path)
    assert result.notes[0] == (
        "onnxruntime fuses none of 5 RMSNorms. "
        "It fuses all 5 if Reciprocal(x) is written Div(1, x)."
    )
    assert operators_after_fix(result, tmp_path)["SimplifiedLayerNormalization"] == 5

    before, after = (
        {node.name: node for node in onnx.load(path).graph.node}
        for path in (LLAMA, tmp_path / "fixed.onnx")
    )
    changed = [name for name, node in before.items() if after.get(name) != node]
    assert [before[name].op_type for name in changed] == ["Reciprocal"] * 5
    mended = [miss for miss in result.misses if miss.respelling]
    assert [miss.blocker_names for miss in mended] == [(name,) for name in changed]
    assert [result.steps_of(miss) for miss in mended] == [(n,) for n in range(1, 6)]

    # onnxruntime makes a QuickGelu of each SiLU, and has nothing for RoPE.
    hopeless = {miss.rule: miss.reason for miss in result.misses if not miss.respelling}
    assert "silu" not in hopeless
    assert "Tried " in hopeless["apply_rope"]


GATE = erf(X * 0.70710678) + 1
CENTRED = X - mean(X)
STANDARD = CENTRED / sqrt(mean(CENTRED**2) + 1e-5)


@pytest.mark.parametrize(
    ("formula", "fused"),
    [
        (X * GATE * 0.5, "Gelu"),
        (X * 0.5 * GATE, "Gelu"),
        (X * (0.5 * GATE), "Gelu"),
        (GATE * X / 2, "Gelu"),
        (X / 2 * (1 + erf(0.70710678 * X)), "Gelu"),
        (X * (mean(X**2) + 1e-6) ** -0.5 * weights(8), "SimplifiedLayerNormalization"),
        (weights(8) * X * (1e-6 + mean(X * X)) ** -0.5, "SimplifiedLayerNormalization"),
        (X / sqrt(mean(X**2) + 1e-6), "SimplifiedLayerNormalization"),
        (STANDARD * weights(8), "LayerNormalization"),
        (STANDARD, "LayerNormalization"),
    ],
)
def test_a_site_is_fused_wholly(formula, fused, tmp_path):
    assert operators_after_fix(explained(formula, tmp_path), tmp_path) == {fused: 1}


def summed(x):
    return op.ReduceSum(x, axes=[-1])


# PyTorch's TorchScript exporter writes gelu(approximate="tanh") so.
TANH_GELU = 0.5 * (X * (1 + tanh(0.7978845608 * (X + 0.044715 * (X * (X * X))))))
BY_SUM = X - summed(X) / 8


@pytest.mark.parametrize("opset", [17, 18])
@pytest.mark.parametrize(
    ("formula", "fused"),
    [
        (TANH_GELU, "FastGelu"),
        (X * (0.5 + 0.5 * tanh(X * (0.7978845608 + 0.0356774081 * X**2))), "FastGelu"),
        (0.5 * (X + X * erf(X / 2**0.5)), "Gelu"),
        (X / (1 + exp(-X)), "QuickGelu"),
        (X / sqrt(summed(X * X) * 0.125 + 1e-6) * weights(8), "SimplifiedLayerNormalization"),
        (BY_SUM / sqrt(summed(BY_SUM**2) / 8 + 1e-5) * weights(8), "LayerNormalization"),
    ],
)
def test_an_inner_site_is_fused_from_any_spelling(formula, fused, opset, tmp_path, monkeypatch):
    monkeypatch.setattr("graphdbg.respell.search._MOST_VARIANTS", 20)
    save_onnx(build(op.Cos(formula), opset=opset), tmp_path / "model.onnx")
    result = explained(tmp_path / "model.onnx", tmp_path)
    assert operators_after_fix(result, tmp_path) == {fused: 1, "Cos": 1}


def test_a_graph_output_that_is_in_the_way_is_named(tmp_path):
    (miss,) = explained(TANH_GELU, tmp_path).misses
    assert miss.respelling is None
    assert "a graph output. Cut out, it is fused if a node reads it instead, Mul(" in miss.reason


def test_a_missed_site_is_compared_with_a_fused_one(tmp_path):
    first = X * (erf(X / 2**0.5) + 1) * 0.5
    second = first * (erf(first * 0.70710678) + 1) * 0.5
    result = explained(second, tmp_path)
    (miss,) = result.misses
    assert "which has Div(x, 1.414214) where this has Mul(x, 0.7071068)" in miss.reason
    assert result.notes[0].startswith("onnxruntime fuses 1 of 2 GELUs. It fuses all 2")


def test_the_interface_is_changed_only_on_request(tmp_path):
    conv = op.Conv(value("x", "f32", [1, 3, 5, 5]), weights(4, 3, 3, 3))
    model = to_model(build(op.BatchNormalization(conv, *(weights(4, seed=n) for n in range(4)))))
    for tensor in model.graph.initializer:
        model.graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, 1, tensor.dims))
    onnx.save(model, tmp_path / "model.onnx")
    result = explained(tmp_path / "model.onnx", tmp_path)
    assert "taken off the list of graph inputs" in result.misses[0].respelling

    assert "--fix-interface" in result.save(tmp_path / "same.onnx")
    assert structure(load_onnx(tmp_path / "same.onnx")) == structure(result.trace.first)
    assert operators_after_fix(result, tmp_path, fix_interface=True) == {"Conv": 1}


def test_a_bias_that_the_tool_cannot_fold_is_stored(tmp_path):
    x = value("x", "f32", [1, 3, 5, 5])
    conv = op.Conv(x, weights(4, 3, 3, 3), op.Expand(op.CastLike(constant(0.0), x), [4]))
    result = explained(
        op.BatchNormalization(conv, *(weights(4, seed=n) for n in range(4))), tmp_path
    )
    assert "stored as constants" in result.misses[0].respelling
    assert operators_after_fix(result, tmp_path) == {"Conv": 1}


def test_sizes_are_fixed_only_to_those_given(tmp_path):
    linear = value("x", "f32", ["B", "S", 8]) @ weights(8, 4) + weights(4)
    with pytest.raises(GraphdbgError, match="add --dim S=N"):
        explained(linear, tmp_path, dims={"B": 2}).save(tmp_path / "fixed.onnx", fix_interface=True)
    result = explained(linear, tmp_path, feeds={"x": np.zeros((2, 3, 8), np.float32)})
    assert operators_after_fix(result, tmp_path, fix_interface=True)["Gemm"] == 1
    assert load_onnx(tmp_path / "fixed.onnx").inputs[0].shape == (2, 3, 8)


def test_a_fix_never_overwrites_the_model(tmp_path):
    with pytest.raises(GraphdbgError, match="is an input of this run"):
        explained(X * GATE * 0.5, tmp_path).save(tmp_path / "model.onnx")


def test_the_question_can_be_narrowed(tmp_path):
    result = explained(LLAMA, tmp_path, node="node_rsqrt")
    assert [miss.blocker_names for miss in result.misses] == [("node_rsqrt",)]
    with pytest.raises(GraphdbgError, match="did you mean 'rms_norm'"):
        explained(LLAMA, tmp_path, rule="rmsnorm")


def test_another_tool(tmp_path):
    (miss,) = explained(X * GATE * 0.5, tmp_path, "onnxscript").misses
    assert miss.respelling == "Mul(x, 0.7071068) is written Div(x, 1.414214)"


def test_tract_wants_the_rotated_half_second(tmp_path):
    x, cos, sin = value("x", "f32", [1, 2, 3, 8]), *(value(n, "f32", [1, 1, 3, 8]) for n in "cs")
    rotated = op.Concat(-x[..., 4:], x[..., :4], axis=-1)
    (miss,) = explained(rotated * sin + x * cos, tmp_path, "tract").misses
    assert miss.respelling == "the operands of Add(Mul(…), Mul(…)) are swapped"


def test_a_norm_whose_scale_stays_outside_is_no_miss(tmp_path):
    norm = op.Cast(X * op.Reciprocal(sqrt(mean(X**2) + 1e-6)), to="f32") * weights(8)
    assert explained(norm, tmp_path, "tract").notes == ("tract fuses the RMSNorm.",)


@needs_shared
@pytest.mark.parametrize(
    ("case", "fused"),
    [
        ("gelu_mul_not_div", "Gelu"),
        ("rmsnorm_pow_minus_half", "SimplifiedLayerNormalization"),
        ("layernorm_no_bias", "SkipLayerNormalization"),
    ],
)
def test_reported_misses(case, fused, tmp_path):
    result = explained(SHARED / "cases" / case / "before.onnx", tmp_path)
    assert operators_after_fix(result, tmp_path)[fused] == 1
