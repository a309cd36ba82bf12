import ml_dtypes
import numpy as np
import onnx
import pytest
from evaluate_support import ENDLESS_LOOP, parsed
from support import assert_outputs_close, run_in_onnxruntime, shared, tensors_beside

from graphdbg import ops
from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import Evaluator, Failure, NodeError, limits
from graphdbg.evaluate.evaluator import Evaluation
from graphdbg.evaluate.failures import OverLimit, Unsupported
from graphdbg.evaluate.kernels import BACKENDS, run_node
from graphdbg.formats.onnx_reader import load_onnx
from graphdbg.graph import build, op, replace, sigmoid, value
from graphdbg.graph.operators import make_op

X = np.random.default_rng(0).standard_normal((3, 8)).astype(np.float32)

both_backends = pytest.mark.parametrize("backend", BACKENDS)


def run(op_type, *inputs, backend="onnxruntime", domain="", opset=20, **attrs):
    return run_node(make_op(op_type, domain, opset, attrs), inputs, 1, backend)[0]


@both_backends
@pytest.mark.parametrize("path", shared("models/*.onnx"))
def test_real_models_give_pytorchs_outputs(path, backend):
    evaluator = Evaluator(load_onnx(path), tensors_beside(path, "inputs"), backend)
    assert_outputs_close(evaluator.outputs(), tensors_beside(path, "expected"))


@both_backends
def test_a_fused_operator_gives_what_its_body_gives_in_float16(backend):
    x = value("x", "f16", [3, 8])
    graph = build({"fused": ops.Silu(x), "plain": x * sigmoid(x)})
    outputs = Evaluator(graph, {"x": X.astype(np.float16)}, backend).outputs()
    assert outputs["fused"].dtype == np.float16
    np.testing.assert_array_equal(outputs["fused"], outputs["plain"])


@both_backends
def test_onnxruntimes_own_operators_run(backend):
    quick = run("QuickGelu", X, domain="com.microsoft", opset=1, alpha=1.0, backend=backend)
    np.testing.assert_allclose(quick, X / (1 + np.exp(-X)), rtol=1e-5)
    scale = np.ones(8, np.float32)
    normed = run("SimplifiedLayerNormalization", X, scale, epsilon=0.0, backend=backend)
    np.testing.assert_allclose(normed, X / np.sqrt((X * X).mean(-1, keepdims=True)), rtol=1e-5)


@pytest.mark.parametrize("opset", [1, 6, onnx.defs.onnx_opset_version(), 99])
def test_old_and_new_opsets_run(opset):
    np.testing.assert_array_equal(run("Relu", X, opset=opset), np.maximum(X, 0))


def test_numpy_stands_in_for_bfloat16():
    x = X.astype(ml_dtypes.bfloat16)
    total = run("Add", x, x)
    assert total.dtype == x.dtype
    np.testing.assert_array_equal(total, x + x)


def test_resize_runs_at_each_size():
    for side in (2, 3):
        image = np.ones((1, 1, side, side), np.float32)
        assert run("Resize", image, None, None, np.array([1, 1, 6, 6])).shape == (1, 1, 6, 6)


@both_backends
def test_operands_that_onnx_forbids_are_a_fault_on_either_backend(backend):
    with pytest.raises(NodeError) as raised:
        run("Concat", X, X.astype(np.float16), axis=0, backend=backend)
    assert raised.type is NodeError


def test_an_unknown_operator_is_no_fault():
    with pytest.raises(Unsupported):
        run("Mystery", X, domain="acme", opset=1)


@pytest.mark.parametrize("operands", [(1, 0), (np.iinfo(np.int64).min, -1)])
def test_a_division_that_traps_is_an_error(operands):
    with pytest.raises(NodeError, match="integer"):
        run("Div", *map(np.array, operands))


@pytest.mark.parametrize(
    ("op_type", "inputs"),
    [
        ("ConstantOfShape", [np.array([10**6, 10**6])]),
        ("Expand", [X, np.array([10**11, 3, 8])]),
        ("Tile", [X, np.array([10**6, 10**6])]),
        ("Range", [np.array(0), np.array(10**12), np.array(1)]),
        ("Pad", [X, np.array([0, 0, 10**6, 10**6])]),
        ("Add", [np.zeros((10**6, 1), np.float32), np.zeros(10**6, np.float32)]),
        ("MatMul", [np.zeros((10**6, 0), np.float32), np.zeros((0, 10**6), np.float32)]),
    ],
)
def test_a_result_of_terabytes_is_refused(op_type, inputs):
    with pytest.raises(OverLimit, match="limit for one tensor"):
        run(op_type, *inputs)


