"""Batchify: its interface, its refusals, its check, and real exports."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from axes_support import (
    assert_equal_results,
    assert_equals_single_runs,
    kinds,
    parsed,
    random_feeds,
    random_graph,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from support import LLAMA, run_in_onnxruntime, shared, tensors_beside

import graphdbg
from graphdbg import graph as core
from graphdbg.axes import BatchifyRefused, batchify
from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import Verdict, check
from graphdbg.evaluate.stacked import batched_feeds, check_stacked
from graphdbg.formats.onnx_reader import load_onnx
from graphdbg.formats.onnx_writer import save_onnx, to_model
from graphdbg.graph import build, op, value
from graphdbg.rewrite import rewrite
from graphdbg.rules import DEFAULT
from graphdbg.trace import Trace


def batchified(graph, size="B", shared=(), dims=None):
    """The last graph, after a step that passes its own check and ONNX's."""
    trace = Trace(graph)
    step = batchify(trace, size, shared, dims)
    assert check_stacked(trace, step, dims=dims).verdict.is_good
    onnx.checker.check_model(to_model(trace.last), full_check=True)
    assert trace.graph_at(0).same_as(graph)
    return trace.last


def interface(graph):
    ends = {value.name: value for value in graph.inputs} | graph.named_outputs
    return {name: value.fact.shape_text for name, value in ends.items()}


def test_only_what_depends_on_a_batched_input_gains_the_axis():
    x, w = value("x", "f32", [2, 4]), value("w", "f32", [4])
    graph = batchified(build({"y": x * w, "norm": op.ReduceL2(w)}), shared=["w"])
    assert interface(graph) == {"x": "[B,2,4]", "w": "[4]", "y": "[B,2,4]", "norm": "[1]"}


@pytest.mark.parametrize("size", [5, "5"])
def test_a_number_fixes_the_size(size):
    graph = batchified(build({"y": -value("x", "f32", [5])}), size)
    assert interface(graph) == {"x": "[5,5]", "y": "[5,5]"}


def test_a_shared_input_gains_a_unit_axis_where_ranks_must_agree():
    x, w = value("x", "f32", [2]), value("w", "f32", [3])
    graph = batchified(build({"y": op.Concat(x, w, axis=0)}), 4, ["w"])
    assert interface(graph) == {"x": "[4,2]", "w": "[3]", "y": "[4,5]"}
    assert [node.op.type for node in graph.consumers(graph.inputs[1])] == ["Unsqueeze"]


def test_einsum_gets_a_new_label_so_callers_are_not_summed():
    x, w = value("x", "f32", [2, 3]), value("w", "f32", [3])
    graph = batchified(build({"y": op.Einsum(x, w, equation="ij,j->")}), shared=["w"])
    assert graph.outputs[0].producer.op.attrs["equation"] == "abc,c->a"


def test_names_are_kept():
    graph = load_onnx(LLAMA)
    after = batchified(graph)
    heavy = [node for node in graph.nodes if node.op.type in ("MatMul", "Softmax", "Transpose")]
    for node in heavy:
        twin = after.node_named(node.name)
        assert (twin.op.type, twin.output.name) == (node.op.type, node.output.name)
    assert interface(after).keys() == interface(graph).keys()


def test_an_initializer_that_is_an_input_is_shared():
    graph = parsed(
        "g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> {y = Mul(x, w)}"
    )
    assert interface(batchified(graph)) == {"x": "[B,2]", "w": "[2]", "y": "[B,2]"}


def test_an_output_that_only_measures_an_input_is_repeated_for_each_caller():
    x = value("x", "f32", ["S", 4])
    graph = batchified(build({"y": -x, "shape": op.Shape(x), "x": x}))
    assert interface(graph) == {"x": "[B,S,4]", "y": "[B,S,4]", "shape": "[B,2]"}


