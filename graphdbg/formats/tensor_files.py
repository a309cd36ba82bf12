"""Files of tensors: the user's inputs in, and results out. Nothing here unpickles."""

from __future__ import annotations

import json
import lzma
import math
import re
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from graphdbg.errors import GraphdbgError
from graphdbg.formats.external_data import is_external
from graphdbg.formats.files import atomic_write, refuse_stream
from graphdbg.formats.input_fitting import fit_inputs, required_inputs
from graphdbg.graph import Array, DType, Graph, Value

__all__ = ["fit_inputs", "input_files", "read_inputs", "save_npy", "save_npz"]

LARGEST_UNPACKED_BYTES = 4 << 30

_DAMAGE = (
    ValueError, TypeError, KeyError, EOFError, OverflowError, RecursionError, MemoryError,
    NotImplementedError, DecodeError, zipfile.BadZipFile, zlib.error, tokenize.TokenError,
    SyntaxError, lzma.LZMAError,
)  # fmt: skip

_SAFETENSORS_DTYPES = {"F8_E4M3": DType.F8E4M3FN, "F8_E5M2": DType.F8E5M2}


def read_inputs(specs: Sequence[str | Path], graph: Graph) -> dict[str, Any]:
    """The inputs of `graph`, from files, folders of `input_N.pb`, and `NAME=FILE` entries."""
    tensors: dict[str, Any] = {}
    for spec in specs:
        name, path = _split(spec)
        refuse_stream(path)
        try:
            found = _read(name, path, graph)
        except OSError as error:
            raise GraphdbgError(f"cannot read {path}: {error.strerror or error}") from None
        except _DAMAGE as error:
            raise GraphdbgError(f"cannot read {path}: {error}") from None
        if twice := tensors.keys() & found.keys():
            raise GraphdbgError(f"the input {min(twice)!r} is given twice")
        tensors |= found
    return fit_inputs(tensors, graph)


def input_files(specs: Iterable[str | Path]) -> list[Path]:
    """The files that `read_inputs` reads, which no output may overwrite."""
    paths = [_split(spec)[1] for spec in specs]
    return [file for path in paths for file in (_test_data(path) if path.is_dir() else [path])]


def save_npy(path: Path, array: Array, protected: Iterable[Path] = ()) -> None:
    with atomic_write(path, protected) as file:
        np.save(file, _portable(array), allow_pickle=False)


def save_npz(path: Path, tensors: Mapping[str, Any], protected: Iterable[Path] = ()) -> None:
    """Write `tensors` for `numpy.load`. The items of a sequence `s` are `s.0`, `s.1` and so on."""
    # `numpy.savez` takes the names as keywords, so it cannot save one called "file".
    with atomic_write(path, protected) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in _flattened(tensors).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, _portable(array), allow_pickle=False)


def _flattened(tensors: Mapping[Any, Any], prefix: str = "") -> dict[str, Array]:
    flat: dict[str, Array] = {}
    for name, data in tensors.items():
        if isinstance(data, list | dict):
            items = data if isinstance(data, dict) else dict(enumerate(data))
            flat |= _flattened(items, f"{prefix}{name}.")
        elif data is not None:
            flat[f"{prefix}{name}"] = np.asarray(data)
    return flat


def _portable(array: Array) -> Array:
    """The same values in a dtype that the .npy format has: it has no bfloat16, float8 or int4."""
    if array.dtype.kind == "O":
        return array.astype(str)
    if array.dtype.type.__module__ == "ml_dtypes":
        return array.astype(np.float32 if "float" in array.dtype.name else np.int8)
    return array


def _split(spec: str | Path) -> tuple[str | None, Path]:
    name, separator, file = str(spec).partition("=")
    return (name, Path(file)) if separator and not Path(spec).exists() else (None, Path(spec))


