"""Weights that an ONNX file keeps in other files. They are mapped, never copied."""

from __future__ import annotations

import mmap
import weakref
from pathlib import Path

import numpy as np
import onnx

from graphdbg.errors import GraphdbgError
from graphdbg.formats.files import real_path
from graphdbg.graph import Array, DType, Tensor

# Tensors this small may be shapes or epsilons, which facts and rules need to see.
_READ_AT_ONCE_BYTES = 1024
_LEAST_RELEASED_BYTES = 1 << 16


def is_external(proto: onnx.TensorProto) -> bool:
    return bool(proto.data_location == onnx.TensorProto.EXTERNAL)


class ExternalData:
    """The data files of the model at `model_path`; None stands for a model that has no file."""

    def __init__(self, model_path: Path | None) -> None:
        self.files: dict[str, Path] = {}
        self.missing: str | None = None
        self._model_path = model_path
        self._maps: dict[Path, mmap.mmap] = {}

    def tensor(self, proto: onnx.TensorProto) -> Tensor:
        if not is_external(proto):
            return Tensor.from_proto(proto)
        entries = {entry.key: entry.value for entry in proto.external_data}
        path = self._locate(entries.get("location", ""))
        dtype, shape = DType(proto.data_type), tuple(proto.dims)
        offset_text, length_text = entries.get("offset", "0"), entries.get("length", "0")
        if not (offset_text.isdecimal() and length_text.isdecimal()) or min(shape, default=0) < 0:
            raise GraphdbgError(f"the external data of {proto.name!r} has a bad offset or length")
        offset, length = int(offset_text), int(length_text)

        def read() -> Array:
            if problem:
                raise GraphdbgError(problem)
            data = self._bytes(path, offset, length or tensor.nbytes)
            if len(data) == tensor.nbytes:
                return data.view(dtype.numpy).reshape(shape)
            # Types of less than a byte are packed, and ONNX knows how.
            packed = onnx.TensorProto(name=proto.name, data_type=dtype, dims=shape)
            packed.raw_data = data.tobytes()
            return Tensor.from_proto(packed).array

        identity = (real_path(path), offset, dtype, shape)
        tensor = Tensor(dtype, shape, read, identity=identity, proto=proto)
        problem = _problem(path, offset + (length or tensor.nbytes))
        self.missing = self.missing or problem
        if not problem and tensor.nbytes <= _READ_AT_ONCE_BYTES:
            tensor.identity = None
        return tensor

    def embed(self, proto: onnx.TensorProto) -> None:
        """Bring the data of `proto` into it, if it is external and can be read."""
        if is_external(proto):
            tensor = self.tensor(proto)
            if not self.missing:
                proto.CopyFrom(tensor.to_proto(proto.name))

    def _locate(self, location: str) -> Path:
        if location not in self.files:
            if self._model_path is None:
                raise GraphdbgError(f"the model keeps weights in {location!r}: open it by its path")
            path = self._model_path.parent / location
            # A download cache links the model and its data into one other folder.
            homes = (self._model_path.parent.resolve(), self._model_path.resolve().parent)
            if "\0" in location or not any(map(real_path(path).is_relative_to, homes)):
                raise GraphdbgError(f"the external data {location!r} is outside the model's folder")
            self.files[location] = path
        return self.files[location]

    def _bytes(self, path: Path, offset: int, length: int) -> Array:
        if length == 0:
            return np.empty(0, np.uint8)
        if path not in self._maps:
            with path.open("rb") as file:
                self._maps[path] = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        mapped = self._maps[path]
        data = np.frombuffer(mapped, np.uint8, length, offset)
        if length >= _LEAST_RELEASED_BYTES and hasattr(mapped, "madvise"):
            # Pages that were read stay in the process, which would grow to the size of the file.
            start = offset - offset % mmap.PAGESIZE
            weakref.finalize(
                data, mapped.madvise, mmap.MADV_DONTNEED, start, offset + length - start
            )
        return data


def _problem(path: Path, needed: int) -> str | None:
    if not path.is_file():
        return f"the model's external data file {path} is missing"
    if (size := path.stat().st_size) < needed:
        return f"the external data file {path} is truncated: it has {size:,} of {needed:,} bytes"
    return None
