"""Traces from a row of models: files, a folder of dumps, or snapshots of a running optimiser."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import onnx

from graphdbg.diff.differ import Differ
from graphdbg.errors import GraphdbgError
from graphdbg.evaluate.evaluator import Feeds
from graphdbg.formats.onnx_reader import from_model, load_onnx
from graphdbg.graph import Graph
from graphdbg.progress import Progress, silent
from graphdbg.text import counted
from graphdbg.trace import RuleInfo, Step, Stop, Trace

Model: TypeAlias = onnx.ModelProto | Graph | Path | str

_MODEL_ENDINGS = (
    ".onnx",
    ".onnxtxt",
    ".onnxtext",
    ".nnef",
    ".nnef.tgz",
    ".nnef.tar",
    ".nnef.tar.gz",
)


def dumps_in(folder: Path | str) -> list[Path]:
    """The models in `folder`, in natural order: pass_2 comes before pass_10."""
    folder = Path(folder)
    try:
        paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise GraphdbgError(f"cannot read {folder}: {error.strerror}") from None
    models = [path for path in paths if path.name.lower().endswith(_MODEL_ENDINGS)]
    if len(models) < 2:
        raise GraphdbgError(f"{folder} holds {counted(len(models), 'model')}: a diff needs two")
    return sorted(models, key=_natural_order)


def _natural_order(path: Path) -> tuple[list[int | str], str]:
    name = path.name.lower()
    stem = name.removesuffix(next(filter(name.endswith, _MODEL_ENDINGS)))
    parts = re.split(r"([0-9]+)", stem)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def append_files(
    trace: Trace,
    paths: Sequence[Path],
    *,
    load: Callable[[Path], Graph] = load_onnx,
    feeds: Feeds | None = None,
    dims: Mapping[str, int] | None = None,
    progress: Progress = silent,
) -> None:
    """Record the patches that lead to each file in turn, and end the trace.

    With several files, each step's title names the one that it leads to.
    """
    differ = Differ(trace, feeds, dims)
    trace.files += paths
    previous = trace.name
    for done, path in enumerate(paths):
        progress(f"Reading {path.name}", done, len(paths))
        target = load(path)
        try:
            steps = differ.append(target, progress=progress, origin=path.name if paths[1:] else "")
        except GraphdbgError as error:
            raise GraphdbgError(f"{previous} and {path.name}: {error}") from None
        if not steps:
            trace.notes.append(f"{path.name} has the same graph as {previous}.")
        previous = path.name
    trace.stop = Stop.FINISHED


def diff_files(
    *paths: Path | str,
    feeds: Feeds | None = None,
    dims: Mapping[str, int] | None = None,
    progress: Progress = silent,
) -> Trace:
    """The trace that leads through two or more ONNX files, or through a folder of them."""
    files = [Path(path) for path in paths]
    if len(files) == 1 and files[0].is_dir():
        files = dumps_in(files[0])
    if len(files) < 2:
        raise GraphdbgError("a diff needs two models, or a folder of them")
    trace = Trace(load_onnx(files[0]), files[0].name)
    append_files(trace, files[1:], feeds=feeds, dims=dims, progress=progress)
    return trace


class Recording:
    """A trace of your own optimiser, made from a snapshot after each of its passes.

        recording = Recording(model)
        for optimise in passes:
            optimise(model)
            recording.snapshot(optimise.__name__, model)
        report = check(recording.trace)

    A model is a ModelProto, a Graph or a path. It is copied, so you may go on changing it.
    """

    def __init__(
        self,
        model: Model,
        name: str = "",
        *,
        feeds: Feeds | None = None,
        dims: Mapping[str, int] | None = None,
    ) -> None:
        self.trace = Trace(_graph_of(model), name)
        self.trace.stop = Stop.FINISHED
        self._differ = Differ(self.trace, feeds, dims)

    def snapshot(self, name: str, model: Model) -> list[Step]:
        """Record what the pass called `name` did, and give its steps: none if it did nothing."""
        if not isinstance(name, str) or not name:
            raise GraphdbgError("a snapshot takes the name of the pass, then the model")
        return self._differ.append(_graph_of(model), RuleInfo(name))


def _graph_of(model: Model) -> Graph:
    if isinstance(model, Graph):
        return model.copy()
    if isinstance(model, Path | str):
        return load_onnx(model)
    if not isinstance(model, onnx.ModelProto):
        raise GraphdbgError(f"expected an onnx.ModelProto or a path, not {type(model).__name__}")
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return from_model(copy)
