"""A model in any form that a user may hand over."""

from __future__ import annotations

from pathlib import Path
from typing import TypeAlias

import onnx

from graphdbg.errors import GraphdbgError
from graphdbg.formats.nnef import is_nnef, load_nnef
from graphdbg.formats.onnx_reader import from_model, load_onnx
from graphdbg.graph import Graph

Model: TypeAlias = str | Path | onnx.ModelProto | Graph


def load_model(model: Model) -> Graph:
    """The graph of an ONNX or NNEF file, or of a model in memory, which may change afterwards."""
    if isinstance(model, Graph):
        return model.copy()
    if isinstance(model, onnx.ModelProto):
        copy = onnx.ModelProto()
        copy.CopyFrom(model)
        return from_model(copy)
    if not isinstance(model, str | Path):
        raise GraphdbgError(f"expected a path or an onnx.ModelProto, not {type(model).__name__}")
    return load_nnef(Path(model)) if is_nnef(Path(model)) else load_onnx(model)
