import numpy as np
import pytest
from nnef_support import assert_close, document, folder_with, random_arrays, run, run_in_tract
from support import (
    SHARED,
    assert_outputs_close,
    needs_shared,
    operator_counts,
    run_in_onnxruntime,
    shared,
    tensors_beside,
)

from graphdbg.diff import append_diff
from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import check
from graphdbg.formats.nnef import load_nnef
from graphdbg.rewrite import rewrite
from graphdbg.rules import DEFAULT
from graphdbg.trace import Trace

INPUTS = "x = external(shape = [2, 4, 6]); w = external<scalar>(shape = [4, 2, 3]);"
WINDOW = "size = [1, 1, 3], padding = [(0, 0), (0, 0), (1, 2)], stride = [1, 1, 2]"
HEADS = "q = reshape(x, shape = [1, 4, 2, 6]); k = reshape(w, shape = [1, 1, 4, 6]); "

PROGRAMS = [
    "y = x + [1.0, 2.0];",
    "y = mul([[1.0, 2.0, 3.0, 4.0]], x);",
    "y = select([true, false], x, 0.5);",
    "y = 2.0 * x - x / 4.0 + (x * x + 1.0) ^ 0.5;",
    "y = x; y = sqr(y); y = rsqrt(y + 1.0);",
    "y = round(floor(x * 4.0) / 2.0);",
    "y = sigmoid(x, axes = [1]);",
    "y = ne(floor(x), 0.0);",
    "y = clamp(x, -0.5, 0.5) + elu(x) + softplus(x) + leaky_relu(x, alpha = 0.2);",
    'y = tract_core_cast(x, to = "f16") * 2.5;',
    'y = tract_core_cast(x * 9.0, to = "i32") > 0.5;',
    "y = tract_core_bitnot(tract_core_bitand(x > 0.0, x < 1.0));",
    "y = reshape(x, shape = [0, -1]);",
    "y = reshape(x, shape = [2, 2], axis_start = 1, axis_count = 1);",
    "y = transpose(x, axes = [1, 0]);",
    "y = unsqueeze(x, axes = [0, 0]);",
    "y = stack([x, x * 2.0], axis = 1);",
    "y = slice(x, axes = [1, 2], begin = [1, 1], end = [0, 5], stride = [1, 2]);",
    "y = slice(x, axes = [2], begin = [1], end = [-1]);",
    "y = slice(x, axes = [2], begin = [0], end = [5], stride = [-2]);",
    "y = tract_core_downsample(x, axis = 2, stride = 3, modulo = 1);",
    "y = tile(x, repeats = [1, 2, 1]);",
    'y = pad(x, padding = [(0, 0), (1, 0), (2, 1)], border = "reflect");',
    "y = pad(x, padding = [(0, 0), (1, 0), (2, 1)], value = -inf);",
    "y = tract_core_trilu(x, 1, upper = false);",
    "y, i = tract_core_topk(x, 2, axis = 2, largest = true);",
    "(m, y) = moments(x, axes = [1]);",
    "y = sum_reduce(x, axes = [0, 2], normalize = true);",
    "y = tract_core_argmax_reduce_last(floor(x), axes = [2]);",
    "y = l2_normalization(x, axes = [1], epsilon = 0.1);",
    "y = softmax(x, axes = [1, 2]) + tract_core_log_softmax(x, axes = [0, 1]);",
    "y = matmul(x, x, transposeA = true);",
    "y = linear(x, x, [1.0, 2.0]);",
    'y = tract_core_einsum([x, w], expr = "abi,bak->ik", acc = "f32", output = "");',
    "y = conv(x, w, [[1.0, 2.0, 3.0, 4.0]], groups = 2, dilation = [2]);",
    "y = conv(x, w, 0.5, groups = 2, stride = [2], padding = [(2, 0)]);",
    "y = deconv(x, w, groups = 2, stride = [2], padding = [(1, 0)], output_shape = [13]);",
    f'y = max_pool(x, {WINDOW}, border = "constant");',
    f'y = avg_pool(x, {WINDOW}, border = "constant");',
    f'y = avg_pool(x, {WINDOW}, border = "ignore");',
    "y = box(x, size = [1, 1, 2]);",
    "y = batch_normalization(x, 0.5, [[1.0, 2.0, 3.0, 4.0]], 1.0, 2.0, epsilon = 0.1);",
    "y = tract_core_gelu_approx(x, fast_impl = true);",
    "y = tract_core_scaled_rms_norm(x, [1.0, 2.0, 3.0, 4.0], axis = 1);",
    "y = tract_transformers_scaled_masked_softmax(x, x > -1.0, scale = 0.5, "
    "post_softmax_mask = true);",
    HEADS + 'y = tract_transformers_sdpa(q, k, k, is_causal = true, datum_type = "f32", '
    'acc_datum_type = "f32");',
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_means_what_it_means_to_tract(program, tmp_path):
    folder = folder_with(tmp_path, document(INPUTS + program, ports="(x, w) -> (y)"))
    graph = load_nnef(folder)
    arrays = random_arrays(graph)
    assert_close(run(graph, arrays), run_in_tract(folder, arrays))


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        ("tract_core_silu(x)", "Silu"),
        ("tract_transformers_silu(x)", "Silu"),
        ("tract_core_gelu_approx(x, fast_impl = false)", "GeluTanh"),
        ("tract_core_rms_norm(x, axis = 2, eps = 1e-5)", "RmsNorm"),
        ("tract_transformers_rms_norm(x, axis = 1)", "RmsNorm"),
        ("tract_transformers_apply_rope(x, x, x)", "ApplyRope"),
        ("tract_transformers_scaled_masked_softmax(x, x, scale = 0.5)", "ScaledMaskedSoftmax"),
    ],
)
def test_fused_operators_keep_their_identity(call, kind, tmp_path):
    folder = folder_with(tmp_path, document(f"x = external(shape = [2, 4, 6]); y = {call};"))
    graph = load_nnef(folder)
    assert operator_counts(graph) == {kind: 1}
    arrays = random_arrays(graph)
    assert_close(run(graph, arrays), run_in_tract(folder, arrays))


