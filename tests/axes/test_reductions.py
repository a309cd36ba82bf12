"""Reductions on every numeric dtype, and quantised ones."""

import numpy as np
import pytest
from axes_support import kinds, refusals
from hypothesis import given, settings
from hypothesis import strategies as st
from support import run_in_onnxruntime, shared

from graphdbg.axes import batchify
from graphdbg.evaluate import Evaluator, check
from graphdbg.formats.onnx_reader import load_onnx
from graphdbg.graph import DType, build, op, value
from graphdbg.ops import MeanOfSquares
from graphdbg.ops.quantized import quantization_of
from graphdbg.rewrite import RuleSet, rewrite
from graphdbg.rules.quantized import quantized_reduce
from graphdbg.trace import Trace

NUMERIC = [dtype for dtype in DType if dtype.is_float or dtype.is_int]
NUMPY = {"Sum": np.sum, "Prod": np.prod, "Min": np.min, "Max": np.max}


def last_of_equals(find):
    return lambda x, axis, keepdims: (
        x.shape[axis] - 1 - find(np.flip(x, axis), axis, keepdims=keepdims)
    )


def reduction(name):
    return lambda x, axis, keep: getattr(op, f"Reduce{name}")(x, axes=[axis], keepdims=keep)


def arg(name, last):
    make = getattr(op, name)
    return lambda x, axis, keep: make(x, axis=axis, keepdims=keep, select_last_index=last)


REDUCTIONS = {
    **{f"Reduce{name}": (reduction(name), reference) for name, reference in NUMPY.items()},
    "ArgMax": (arg("ArgMax", 0), np.argmax),
    "ArgMin": (arg("ArgMin", 0), np.argmin),
    "ArgMax, last": (arg("ArgMax", 1), last_of_equals(np.argmax)),
    "ArgMin, last": (arg("ArgMin", 1), last_of_equals(np.argmin)),
    "MeanOfSquares": (
        lambda x, axis, keep: MeanOfSquares(x, axes=(axis,), keepdims=keep),
        lambda x, axis, keepdims: np.mean(x * x, axis, keepdims=keepdims),
    ),
}


@pytest.mark.parametrize("dtype", NUMERIC, ids=str)
@pytest.mark.parametrize("name", REDUCTIONS)
def test_facts_and_values_with_and_without_a_batch_axis(name, dtype):
    make, reference = REDUCTIONS[name]
    data = np.random.default_rng(0).integers(1, 4, (3, 2, 4))
    for axis, keep in [(0, 0), (-1, 1)]:
        trace = Trace(build(make(value("x", dtype, [2, 4]), axis, keep)))
        batchify(trace, 3)
        result_dtype = np.int64 if name.startswith("Arg") else dtype.numpy
        expected = np.stack([reference(x, axis, keepdims=bool(keep)) for x in data])
        for graph, x, wanted in [(trace.first, data[0], expected[0]), (trace.last, data, expected)]:
            (output,) = graph.outputs
            assert (output.dtype.numpy, output.shape) == (result_dtype, wanted.shape)
            # ONNX has no Sum of bytes, for one. Such a node has facts all the same.
            schema = output.producer.op.schema
            if schema is None or dtype in schema.formal(0).dtypes:
                actual = Evaluator(graph, {"x": x.astype(dtype.numpy)}).get(output)
                np.testing.assert_array_equal(actual, wanted.astype(result_dtype), strict=True)


def quantised(name="Sum", dtype="u8", scales=(0.5, 0.25), zeros=(3, 5), opset=20, **params):
    x = value("x", dtype, [3, 4])
    scale, result_scale = (np.array(scale, np.float32) for scale in scales)
    zero, result_zero = (None if z is None else np.array(z, x.dtype.numpy) for z in zeros)
    real = getattr(op, f"Reduce{name}")(op.DequantizeLinear(x, scale, zero), **params)
    result = op.QuantizeLinear(real.named("real"), result_scale, result_zero)
    return build({"y": result}, opset=opset)


