"""A folder of snapshots that share their weights, so that each costs only the size of its graph."""

from __future__ import annotations

import hashlib
from pathlib import Path

import onnx

from graphdbg.formats.external_data import ExternalData, is_external
from graphdbg.formats.onnx_file import read_model
from graphdbg.graph import subgraphs

SMALLEST_SHARED_BYTES = 1 << 18

_WEIGHTS = "weights.bin"
_PAGE = 4096


class Shelf:
    """Writes models to `folder`. Models with the same graph and weights get the same path."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._offsets: dict[bytes, int] = {}

    def copy(self, path: Path) -> Path:
        """Shelve a file. A tool that is given the copy never sees the user's own."""
        model, data = read_model(path), ExternalData(path)
        in_functions = (node for function in model.functions for node in function.node)
        for tensor in subgraphs.all_tensors([*model.graph.node, *in_functions]):
            data.embed(tensor)
        for tensor in model.graph.initializer:
            shelved = path.parent == self.folder and _is_shared(tensor)
            if is_external(tensor) and not shelved:
                whole = data.tensor(tensor).to_proto(tensor.name)
                self._share(whole)
                tensor.CopyFrom(whole)
        return self.put(model)

    def take(self, path: Path) -> Path:
        """Shelve what a tool wrote in the folder, and remove it, and any data named after it."""
        shelved = self.copy(path)
        for written in self.folder.glob(f"{path.name}*"):
            written.unlink()
        return shelved

    def put(self, model: onnx.ModelProto) -> Path:
        """Shelve a message, which loses its large tensors."""
        for tensor in model.graph.initializer:
            self._share(tensor)
        path = self.folder / f"{_digest(model.graph)}.onnx"
        if not path.exists():
            path.write_bytes(model.SerializeToString())
        return path

    def _share(self, tensor: onnx.TensorProto) -> None:
        data = tensor.raw_data
        if len(data) < SMALLEST_SHARED_BYTES:
            return
        key = hashlib.sha256(data).digest()
        if key not in self._offsets:
            with (self.folder / _WEIGHTS).open("ab") as weights:
                weights.write(bytes(-weights.tell() % _PAGE))
                self._offsets[key] = weights.tell()
                weights.write(data)
        onnx.external_data_helper.set_external_data(tensor, _WEIGHTS, self._offsets[key], len(data))
        tensor.ClearField("raw_data")


def _is_shared(tensor: onnx.TensorProto) -> bool:
    return any((entry.key, entry.value) == ("location", _WEIGHTS) for entry in tensor.external_data)


def _digest(graph: onnx.GraphProto) -> str:
    """Blind to the order of nodes and constants, and to inner shapes, which tools vary freely."""
    digest = hashlib.sha256()
    for part in (*graph.input, *graph.output):
        digest.update(part.SerializeToString())
    unordered = (*graph.node, *graph.initializer, *graph.sparse_initializer)
    digest.update(b"".join(sorted(part.SerializeToString() for part in unordered)))
    return digest.hexdigest()[:32]
