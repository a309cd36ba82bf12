import contextlib
import io
import json

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from evaluate_support import parsed
from hypothesis import given, strategies
from onnx import numpy_helper

from graphdbg.errors import GraphdbgError
from graphdbg.formats.tensor_files import fit_inputs, input_files, read_inputs, save_npz
from graphdbg.graph import build, op, value

GRAPH = build(op.Gather(value("data", "f32", ["B", 2]), value("ids", "i64", ["S"])))
TENSORS = {"data": np.float32([[1.5, 2], [3, 4]]), "ids": np.array([1, 0, 1])}


def as_npz(folder):
    np.savez_compressed(folder / "in.npz", **TENSORS)
    return [(folder / "in.npz").rename(folder / "ünï put=1.NPZ")]


def as_npy(folder):
    for name, array in TENSORS.items():
        np.save(folder / f"{name}.npy", array)
    return [f"{name}={folder / name}.npy" for name in TENSORS]


def as_safetensors(folder):
    safetensors.numpy.save_file(TENSORS, folder / "in.safetensors")
    return [folder / "in.safetensors"]


def as_json(folder):
    (folder / "in.json").write_text(json.dumps({k: v.tolist() for k, v in TENSORS.items()}))
    return [folder / "in.json"]


def as_test_data(folder):
    for index, array in enumerate(TENSORS.values()):
        (folder / f"input_{index}.pb").write_bytes(
            numpy_helper.from_array(array).SerializeToString()
        )
    return [folder]


FORMS = [as_npz, as_npy, as_safetensors, as_json, as_test_data]


@pytest.mark.parametrize("write", FORMS)
def test_every_form_gives_the_same_inputs(write, tmp_path):
    specs = write(tmp_path)
    np.testing.assert_equal(feeds := read_inputs(specs, GRAPH), TENSORS)
    assert [array.dtype for array in feeds.values()] == [np.float32, np.int64]
    assert sorted(input_files(specs)) == sorted(tmp_path.iterdir())


@pytest.mark.parametrize("write", FORMS)
def test_a_damaged_file_is_read_or_refused(write, tmp_path):
    specs = write(tmp_path)
    path = input_files(specs)[0]
    whole = path.read_bytes()

    @given(
        strategies.integers(0, len(whole) - 1), strategies.binary(max_size=2), strategies.booleans()
    )
    def attempt(place, noise, truncated):
        path.write_bytes(
            whole[:place] + noise + (b"" if truncated else whole[place + len(noise) :])
        )
        with contextlib.suppress(GraphdbgError):
            assert read_inputs(specs, GRAPH).keys() == TENSORS.keys()

    attempt()


def test_wider_and_narrower_dtypes_are_converted():
    feeds = fit_inputs({"data": np.float64([[0.1, np.inf]]), "ids": np.int32([0])}, GRAPH)
    assert [array.dtype for array in feeds.values()] == [np.float32, np.int64]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ids": [0.5]}, "int64 cannot hold"),
        ({"ids": np.uint64([2**63])}, "int64 cannot hold"),
        ({"ids": ["one"]}, "int64 cannot hold"),
        ({"ids": [None]}, "int64 cannot hold"),
        ({"data": [[1e300, 0]]}, "float32 cannot hold"),
        ({"data": np.zeros((2, 3))}, r"shape \[2, 3\]; the model takes f32\[B,2\]"),
        ({"data": [[1], [2, 3]]}, "ragged"),
        ({"date": [1]}, r"did you mean 'data'.*ids i64\[S\]"),
    ],
)
def test_a_tensor_that_does_not_fit_gets_the_expected_one(change, message):
    with pytest.raises(GraphdbgError, match=message):
        fit_inputs(TENSORS | change, GRAPH)


def test_a_missing_input_is_named():
    with pytest.raises(GraphdbgError, match="'ids' is missing"):
        fit_inputs({"data": TENSORS["data"]}, GRAPH)


def test_strings_and_sequences():
    graph = parsed("g (string[N] s, seq(float[N]) q) => (string[N] t) { t = Identity (s) }")
    feeds = fit_inputs({"s": np.array(["é"]), "q": [[1], [2, 3]]}, graph)
    assert feeds["s"].dtype == object and [item.dtype for item in feeds["q"]] == [np.float32] * 2


def test_pickles_bombs_and_nameless_arrays_are_refused(tmp_path):
    np.savez(tmp_path / "pickle.npz", ids=np.array([{}], object))
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (10**12,)}
    )
    (tmp_path / "bomb.npy").write_bytes(header.getvalue())
    np.save(tmp_path / "which.npy", TENSORS["ids"])
    causes = {
        "pickle.npz": "pickled",
        "bomb.npy": "limit",
        "which.npy": "NAME=",
        "no.npz": "No such",
    }
    for name, cause in causes.items():
        with pytest.raises(GraphdbgError, match=cause):
            read_inputs([tmp_path / name], GRAPH)


def test_any_name_and_dtype_is_saved_without_pickle(tmp_path):
    half = np.array([1.5], ml_dtypes.bfloat16)
    tensors = {"file": half, "allow_pickle": np.array(["é"], object), "/a/b:0": [half, half]}
    save_npz(tmp_path / "out.npz", tensors)
    with np.load(tmp_path / "out.npz") as saved:
        contents = {name: saved[name].tolist() for name in saved}
    assert contents == {"file": [1.5], "allow_pickle": ["é"], "/a/b:0.0": [1.5], "/a/b:0.1": [1.5]}
