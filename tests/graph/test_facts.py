"""Every fact is held against what onnxruntime really computes."""

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import LLAMA, run_in_onnxruntime, shared

from graphdbg.formats.onnx_reader import from_model, load_onnx
from graphdbg.formats.onnx_writer import to_model
from graphdbg.graph import build, op, value
from graphdbg.graph.dims import is_known, substitute
from graphdbg.graph.expr import END


def assert_facts_hold(graph, sizes):
    model = to_model(graph)
    values = {v.name: v for node in graph.nodes for v in node.outputs if v.name}
    del model.graph.value_info[:], model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in values)
    feeds = {
        v.name: np.ones([substitute(dim, sizes) for dim in v.shape], v.dtype.numpy)
        for v in graph.inputs
    }
    for name, array in run_in_onnxruntime(model, feeds).items():
        fact = values[name].fact
        assert fact.dtype.numpy == array.dtype, name
        for dim, size in zip(fact.shape, array.shape, strict=True):
            assert not is_known(dim) or substitute(dim, sizes) == size, name
        if fact.elements is not None and not fact.dtype.is_float:
            assert [substitute(e, sizes) for e in fact.elements] == array.ravel().tolist(), name


@pytest.mark.parametrize("path", [LLAMA, *shared("models/*.onnx")])
def test_facts_of_real_models_are_complete_and_true(path):
    graph = load_onnx(path)
    assert all(is_known(dim) for v in graph.values() for dim in v.shape)
    assert_facts_hold(graph, {"batch": 2, "seq": 7, "past": 3, "total": 10})
    assert_facts_hold(graph, {"batch": 3, "seq": 1, "past": 5, "total": 6})


bounds = st.integers(-9, 9) | st.sampled_from([END, -END])


@given(bounds, bounds, st.sampled_from([1, 2, 3, -1, -2]), st.sampled_from(["S", 5]))
def test_slice(start, end, step, size):
    x = value("x", "f32", [2, size])
    graph = build([op.Slice(x, [start], [end], [1], [step])])
    for length in (1, 4, 12):
        assert_facts_hold(graph, {"S": length})


@given(st.integers(-7, 7), st.integers(-3, 3).filter(bool))
def test_integer_division_rounds_towards_zero(offset, divisor):
    size = op.Shape(value("x", "f32", ["S", 3])) + offset
    graph = build([size / divisor, op.Mod(size, divisor), size < 2, op.Equal(size, 0)])
    for length in (1, 6):
        assert_facts_hold(graph, {"S": length})


@given(st.integers(1, 3), st.integers(1, 3), st.sampled_from(["NOTSET", "VALID", "SAME_UPPER"]))
def test_conv(kernel, stride, padding):
    pads = [1, 0] if padding == "NOTSET" else None
    weight = np.ones((2, 3, kernel), np.float32)
    x = value("x", "f32", ["B", 3, "S"])
    graph = build([op.Conv(x, weight, strides=[stride], auto_pad=padding, pads=pads)])
    for length in (5, 8):
        assert_facts_hold(graph, {"B": 2, "S": length})


def test_two_sizes_that_depend_on_data_are_not_equal():
    a, b = build([op.NonZero(value(name, "f32", [8])) for name in "ab"]).outputs
    assert a.shape[1] != b.shape[1]


def test_a_wrong_value_info_is_not_believed():
    model = to_model(build(-abs(value("x", "f32", ["B", 8])).named("inner")))
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("inner", 1, [1, 3]))
    assert str(from_model(model).value_named("inner").fact) == "f32[B,8]"


def test_a_permutation_tells_the_rank():
    assert op.Transpose(value("x", "f32", None), perm=[0, 2, 1]).rank == 3
    assert op.Transpose(value("x", "f32", None)).rank is None