def test_dead_nodes_and_outputs_that_are_left_out_do_no_harm():
    graph = parsed("""g (float[2,4] x, float[4] s) => (float[2,4] y, float[2,1] inverse) {
        dead = Det(x)
        y, "", inverse = LayerNormalization(x, s)
    }""")
    after = batchified(graph, shared=["s"])
    assert [v.name for v in after.outputs[0].producer.outputs] == ["y", "", "inverse"]


def test_dims_pin_the_other_symbols():
    x, w = value("x", "f32", ["N", "S"]), value("w", "f32", ["S"])
    graph = batchified(build({"y": x + -w}), shared=["w"], dims={"S": 6})
    assert interface(graph) == {"x": "[B,N,6]", "w": "[6]", "y": "[B,N,6]"}


def test_an_input_that_has_the_axis_in_front_is_left_alone():
    graph = build({"y": op.Softmax(value("x", "f32", ["B", 4]))})
    assert batchified(graph).same_as(graph)


def test_an_axis_that_is_elsewhere_moves_to_the_front():
    before = build({"y": op.CumSum(value("x", "f32", [5, 2, "B"]), 0)})
    after = batchified(before)
    assert interface(after) == {"x": "[B,5,2]", "y": "[B,5,2]"}
    assert kinds(after) == ["Transpose", "CumSum", "Transpose"]
    x = np.random.default_rng(0).random((3, 5, 2), np.float32)
    assert_equal_results(run_in_onnxruntime(after, {"x": x}), {"y": x.cumsum(1)})


def test_an_input_with_the_axis_and_one_without_meet_on_one_axis():
    x, z, bias = value("x", "f32", [5, "B"]), value("z", "f32", ["B"]), value("b", "f32", [5, 1])
    after = batchified(build({"y": x * z + bias}))
    assert interface(after) == {"x": "[B,5]", "z": "[B]", "b": "[B,5,1]", "y": "[B,5]"}
    feeds = random_feeds(after, np.random.default_rng(0), {"B": 3})
    expected = feeds["x"] * feeds["z"][:, None] + feeds["b"][..., 0]
    assert_equal_results(run_in_onnxruntime(after, feeds), {"y": expected})


REFUSALS = {
    "no answer": (
        "g (float[3,3] x) => (float y) { a = Relu(x) [stop] y = Det(a) }",
        "Det does not say how its axes correspond",
    ),
    "control flow": (
        """g (bool x) => (float y) { a = Not(x) [stop] y = If(a) <
            then_branch = t () => (float o) { o = Constant<value_float = 1.0>() },
            else_branch = e () => (float p) { p = Constant<value_float = 2.0>() }> }""",
        "If does not say how its axes correspond",
    ),
    "a setting": (
        """g (int64[2] x) => (float[?,?] y) <float[4] w = {1, 2, 3, 4}>
            { a = Abs(x) [stop] y = Reshape(w, a) }""",
        "Reshape takes one input 'shape' for all callers",
    ),
    "weights": (
        """g (float[1,1,1] x) => (float[1,1,2] y) <float[1,1,2] w = {1, 2}>
            { a = Abs(x) [stop] y = Conv(w, a) }""",
        "Conv takes one input 'W' for all callers",
    ),
    "a second output": (
        """g (float[1,1,4] x) => (float[1,1,3] y, int64[1,1,3] i)
            { a = Abs(x) [stop] y, i = MaxPool<kernel_shape = [2]>(a) }""",
        "MaxPool does not say how the axes of its extra outputs correspond",
    ),
    "random": (
        "g (float[3] x) => (float[3] y) { a = Abs(x) [stop] y = RandomNormalLike(a) }",
        "RandomNormalLike draws random numbers",
    ),
    "axes at run time": (
        """g (float[3,4] x, int64[1] k) => (float[?,?] y) <int64[1] k = {0}>
            { a = Abs(x) [stop] y = ReduceSum(a, k) }""",
        "ReduceSum needs its axes known before the graph runs",
    ),
    "inside a function": (
        """g (float[3,3] x) => (float y) { a = Abs(x) [stop] y = local.Volume(a) }
        <domain: "local", opset_import: ["": 20]> Volume(m) => (v) { v = Det(m) }""",
        "in the formula of Volume, Det does not say",
    ),
    "mixing along its own axis": (
        "g (float[B,4] x) => (float[B,4] y) { a = Abs(x) [stop] y = Softmax<axis = 0>(a) }",
        "Softmax normalises B, which would mix the callers",
    ),
    "reducing its own axis": (
        "g (float[B,4] x) => (float[1,1] y) { a = Abs(x) [stop] y = ReduceSum(a) }",
        "ReduceSum reduces B",
    ),
    "pairing callers": (
        "g (float[B,4] x) => (float[B,B] y) { a = Abs(x) [stop] y = Gemm<transB = 1>(a, a) }",
        "Gemm has B on two axes",
    ),
    "an output that lost its own axis": (
        """g (float[B,4] x) => (float[B,4] a, float[1,?] y)
            { a = Abs(x) [stop] y = Flatten<axis = 0>(a) }""",
        r"the output y is f32\[1,4\*B\], with no one axis for the callers",
    ),
}


