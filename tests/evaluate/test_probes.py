import numpy as np
import pytest
from evaluate_support import parsed
from support import run_in_onnxruntime, shared

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import Evaluator, make_probes
from graphdbg.evaluate.probes import Baseline, default_feeds
from graphdbg.formats.onnx_reader import load_onnx
from graphdbg.graph import build, constant, op, value


def ones(*shape):
    return constant(np.ones(shape, np.float32))


def accepted(graph, **options):
    """The probes by name, once plain onnxruntime has taken each."""
    probes = {probe.name: probe.feeds for probe in make_probes(graph, **options)}
    for feeds in probes.values():
        run_in_onnxruntime(graph, feeds)
    return probes


@pytest.mark.parametrize("path", shared("models/*.onnx"))
def test_real_models_take_every_probe_with_no_help(path):
    baseline = Baseline(load_onnx(path))
    assert len(baseline.usable) >= 3
    assert not any(baseline.failures) and not baseline.notes


def test_every_family_is_there_with_distinct_sizes_and_a_fixed_seed():
    graph = build(-value("x", "f32", ["B", "S", "T"]))
    probes = accepted(graph)
    assert list(probes) == ["normal", "normal 2", "size 1", "zeros", "tiny", "huge", "positive"]
    first, second = probes["normal"]["x"].shape, probes["normal 2"]["x"].shape
    assert len(set(first)) == len(set(second)) == 3 and not np.equal(first, second).any()
    assert probes["size 1"]["x"].shape == (1, 1, 1)
    np.testing.assert_array_equal(probes["normal"]["x"], default_feeds(graph)["x"])


def test_tokens_and_masks_are_known_without_their_names():
    ids, mask = value("a", "i64", ["B", "S"]), value("b", "i64", ["B", "S"])
    words = op.Gather(ones(7, 4), op.Reshape(ids, [0, -1]))
    probes = accepted(build(words * op.Unsqueeze(op.Cast(mask, to="f32"), axes=-1)))
    assert probes["normal 2"]["a"].max() == 6
    assert probes["normal 2"]["b"].all()
    assert probes["normal"]["b"][-1].tolist() == [1, 1, 1, 0, 0]
    assert probes["left padding"]["b"][-1].tolist() == [0, 0, 1, 1, 1]


@pytest.mark.parametrize("total", ["total", "past + seq", "past + 1"])
@pytest.mark.parametrize("names", [("input_ids", "attention_mask", "past_key"), "abc"])
def test_the_mask_of_a_kv_cache_covers_past_and_new_tokens(total, names):
    ids, mask = value(names[0], "i64", ["B", "seq"]), value(names[1], "f32", ["B", total])
    keys = op.Concat(value(names[2], "f32", ["B", "past"]), op.Gather(ones(9), ids), axis=1)
    probes = accepted(build(keys * mask))
    assert len({probes[name][names[0]].shape[1] for name in ("normal", "normal 2")}) == 2


def test_audio_gets_its_least_length():
    frames = op.Conv(value("audio", "f32", ["B", 1, "samples"]), ones(2, 1, 400), strides=[160])
    probes = accepted(build(op.Conv(frames, ones(2, 2, 3))))
    assert probes["normal"]["audio"].shape[2] >= 720


@pytest.mark.parametrize("shape", [None, [None, None], ["B", "features"]])
def test_an_open_size_is_taken_from_the_weights(shape):
    probes = accepted(build(value("x", "f32", shape) @ ones(37, 3)))
    assert probes["normal"]["x"].shape == (2, 37)


def test_channels_and_a_least_image_are_found_together():
    probes = accepted(build(op.Conv(value("x", "f32", ["N", "C", "H", "W"]), ones(2, 3, 11, 11))))
    assert probes["normal"]["x"].shape[:2] == (2, 3)


def test_an_unknown_rank_is_searched_for():
    probes = accepted(build(op.Transpose(value("x"), perm=[0, 3, 1, 2])))
    assert probes["normal"]["x"].ndim == 4


def test_sizes_that_differ_in_name_only_are_tied():
    probes = accepted(build(value("x", "f32", ["a", "b"]) + value("y", "f32", ["c", "d"])))
    assert probes["normal"]["x"].shape == probes["normal"]["y"].shape == (2, 5)


def test_an_image_gets_the_size_that_its_position_table_needs():
    image = value("x", "f32", ["B", 3, "H", "W"])
    patches = op.Reshape(op.Conv(image, ones(2, 3, 16, 16), strides=[16, 16]), [0, 2, -1])
    probes = accepted(build(op.Concat(patches, ones(2, 1, 196), axis=1)), dims={"B": 2})
    assert (probes["normal"]["x"].shape[2] // 16) * (probes["normal"]["x"].shape[3] // 16) == 196


def test_flags_counts_shapes_strings_and_sequences():
    graph = parsed("""
        g (float[B,6] x, bool flag, int64[1] k, int64[2] shape, string[B] words, seq(float[2]) list)
        => (float[B,K] top, float[M,N] flat, string[B] same, float[L] joined) {
            signed = Where (flag, x, x)
            top, where = TopK (signed, k)
            flat = Reshape (x, shape)
            same = Identity (words)
            joined = ConcatFromSequence <axis = 0> (list)
        }""")
    probes = accepted(graph)
    assert {bool(feeds["flag"]) for feeds in probes.values()} == {True, False}


def test_an_overridable_initializer_keeps_its_default():
    graph = parsed(
        "g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {2, 3}> { y = Mul (x, w) }"
    )
    feeds = accepted(graph)["normal"]
    assert list(feeds) == ["x"]
    np.testing.assert_allclose(Evaluator(graph, feeds).outputs()["y"], feeds["x"] * [2, 3])


def test_a_probe_that_the_model_cannot_run_is_dropped():
    baseline = Baseline(build(op.Gather(value("x", "f32", ["S"]), 1)))
    assert list(baseline.dropped) == ["size 1"]


def test_the_users_inputs_come_first_and_lend_their_sizes():
    graph = build(op.Reshape(value("x", "f32", ["S"]), [7, 11, 13]))
    probes = accepted(graph, feeds={"x": np.ones(1001, np.float32)})
    assert next(iter(probes)) == "given" and probes["huge"]["x"].shape == (1001,)


def test_dim_pins_a_symbol_and_a_misspelt_one_gets_the_nearest():
    graph = build(-value("x", "f32", ["batch", "seq"]))
    assert {feeds["x"].shape[1] for feeds in accepted(graph, dims={"seq": 9}).values()} == {9}
    with pytest.raises(GraphdbgError, match="did you mean 'batch'"):
        make_probes(graph, dims={"bacth": 2})


def test_a_probe_of_terabytes_is_refused():
    with pytest.raises(GraphdbgError, match=r"'x' of shape .* the limit is 1.0 GiB"):
        make_probes(build(-value("x", "f32", [10**6, 10**6])))


@pytest.mark.parametrize("shape", [None, [None] * 3])
def test_an_axis_without_a_name_is_pinned_by_its_place(shape):
    probes = accepted(
        build(-value("x", "f32", shape)), dims={"axis 0": 1, "axis 1": 6, "axis 2": 4}
    )
    assert {feeds["x"].shape for feeds in probes.values()} == {(1, 6, 4)}
