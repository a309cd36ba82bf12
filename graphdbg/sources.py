"""What a user names as a source, and the first graph that it stands for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.formats.models import Model, load_model
from graphdbg.formats.nnef import is_nnef
from graphdbg.graph import Graph
from graphdbg.rules import RuleSpec
from graphdbg.text import printable
from graphdbg.trace import Trace

SAVED_SUFFIX = ".gdbg"


@dataclass(frozen=True)
class Source:
    """The models and options of one run, as `graphdbg.open` takes them."""

    models: tuple[Model | Trace, ...]
    rules: tuple[RuleSpec, ...] | None = None
    skip: tuple[str, ...] = ()
    tool: str | None = None
    level: str | None = None
    time_limit: float | None = None
    batchify: str | int | None = None
    shared: tuple[str, ...] = ()
    inputs: Sequence[str] | Mapping[str, Any] | None = None
    dims: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (self.level or self.time_limit) and not self.tool:
            raise GraphdbgError("--level and --time-limit go with --with")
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


def _is_saved(model: Model | Trace) -> bool:
    if isinstance(model, str | Path):
        return Path(model).suffix.lower() == SAVED_SUFFIX
    return isinstance(model, Trace)


def expand_folders(models: Sequence[Model | Trace]) -> tuple[Model | Trace, ...]:
    """`models`, with each folder of dumps replaced by its files."""
    expanded: list[Model | Trace] = []
    for model in models:
        if model == "":  # An unset shell variable, which Path would take for the working directory.
            raise GraphdbgError("the name of a model is empty")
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


def name_of(model: Model | Trace) -> str:
    return printable(Path(model).name) if isinstance(model, str | Path) else ""


def load(model: Model | Trace) -> Graph:
    """The graph of an ONNX or NNEF file, a sample, or a model in memory."""
    if isinstance(model, Trace) or _is_saved(model):
        raise GraphdbgError(f"{model} is a whole trace: export one step of it to get a model")
    if isinstance(model, str) and model.isidentifier():
        from graphdbg.samples import SAMPLES

        if not Path(model).is_file() and not is_nnef(Path(model)):
            if model not in SAMPLES:
                raise unknown_name("file or sample", model, SAMPLES)
            sample: Graph = SAMPLES[model].load()
            return sample
    return load_model(model)