@pytest.mark.parametrize(("text", "reason"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_names_the_node_and_the_reason_and_says_how_far_the_axis_got(text, reason):
    trace = Trace(parsed(text))
    with pytest.raises(BatchifyRefused, match=f"cannot batchify at stop: {reason}") as caught:
        batchify(trace, "B")
    assert caught.value.node is trace.last.node_named("stop")
    assert [value.name for value in caught.value.reached] == ["x", "a"]
    assert not trace.steps
    assert trace.last.same_as(trace.first)


def test_a_rewrite_that_the_opset_lacks_is_refused():
    graph = build(op.Gather(value("x", "f32", [3]), value("i", "i64", [2])), opset=11)
    with pytest.raises(BatchifyRefused, match="Gather would need a newer opset"):
        batchify(Trace(graph), "B")


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ([4], {"shared": ["imput"]}, "unknown input 'imput': did you mean 'input'"),
        ([4], {"shared": ["input"]}, r"no output would have the batch axis: y is f32\[4\]"),
        (["B"], {"shared": ["input"]}, r"the input input is f32\[B\], and it is shared"),
        (["B", "B"], {}, "B is not just one of its axes"),
        (None, {}, "it needs a known rank"),
        *[([4], {"size": size}, "a batch size is a name") for size in (0, "-2", "1.5", "")],
    ],
)
def test_bad_requests(shape, options, message):
    trace = Trace(build({"y": -value("input", "f32", shape)}))
    with pytest.raises(GraphdbgError, match=message):
        batchify(trace, **{"size": "B"} | options)


def test_a_model_that_only_measures_its_input_has_no_batched_output():
    trace = Trace(build({"y": op.Shape(value("x", "f32", [4]))}))
    with pytest.raises(BatchifyRefused, match=r"no output would .*: y is i64\[1\]"):
        batchify(trace, "B")


@pytest.mark.parametrize("dtype", ["f32", "i64", "bool"])
@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        (lambda y: y[::-1], Verdict.DIFFERS),
        (lambda y: op.Expand(y[:1], op.Shape(y)), Verdict.DIFFERS),
        (lambda y: y[:1], Verdict.INVALID),
        (lambda y: op.Reshape(y, [7]), Verdict.INVALID),
    ],
    ids=["swapped", "all as the first", "only one", "does not run"],
)
def test_the_check_catches_a_step_that_mixes_callers_up(dtype, fault, verdict):
    graph = build({"y": op.Identity(value("x", dtype, [16]))})
    sound = Trace(graph)
    step = batchify(sound, "B")
    patch, (output,) = step.change.patch, sound.last.outputs
    extra = core.replace(sound.last, {output: fault(output)})
    ends = patch.interface._replace(outputs=tuple(extra.shunts.values()))
    faulty = Trace(graph)
    wrong = replace(patch, nodes={**patch.nodes, **extra.nodes}, interface=ends)
    step = faulty.record(sound.rules["batchify"], wrong, details=step.details)
    assert check_stacked(faulty, step).verdict is verdict