def test_fragments_are_expanded_and_then_fuse(tmp_path):
    fragments = """
        fragment gate(x: tensor<scalar>) -> (y: tensor<scalar>) { y = x * sigmoid(x); }  # SiLU
        fragment both<? = scalar>(x: tensor<?>, axes: integer[] = [1], gain: scalar = 2.0)
        -> (a: tensor<?>, b: tensor<?>) { a = gate(x); b = max_reduce(x, axes = axes) * gain; }
    """
    body = "x = external(shape = [2, 3]); a, b = both(x, gain = 3.0); y = a - b;"
    folder = folder_with(tmp_path, document(body, fragments=fragments))
    graph = load_nnef(folder)
    arrays = random_arrays(graph)
    assert_close(run(graph, arrays), run_in_tract(folder, arrays))
    assert rewrite(graph, [DEFAULT]).rule_counts()["silu"] == 1


@pytest.mark.parametrize("sizes", [{"B": 2, "S": 3}, {"B": 1, "S": 5}])
def test_symbols_stay_open(sizes, tmp_path):
    body = """
        x = external(shape = [B, S, 4]);
        flat = reshape(x, shape = [(B * S)], axis_start = 0, axis_count = 2);
        count = slice(tract_core_shape_of(flat), axes = [0], begin = [0], end = [1]);
        places = tract_core_cast(tract_core_range(0, squeeze(count, axes = [0]), 1), to = "f32");
        back = reshape(flat + places, shape = [B, S, 2, 2]);
        y = tract_core_broadcast(unsqueeze(back, axes = [0]), shape = [3, B, S, 2, 2]);
    """
    symbols = "extension tract_symbol B;\nextension tract_symbol S;\nextension tract_assert S >= 1;"
    folder = folder_with(tmp_path, document(body, fragments=symbols))
    graph = load_nnef(folder)
    assert str(graph.outputs[0].fact) == "f32[3,B,S,2,2]"
    arrays = random_arrays(graph, sizes)
    assert_close(run(graph, arrays), run_in_tract(folder, arrays))


