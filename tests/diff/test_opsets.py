"""Each step between two opsets is a valid model that computes the same."""

import numpy as np
import onnx
import pytest
from diff_support import judged, parsed
from support import LLAMA, assert_outputs_close, run_in_onnxruntime

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import make_probes
from graphdbg.formats.onnx_reader import from_model
from graphdbg.formats.onnx_writer import to_model
from graphdbg.formats.opsets import at_one_opset
from graphdbg.graph import Interface, Patch, call
from graphdbg.graph.builder import Builder
from graphdbg.graph.operators import make_op

IMAGE = "(float[1,2,4,6] x) => (float[?,?,?,?] y)"
BRANCHES = """y = If(c) <
    then_branch = a () => (float[?,?,?,?] p) { p = ReduceSum<axes=[1]>(x) },
    else_branch = b () => (float[?,?,?,?] q) { q = Neg(x) }>"""


def assert_every_step_runs(trace, stride=1):
    feeds = make_probes(trace.first)[0].feeds
    expected = run_in_onnxruntime(trace.first, feeds)
    for index in (*range(1, len(trace), stride), len(trace)):
        model = to_model(at_one_opset(trace.graph_at(index)))
        onnx.checker.check_model(model, full_check=True)
        assert_outputs_close(run_in_onnxruntime(model, feeds), expected)


@pytest.mark.parametrize("direction", [1, -1])
def test_steps_between_two_spellings(direction):
    old = parsed(
        """a = ReduceMean<axes=[1]>(x); u = Unsqueeze<axes=[0]>(a); q = Squeeze<axes=[0]>(u);
        s = Softmax<axis=1>(x); l, r = Split<axis=1>(s); c = Concat<axis=1>(r, l); y = Add(c, q)""",
        opset=11,
    )
    new = parsed(
        """a = ReduceMean(x, one); u = Unsqueeze(a, zero); q = Squeeze(u, zero); s = Softmax(x);
        l, r = Split<axis=1, num_outputs=2>(s); c = Concat<axis=1>(r, l); y = Add(c, q)""",
        constants="int64[1] one = {1}, int64[1] zero = {0}",
        opset=20,
    )
    trace, report, _ = judged(*(old, new)[::direction])
    assert report.exit_code == 0
    assert max(len(step.change.added) for step in trace.steps) == 1
    assert trace.last.header.opsets[""] == (11, 20)[::direction][1]
    assert_every_step_runs(trace)


def test_steps_of_a_converted_llama():
    model = onnx.load(LLAMA)
    trace, report, _ = judged(model, onnx.version_converter.convert_version(model, 23))
    assert report.exit_code == 0
    assert_every_step_runs(trace, stride=1 + len(trace) // 4)


def with_newer_node(model, operator):
    """The graph of `model`, with `operator` put after its output."""
    graph = from_model(model)
    builder = Builder({})
    output = builder.lower(call(operator, graph.outputs[0]))
    graph.apply(Patch(builder.nodes, interface=Interface(graph.header, (output,))))
    return graph


@pytest.mark.parametrize(
    ("opset", "body", "constants"),
    [
        (11, "y = Softmax<axis=1>(x)", ""),
        (11, "y = LogSoftmax<axis=2>(x)", ""),
        (11, "y = Hardmax<axis=1>(x)", ""),
        (9, 'y = Upsample<mode="nearest">(x, s)', "float[4] s = {1, 1, 2, 1.5}"),
        (9, 'y = Upsample<mode="linear">(x, s)', "float[4] s = {1, 1, 2, 2}"),
        (10, 'y = Resize<mode="linear">(x, s)', "float[4] s = {1, 1, 2, 2}"),
        (10, 'y = Resize<mode="nearest">(x, s)', "float[4] s = {1, 1, 0.6, 0.6}"),
        (10, "y = Clip<min=-0.5, max=0.25>(x)", ""),
        (10, "y = Pad<pads=[0,0,1,0,0,0,0,2], value=1.5>(x)", ""),
        (9, "y = Slice<starts=[1], ends=[3], axes=[3]>(x)", ""),
        (9, "y, i = TopK<k=2>(x)", ""),
        (11, "y = ReduceSum<axes=[1,2]>(x)", ""),
        (13, "y, z = Split<axis=3>(x)", ""),
        (11, "y = Dropout<ratio=0.5>(x)", ""),
        (11, BRANCHES, "bool c = {1}"),
    ],
)
def test_an_old_operator_means_the_same_beside_a_new_one(opset, body, constants):
    model = parsed(body, IMAGE, constants, opset)
    mixed = to_model(at_one_opset(with_newer_node(model, make_op("Mish", "", 22, {}))))
    onnx.checker.check_model(mixed)
    feeds = {"x": np.random.default_rng(0).normal(size=(1, 2, 4, 6)).astype(np.float32)}
    plain = run_in_onnxruntime(model, feeds)["y"]
    expected = {"y": plain * np.tanh(np.log1p(np.exp(plain)))}
    assert_outputs_close(run_in_onnxruntime(mixed, feeds), expected)


def test_a_function_of_the_old_opset_is_inlined():
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 13, "local": 1]>
        g (float[2,8] x) => (float[2,1] y) { y = local.Mean(x) }
        <domain: "local", opset_import: ["": 13]>
        Mean (a) => (b) { b = ReduceMean<axes=[1]>(a) }""")
    mixed = to_model(at_one_opset(with_newer_node(model, make_op("Gelu", "", 20, {}))))
    onnx.checker.check_model(mixed, full_check=True)
    result = run_in_onnxruntime(mixed, {"x": np.full((2, 8), 9, np.float32)})
    assert_outputs_close(result, {"y": np.full((2, 1), 9, np.float32)})


def test_a_graph_of_one_opset_is_left_alone():
    graph = from_model(onnx.load(LLAMA))
    assert at_one_opset(graph) is graph


def test_two_versions_of_an_unknown_operator_are_refused():
    graph = with_newer_node(parsed("y = acme.Twist(x)"), make_op("Twist", "acme", 2, {}))
    with pytest.raises(GraphdbgError, match=r"mixes opsets.*acme\.Twist"):
        at_one_opset(graph)