def fused(graph):
    return rewrite(graph, [RuleSet("test", (quantized_reduce,))])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    name=st.sampled_from(list(NUMPY)),
    dtype=st.sampled_from([DType.I8, DType.U8]),
    powers=st.tuples(st.integers(-4, 1), st.integers(-6, 2)),
    zeros=st.tuples(st.integers(0, 127), st.integers(0, 127)),
    axes=st.sampled_from([(0,), (-1,), None]),
    keepdims=st.integers(0, 1),
    opset=st.sampled_from([10, 13, 21]),
    seed=st.integers(0, 99),
)
def test_one_operator_that_saturates(name, dtype, powers, zeros, axes, keepdims, opset, seed):
    scales = [2.0**power for power in powers]
    graph = fused(quantised(name, dtype, scales, zeros, opset, axes=axes, keepdims=keepdims)).last
    assert kinds(graph) == ["QuantizedReduce"]
    limits = np.iinfo(dtype.numpy)
    x = np.random.default_rng(seed).integers(limits.min, limits.max + 1, (3, 4))
    real = NUMPY[name]((x - zeros[0]) * scales[0], axes, keepdims=bool(keepdims))
    expected = np.clip(np.rint(real / scales[1]) + zeros[1], limits.min, limits.max)
    actual = run_in_onnxruntime(graph, {"x": x.astype(dtype.numpy)})["y"]
    np.testing.assert_array_equal(actual, expected.astype(dtype.numpy), strict=True)


def test_zero_points_may_be_left_out():
    trace = fused(quantised(dtype="i8", zeros=(None, None), axes=[1]))
    assert kinds(trace.last) == ["QuantizedReduce"]
    assert check(trace).exit_code == 0


def with_real_output(graph):
    x, zero = graph.inputs[0], np.array(0, np.uint8)
    real = op.ReduceSum(op.DequantizeLinear(x, np.array(1, np.float32)))
    return build([real, op.QuantizeLinear(real, 1.0, zero)])


@pytest.mark.parametrize(
    ("graph", "reason"),
    [
        (quantised(scales=([1, 2, 3, 4], 1), zeros=(None, 0)), "one scale for the whole tensor"),
        (quantised(dtype="i16", opset=21), "is int16, and QuantizedReduce takes int8 or uint8"),
        (quantised(noop_with_empty_axes=1), "reduces no axis"),
        (quantised("Mean"), "comes from ReduceMean"),
        (with_real_output(quantised()), "is also a graph output"),
    ],
)
def test_each_guard_gives_its_reason(graph, reason):
    assert not fused(graph).steps
    assert reason in refusals(quantized_reduce, graph)[0]


@pytest.mark.parametrize("path", shared("cases/tract_qdq_sum_prod/before.onnx"))
def test_a_reported_case(path):
    trace = fused(load_onnx(path))
    assert trace.rule_counts() == {"quantized_reduce": 1}
    assert check(trace).exit_code == 0


def test_integers_as_real_values():
    scales, zeros = np.array([1, 2, 4], np.float32), np.array([1, 0, -1], np.int8)
    graph = build({"y": op.DequantizeLinear(value("x", "i8", [3, 2]), scales, zeros, axis=0)})
    x = np.arange(6, dtype=np.int8).reshape(3, 2)
    real = quantization_of(graph, graph.inputs[0]).real(x)
    np.testing.assert_array_equal(real, run_in_onnxruntime(graph, {"x": x})["y"])
    assert quantization_of(graph, graph.outputs[0]) is None


def test_both_sides_of_a_fused_reduction_have_a_quantization():
    graph = fused(quantised()).last
    assert quantization_of(graph, graph.inputs[0]) == (0.5, 3)
    assert quantization_of(graph, graph.outputs[0]) == (0.25, 5)