def test_a_scalar_weight_takes_the_dtype_of_what_it_meets(tmp_path):
    half = 'unsqueeze(tract_core_cast(0.5, to = "f64"), axes = [0])'
    folder = folder_with(tmp_path, document(f"x = external(shape = [2]); y = add(x, {half});"))
    arrays = [np.ones(2, np.float32)]
    assert_close(run(load_nnef(folder), arrays), run_in_tract(folder, arrays))


def test_nodes_and_values_are_called_after_their_assignments(tmp_path):
    body = 'x = external(shape = [2]); i"a/b" = rsqrt(x); y = exp(i"a/b"); y = neg(y);'
    graph = load_nnef(folder_with(tmp_path, document(body, ports="(x) -> (y, y, x)")))
    assert [node.name for node in graph.sorted_nodes()] == ["a/b.Sqrt", "a/b", "y", "y_2"]
    assert graph.value_named("y").producer.op.type == "Neg"
    outputs = run_in_onnxruntime(graph, {"x": np.ones(2, np.float32)})
    np.testing.assert_allclose(list(outputs.values()), [[-np.e] * 2, [-np.e] * 2, [1, 1]], 1e-6)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = tract_core_scan(x);", "line 7: the operator 'tract_core_scan' is not supported"),
        ("y = add(x, z);", "nothing produces 'z'"),
        ("z = x;", "nothing produces the output 'y'"),
        ("y = add(x x);", "line 7: a syntax error at 'x\\);'"),
        ("y = add(x);", "add: missing a required argument"),
        ("y = add(x, [1.0, 2.0, 3.0]);", "add: its arguments do not fit"),
        ("y = reshape(x, shape = [5]);", "does not fill"),
        ("y = squeeze(x, axes = x);", "squeeze: axes is not a list"),
        ('y = tract_core_cast(x, to = "QU8(Z:1 S:2)");', "dtype .* is not supported"),
        ('y = variable(label = "w", shape = [1]);', "'w.dat' is missing"),
        ("y, z = relu(x);", "does not give 2 results"),
    ],
)
def test_a_bad_program_is_refused_with_the_cause(body, message, tmp_path):
    folder = folder_with(tmp_path, document(f"x = external(shape = [2, 3]);\n{body}"))
    with pytest.raises(GraphdbgError, match=message):
        load_nnef(folder)


@pytest.mark.parametrize("path", shared("models/*.nnef.tgz"))
def test_real_files_give_their_expected_outputs(path):
    outputs = run_in_onnxruntime(load_nnef(path), tensors_beside(path, "inputs"))
    assert_outputs_close(outputs, tensors_beside(path, "expected"))


@needs_shared
def test_our_rules_fuse_a_block_from_torch_to_nnef():
    trace = rewrite(load_nnef(SHARED / "models/llama_block_t2n.nnef.tgz"), [DEFAULT])
    wanted = {"apply_rope": 2, "silu": 1, "rms_norm": 2, "attention": 1}
    assert wanted.items() <= trace.rule_counts().items()
    assert check(trace).exit_code == 0


@pytest.mark.parametrize("plain", shared("models/*_tract.nnef.tgz"))
def test_the_diff_of_plain_and_fused_shows_four_good_rope_fusions(plain):
    trace = Trace(load_nnef(plain))
    append_diff(trace, load_nnef(plain.with_name(plain.name.replace("_tract", "_tract_fused"))))
    added = [[node.op.type for node in step.change.added] for step in trace.steps]
    assert added == [["ApplyRope"]] * 4
    assert check(trace).exit_code == 0
