"""What a user names as a source, and the first graph that it stands for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import onnx

from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.formats.nnef import is_nnef, load_nnef
from graphdbg.formats.onnx_reader import from_model, load_onnx
from graphdbg.graph import Graph
from graphdbg.rules import RuleSpec

# A file, a folder of dumps, a sample's name, or a model in memory.
Model: TypeAlias = str | Path | onnx.ModelProto | Graph

SAVED_SUFFIX = ".gdbg"


@dataclass(frozen=True)
class Source:
    """The models and options of one run, as `graphdbg.open` takes them."""

    models: tuple[Model, ...]
    rules: tuple[RuleSpec, ...] | None = None
    skip: tuple[str, ...] = ()
    tool: str | None = None
    level: str | None = None
    batchify: str | int | None = None
    shared: tuple[str, ...] = ()
    inputs: Sequence[str] | Mapping[str, Any] | None = None
    dims: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.level and not self.tool:
            raise GraphdbgError("--level goes with --with")
        if self.shared and self.batchify is None:
            raise GraphdbgError("--shared goes with --batchify")
        if self.tool and (self.rules is not None or self.batchify is not None):
            raise GraphdbgError("--with records another tool, so it takes no --rules or --batchify")
        rewrites = self.rules is not None or self.skip or self.tool or self.batchify is not None
        if rewrites and not self.is_rewritten:
            what = "a saved trace" if self.is_saved else "a comparison of models"
            raise GraphdbgError(f"{what} takes no --rules, --skip, --with or --batchify")

    @property
    def is_saved(self) -> bool:
        return len(self.models) == 1 and _is_saved(self.models[0])

    @property
    def is_rewritten(self) -> bool:
        """Whether rules or a tool make the steps, as opposed to other models or a saved file."""
        return len(self.models) == 1 and not self.is_saved


def _is_saved(model: Model) -> bool:
    return isinstance(model, str | Path) and Path(model).suffix.lower() == SAVED_SUFFIX


def expand_folders(models: Sequence[Model]) -> tuple[Model, ...]:
    """`models`, with each folder of dumps replaced by its files."""
    expanded: list[Model] = []
    for model in models:
        if isinstance(model, str | Path) and Path(model).is_dir() and not _is_model(model):
            from graphdbg.diff import dumps_in

            expanded += dumps_in(Path(model))
        else:
            expanded.append(model)
    return tuple(expanded)


def _is_model(folder: str | Path) -> bool:
    from graphdbg.samples import SAMPLES

    is_sample = folder in SAMPLES and not any(Path(folder).glob("*.onnx"))
    return is_sample or is_nnef(Path(folder))


def name_of(model: Model) -> str:
    return Path(model).name if isinstance(model, str | Path) else ""


def load(model: Model) -> Graph:
    """The graph of an ONNX or NNEF file, a sample or an ONNX message."""
    if isinstance(model, Graph):
        return model
    if isinstance(model, onnx.ModelProto):
        return from_model(onnx.ModelProto.FromString(model.SerializeToString()))
    if _is_saved(model):
        raise GraphdbgError(f"{model} is a whole trace: export one step of it to get a model")
    path = Path(model)
    if is_nnef(path):
        return load_nnef(path)
    if isinstance(model, str) and model.isidentifier() and not path.is_file():
        from graphdbg.samples import SAMPLES

        if model not in SAMPLES:
            raise unknown_name("file or sample", model, SAMPLES)
        graph: Graph = SAMPLES[model].load()
        return graph
    return load_onnx(path)