def test_the_check_catches_a_model_that_computes_with_the_number_of_callers():
    x = value("x", "f32", ["B", 4])
    trace = Trace(build(x / op.Size(x).cast("f32")))
    batchify(trace, "B")
    assert check(trace).first_bad == 1


def test_a_probe_can_be_given_to_every_caller():
    trace = Trace(build({"y": -value("x", "f32", [2])}))
    feeds = batched_feeds(batchify(trace, 4), {"x": np.array([1, 2], np.float32)})
    assert run_in_onnxruntime(trace.last, feeds)["y"].tolist() == [[-1, -2]] * 4


def test_a_chain_far_deeper_than_the_stack():
    y = value("x", "f32", [2])
    for _ in range(3000):
        y = -y
    trace = Trace(build({"y": y}))
    batchify(trace, "B")
    assert (len(trace.last), interface(trace.last)["y"]) == (3000, "[B,2]")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 2**32))
def test_any_graph_equals_stacked_single_runs(seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(rng)
    callers = [random_feeds(graph, rng) for _ in range(3)]
    assert_equals_single_runs(graph, batchified(graph), callers)


def other_caller(feeds, shift):
    """Other tokens or pixels, under the same mask."""
    return {n: x if "mask" in n else np.roll(x, shift) for n, x in feeds.items()}


@pytest.mark.parametrize("rule_sets", [[], [DEFAULT]], ids=["none", "default"])
@pytest.mark.parametrize("path", shared("models/*.onnx"))
def test_a_real_export_equals_stacked_single_runs(path, rule_sets, tmp_path):
    graph, feeds = load_onnx(path), tensors_beside(path, "inputs")
    sizes = [zip(value.shape, feeds[value.name].shape, strict=True) for value in graph.inputs]
    dims = {str(dim): size for pairs in sizes for dim, size in pairs if not isinstance(dim, int)}
    trace = rewrite(graph, rule_sets)
    fused = [kind for kind in kinds(trace.last) if kind in ("Attention", "RmsNorm", "LayerNorm")]
    batchify(trace, "B", dims=dims if "bert" in path.name else None)
    assert [kind for kind in kinds(trace.last) if kind in fused] == fused
    save_onnx(trace.last, tmp_path / "batched.onnx")
    callers = [other_caller(feeds, shift) for shift in range(3)]
    assert_equals_single_runs(path, tmp_path / "batched.onnx", callers)


@pytest.mark.parametrize("size", ["B", "batch"])
def test_the_sample_passes_check_with_batchify_as_its_last_step(size):
    trace = rewrite(load_onnx(LLAMA), [DEFAULT])
    step = batchify(trace, size)
    report = check(trace)
    assert report.exit_code == 0
    assert report.result(step.index).verdict.is_good


@pytest.mark.parametrize(
    ("size", "shape", "result"),
    [("N", (2, 8), (4, 2, 8)), ("N", (5, 2, 8), (5, 2, 8)), ("B", (2, 8), (2, 8))],
    ids=["one caller's inputs", "stacked inputs", "inputs that have the axis"],
)
def test_eval_of_a_batched_graph_runs_the_users_own_callers(size, shape, result):
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    session = graphdbg.open("silu", batchify=size, inputs={"x": x}, dims={size: result[0]})
    assert session.check().exit_code == 0
    expected = np.broadcast_to(x / (1 + np.exp(-x)), result)
    np.testing.assert_allclose(session.eval()["y"], expected, atol=1e-6, strict=True)


def test_inputs_that_fit_neither_graph_are_refused():
    with pytest.raises(GraphdbgError, match=r"the model takes f32\[B,8\]"):
        graphdbg.open("silu", batchify="N", inputs={"x": np.ones((2, 7))})