def _read(name: str | None, path: Path, graph: Graph) -> dict[str, Any]:
    if path.is_dir():
        return _read_test_data(path, graph)
    with path.open("rb") as file:
        suffix = path.suffix.lower()
        if not file.peek(1):
            raise ValueError("it is empty")
        if suffix == ".pb":
            found = _read_message(
                file.read(), next((v for v in graph.inputs if v.name == name), None)
            )
        elif suffix in _READERS:
            found = _READERS[suffix](file)
        else:
            raise ValueError(
                f"inputs come in {', '.join(_READERS)} or .pb files, or in a test_data_set folder"
            )
    if name is not None:
        if name not in found and len(found) != 1:
            raise ValueError(f"it has {len(found)} tensors, and none is called {name!r}")
        return {name: found.get(name, next(iter(found.values())))}
    if "" in found:
        needed = [value.name for value in required_inputs(graph)]
        if len(needed) != 1:
            raise ValueError(f"write NAME={path}, to say which it is of: {', '.join(needed)}")
        return {needed[0]: found[""]}
    return found


def _read_array(file: Any) -> Array:
    """One .npy. Its header is read first, since NumPy would allocate whatever that claims."""
    version = np.lib.format.read_magic(file)
    header = (
        np.lib.format.read_array_header_1_0
        if version == (1, 0)
        else np.lib.format.read_array_header_2_0
    )
    shape, _, dtype = header(file)
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which are never loaded: save a plain array")
    _refuse_large(math.prod(shape) * dtype.itemsize)
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def _refuse_large(size: int) -> None:
    if size > LARGEST_UNPACKED_BYTES:
        raise ValueError(f"it unpacks to {size:,} bytes; the limit is {LARGEST_UNPACKED_BYTES:,}")


def _read_npz(file: BinaryIO) -> dict[str, Any]:
    with zipfile.ZipFile(file) as archive:
        _refuse_large(sum(member.file_size for member in archive.infolist()))
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise ValueError("it is encrypted")
        return {
            name.removesuffix(".npy"): _read_array(archive.open(name))
            for name in archive.namelist()
        }


def _read_json(file: BinaryIO) -> dict[str, Any]:
    content = json.load(file)
    return content if isinstance(content, dict) else {"": content}


def _read_safetensors(file: BinaryIO) -> dict[str, Any]:
    import safetensors

    try:
        entries = safetensors.deserialize(file.read())
    except safetensors.SafetensorError as error:
        raise ValueError(error) from None
    return {
        name: np.frombuffer(
            entry["data"], DType.of(_SAFETENSORS_DTYPES.get(entry["dtype"], entry["dtype"])).numpy
        ).reshape(entry["shape"])
        for name, entry in entries
    }


_READERS: dict[str, Callable[[BinaryIO], dict[str, Any]]] = {
    ".npz": _read_npz,
    ".npy": lambda file: {"": _read_array(file)},
    ".safetensors": _read_safetensors,
    ".json": _read_json,
}


def _read_message(data: bytes, target: Value | None) -> dict[str, Any]:
    """A .pb file does not say which message it holds; the type of the input does."""
    kind = target.fact.to_proto().WhichOneof("value") if target else None
    if kind == "sequence_type":
        return {"": numpy_helper.to_list(onnx.SequenceProto.FromString(data))}
    if kind == "optional_type":
        return {"": numpy_helper.to_optional(onnx.OptionalProto.FromString(data))}
    tensor = onnx.TensorProto.FromString(data)
    if is_external(tensor):
        raise ValueError("it keeps its data in another file")
    return {tensor.name: numpy_helper.to_array(tensor)}


def _test_data(folder: Path) -> list[Path]:
    files = [path for path in folder.iterdir() if re.fullmatch(r"input_\d+\.pb", path.name)]
    return sorted(files, key=lambda path: int(path.stem.removeprefix("input_")))


def _read_test_data(folder: Path, graph: Graph) -> dict[str, Any]:
    """Each file is for the input that its tensor is named after, or else for the next in order."""
    files, needed = _test_data(folder), required_inputs(graph)
    targets = needed if len(files) <= len(needed) else graph.inputs
    if not files:
        raise ValueError("the folder has no input_0.pb")
    if len(files) > len(targets):
        raise ValueError(f"it has {len(files)} inputs, and the model takes {len(targets)}")
    names = {value.name for value in graph.inputs}
    return {
        name if name in names else target.name: data
        for file, target in zip(files, targets, strict=False)
        for name, data in _read_message(file.read_bytes(), target).items()
    }