@both_backends
def test_an_endless_loop_meets_the_limit(backend, monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_BODY_SECONDS", 0.05)
    with pytest.raises(OverLimit, match=r"Loop 'y'.*did not end"):
        Evaluator(parsed(ENDLESS_LOOP), {"x": X[0, :2]}, backend).outputs()


@both_backends
def test_a_body_cannot_take_terabytes(backend):
    graph = parsed(
        """
        g (bool c) => (float[] y) <int64[2] s = {1000000, 1000000}> {
            y = If (c) <then_branch = a () => (float[] p) { p = ConstantOfShape (s) },
                        else_branch = b () => (float[] q) { q = ConstantOfShape (s) }>
        }""".replace("float[]", "float[M,N]")
    )
    with pytest.raises(OverLimit, match="memory"):
        Evaluator(graph, {"c": np.array(True)}, backend).outputs()


@both_backends
def test_bodies_read_outer_values_and_sequences_keep_their_dtype(backend):
    graph = parsed("""
        g (int64[2] x, bool c) => (int64[N] y) {
            twice = Add (x, x)
            picked = If (c) <then_branch = a () => (int64[2] p) { p = Neg (twice) },
                             else_branch = b () => (int64[2] q) { q = Abs (x) }>
            none = SequenceEmpty <dtype = 7> ()
            one = SequenceInsert (none, picked)
            y = ConcatFromSequence <axis = 0> (one)
        }""")
    feeds = {"x": np.array([1, -2]), "c": np.array(True)}
    assert_outputs_close(
        Evaluator(graph, feeds, backend).outputs(), run_in_onnxruntime(graph, feeds)
    )


def test_a_failure_names_the_node_and_spares_the_rest():
    x = value("x", "f32", ["B", 8])
    graph = build({"bad": -op.Reshape(x, [5, 5]), "good": -x})
    failure, good = Evaluator(graph, {"x": X}).attempt(graph.outputs)
    assert isinstance(failure, Failure)
    assert str(failure).startswith("Reshape 'Reshape' cannot run on f32[3,8], i64[2]: ")
    assert "cannot be reshaped" in failure.message and ".h:" not in failure.message
    np.testing.assert_array_equal(good, -X)


def test_dropped_tensors_are_computed_again_and_random_ones_are_kept():
    noise = op.RandomNormalLike(value("x", "f32", [3, 8]))
    graph = build({"a": noise + 1, "b": noise + 2})
    evaluator = Evaluator(graph, {"x": X}, budget=0)
    a, b, again = (evaluator.get(graph.value_named(name)) for name in "aba")
    np.testing.assert_array_equal(a, again)
    np.testing.assert_allclose(b - a, 1, atol=1e-6)


def test_an_evaluation_follows_a_patch_and_its_undoing():
    x = value("x", "f32", [3, 8])
    graph = build({"inner": (inner := -x), "y": op.Relu(inner) + 1})
    evaluation, y = Evaluation(graph.inputs_of, [{"x": X}]), graph.value_named("y")
    (before,) = evaluation.row(y)
    change = graph.apply(replace(graph, {graph.value_named("inner"): x}))
    evaluation.follow(graph, [change])
    np.testing.assert_array_equal(evaluation.row(y)[0], np.maximum(X, 0) + 1)
    graph.undo(change)
    evaluation.follow(graph, [change])
    np.testing.assert_array_equal(evaluation.row(y)[0], before)


def test_a_missing_input_is_named():
    with pytest.raises(GraphdbgError, match="'x'"):
        Evaluator(build(-value("x")), {}).outputs()


def test_functions_that_unfold_without_end_are_refused():
    header = '<domain: "d", opset_import: ["": 20, "d": 1]>'
    levels = [
        f"{header} f{n} (a) => (c) {{ b = d.f{n + 1} (a) c = d.f{n + 1} (b) }}" for n in range(40)
    ]
    last = f"{header} f40 (a) => (c) {{ c = Neg (a) }}"
    graph = parsed(
        " ".join(["g (float[2] x) => (float[2] y) { y = d.f0 (x) }", *levels, last]), d=1
    )
    with pytest.raises(OverLimit, match="unfold"):
        Evaluator(graph, {"x": X[0, :2]}).outputs()


def test_a_sequence_of_maps_comes_out():
    graph = parsed(
        """g (float[3,2] x) => (seq(map(int64, float)) y) {
            y = ai.onnx.ml.ZipMap <classlabels_int64s = [4, 7]> (x)
        }""",
        ai_onnx_ml=1,
    )
    feeds = {"x": X[:, :2].copy()}
    assert Evaluator(graph, feeds).outputs() == run_in_onnxruntime(graph, feeds)


@both_backends
@pytest.mark.parametrize("batch", [1, 9])
def test_a_signal_of_rank_2_is_transformed_as_pytorch_exports_it(batch, backend):
    signal = np.resize(X, (batch, 24))
    frames = np.lib.stride_tricks.sliding_window_view(signal, 8, axis=1)[:, ::4]
    found = run("STFT", signal, np.array(4), np.ones(8, "f4"), np.array(8), backend=backend)
    np.testing.assert_allclose(found[..., 0] + 1j * found[..., 1], np.fft.rfft(frames), atol=1e-4)
