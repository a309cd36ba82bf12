"""Traces from a row of models: files, a folder of dumps, or snapshots of a running optimiser."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from graphdbg.diff.differ import Differ
from graphdbg.errors import GraphdbgError
from graphdbg.evaluate.evaluator import Feeds
from graphdbg.formats.models import Model, load_model
from graphdbg.graph import Graph
from graphdbg.progress import Progress, silent
from graphdbg.text import counted
from graphdbg.trace import RuleInfo, Step, Stop, Trace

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


def append_models(
    trace: Trace,
    models: Sequence[tuple[str, Callable[[], Graph]]],
    *,
    feeds: Feeds | None = None,
    dims: Mapping[str, int] | None = None,
    progress: Progress = silent,
) -> None:
    """Record the patches that lead to each model in turn, and end the trace.

    A model is a name and a way to load it. With several, each step's title says where it leads.
    """
    differ = Differ(trace, feeds, dims)
    previous = next((path.name for path in trace.first.header.files), "the first model")
    for done, (name, load) in enumerate(models):
        progress(f"Reading {name}", done, len(models))
        target = load()
        try:
            steps = differ.append(target, progress=progress, origin=name if models[1:] else "")
        except GraphdbgError as error:
            raise GraphdbgError(f"{previous} and {name}: {error}") from None
        if not steps:
            trace.notes.append(f"{name} has the same graph as {previous}.")
        previous = name
    trace.stop = Stop.FINISHED


class Recording:
    """A trace of your own optimiser, made from a snapshot after each of its passes.

        recording = Recording(model)
        for optimise in passes:
            optimise(model)
            recording.snapshot(optimise.__name__, model)
        report = graphdbg.open(recording.trace).check()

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
        self.trace = Trace(load_model(model), name)
        self.trace.stop = Stop.FINISHED
        self._differ = Differ(self.trace, feeds, dims)

    def snapshot(self, name: str, model: Model) -> list[Step]:
        """Record what the pass called `name` did, and give its steps: none if it did nothing."""
        if not isinstance(name, str) or not name:
            raise GraphdbgError("a snapshot takes the name of the pass, then the model")
        return self._differ.append(load_model(model), RuleInfo(name))
