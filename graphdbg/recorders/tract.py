"""tract: `into_model()`, which tidies and fuses, then each of its transforms for transformers.

A stage is seen through the NNEF that tract writes of it. Where tract cannot write one, or
graphdbg cannot read it, tract runs the stage and only its outputs are compared.
"""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import tract

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate.outputs import judge_outputs
from graphdbg.evaluate.probes import Probe, default_feeds, make_probes
from graphdbg.formats.nnef import is_nnef, load_nnef
from graphdbg.formats.nnef.archive import open_archive
from graphdbg.formats.nnef.reader import graph_text
from graphdbg.formats.onnx_file import read_model
from graphdbg.formats.onnx_reader import load_onnx
from graphdbg.graph import Graph
from graphdbg.recorders.protocol import Emit, Job, Note, Opaque, Snapshot, Started, Unwritable
from graphdbg.recorders.shelf import Shelf
from graphdbg.trace import RuleInfo

_PIN = RuleInfo("pin_dims", "tract is given the model at fixed sizes, or it fails on many exports.")
_LOAD = RuleInfo("into_model", "tract translates the model to its own operators, and tidies it.")
_EVERYTHING = "transformers_detect_all"
# RoPE comes late: it may leave a bare RotateHalf, after which tract can write nothing.
_TRANSFORMS = {
    "detect_scaled_masked_softmax": "Fuses a scale, a mask and a Softmax.",
    "detect_sdpa_kv_cache_broadcast": "Drops repeated heads that attention can share.",
    "detect_diag_gather": "Fuses the skewing of relative positions.",
    "detect_apply_rope": "Fuses RotateHalf, then the rotary embedding around it.",
}
_MOVES_DATA = frozenset(
    "Source Const Cast Identity IntoShape Reshape AddAxis RmAxis MoveAxis OptMatMulPack".split()
)


def passes(job: Job) -> list[str]:
    return list(_TRANSFORMS)


def setting(job: Job) -> str:
    calls = "; ".join(f'model.transform("{name}")' for name in _transforms(job))
    return f'in place of model.transform("{_EVERYTHING}"), {calls or "no transform"}'


def optimise(job: Job) -> Path | Unwritable:
    run = _Run(job)
    transforms = _transforms(job) if job.skip else [_EVERYTHING]
    path = job.folder / "result.nnef.tar"
    try:
        _write(run.model(transforms), path)
        _read(path)
    except _NoDump:
        operators = _operators(run.model(transforms).into_runnable())
        return Unwritable([name for name in operators if name not in _MOVES_DATA])
    return path


def record(job: Job, emit: Emit) -> None:
    emit(Started(_LOAD))
    run = _Run(job)
    model = run.model(())
    if run.pinned:
        emit(Snapshot(_PIN, run.pinned))
        emit(Note(f"tract works at fixed sizes: {run.pinned_sizes}. Choose others with --dim."))
    stages = _Stages(run, emit)
    stages.show(_LOAD, model, ())
    names = _transforms(job) + ([] if job.skip else [_EVERYTHING])
    for count, name in enumerate(names, 1):
        rule = RuleInfo(name, _TRANSFORMS.get(name, "What is left of tract's fusions."))
        emit(Started(rule))
        model.transform(name)
        stages.show(rule, model, names[:count])
    try:
        model.into_runnable()
    except tract.TractError as error:
        emit(Note(f"tract cannot run its own result: {_summary(error)}"))


def _transforms(job: Job) -> list[str]:
    return [name for name in _TRANSFORMS if name not in job.skip]


class _Run:
    """The model as tract is given it."""

    def __init__(self, job: Job) -> None:
        self.job, self.source, self.pinned_sizes = job, job.model, ""
        self.pinned: Path | None = None
        if not is_nnef(job.model):
            self._prepare_onnx()

    def _prepare_onnx(self) -> None:
        """Fix the sizes, and drop the declared shapes, whose symbols tract cannot reconcile."""
        shelf = Shelf(self.job.folder)
        graph, model = load_onnx(self.job.model), read_model(shelf.copy(self.job.model))
        open_inputs = [v for v in graph.inputs if not v.default and v.fact.size is None]
        if open_inputs:
            feeds = self.job.feeds or default_feeds(graph, self.job.dims)
            shapes = {value.name: feeds[value.name].shape for value in open_inputs}
            self.pinned_sizes = ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
            for info in (info for info in model.graph.input if info.name in shapes):
                shape = info.type.tensor_type.shape
                shape.Clear()
                for size in shapes[info.name]:
                    shape.dim.add(dim_value=size)
            self.pinned = shelf.put(model)
        del model.graph.value_info[:]
        for info in model.graph.output:
            info.type.tensor_type.ClearField("shape")
        self.source = shelf.put(model)

    def model(self, transforms: Sequence[str]) -> Any:
        """A new model each time, since tract cannot copy one and running it uses it up."""
        try:
            if is_nnef(self.source):
                model = _nnef().load(self.source)
            else:
                model = tract.onnx().load(self.source).into_model()
        except tract.TractError as error:
            # Failing to tidy a model that it has understood is a fault of tract's.
            if any("declutter" in cause.lower() for cause in _causes(error)):
                raise tract.TractError(_summary(error)) from None
            raise GraphdbgError(f"tract cannot load the model: {_summary(error)}") from None
        for name in transforms:
            model.transform(name)
        return model


class _Stages:
    """Emits the stages that changed something."""

    def __init__(self, run: _Run, emit: Emit) -> None:
        self.run, self.emit = run, emit
        self.seen: str | list[str] | None = None
        self.last_written: Graph | None = None

    @cached_property
    def given(self) -> Graph:
        source = self.run.source
        return load_nnef(source) if is_nnef(source) else load_onnx(source)

    @cached_property
    def probes(self) -> list[Probe]:
        job = self.run.job
        probes = make_probes(self.given, job.feeds, job.dims if is_nnef(job.model) else None)
        return [probe for probe in probes if probe.ordinary]

    def show(self, rule: RuleInfo, model: Any, transforms: Sequence[str]) -> None:
        path = self.run.job.folder / f"{rule.name}.nnef.tar"
        try:
            text = _write(model, path)
            if text != self.seen:
                self.last_written, self.seen = _read(path), text
                self.emit(Snapshot(rule, path))
        except _NoDump as reason:
            self._measure(rule, self.run.model(transforms).into_runnable(), str(reason))

    def _measure(self, rule: RuleInfo, runnable: Any, reason: str) -> None:
        if (operators := sorted(_operators(runnable))) == self.seen:
            return
        self.seen = operators
        names = [value.name for value in self.given.inputs if not value.default]
        results = [
            [tensor.to_numpy() for tensor in runnable.run([probe.feeds[name] for name in names])]
            for probe in self.probes
        ]
        result = judge_outputs(self.last_written or self.given, self.probes, results)
        title = f"opaque, checked by its outputs: {reason}"
        self.emit(Opaque(rule, title, {"measured": result.as_json()}))


class _NoDump(Exception):
    """Why a stage cannot be seen."""


def _nnef() -> Any:
    # The extended syntax keeps the model's own names.
    return tract.nnef().with_tract_transformers().with_onnx().with_extended_identifier_syntax()


def _write(model: Any, path: Path) -> str:
    """Write `model`, and give the text of its graph."""
    try:
        _nnef().write_model_to_tar(model, path)
    except tract.TractError as error:
        cause = _causes(error)[-1]
        names_operator = cause.startswith("No serializer")
        what = cause.rpartition('" ')[2] if names_operator else f"it ({_summary(error)})"
        raise _NoDump(f"tract cannot write {what}") from None
    return graph_text(open_archive(path))


def _read(path: Path) -> Graph:
    try:
        return load_nnef(path)
    except GraphdbgError as error:
        reason = str(error).removeprefix(f"cannot read {path}: ")
        raise _NoDump(f"graphdbg cannot read what tract wrote ({reason})") from None


def _operators(runnable: Any) -> list[str]:
    return [node["op_name"] for node in json.loads(runnable.profile_json(None))["nodes"]]


def _causes(error: Exception) -> list[str]:
    """tract gives the causes of an error on numbered lines, the innermost last."""
    lines = str(error).partition("Stack backtrace")[0].splitlines()
    causes = (re.sub(r"^\d+: ", "", line.strip()) for line in lines)
    return [cause for cause in causes if cause not in ("", "Caused by:")]


def _summary(error: Exception) -> str:
    """The innermost cause, after the node that it is about. Some causes print a whole graph."""
    *outer, innermost = _causes(error)
    places = [] if "#" in innermost else [cause for cause in outer if "#" in cause][:1]
    return ": ".join(textwrap.shorten(cause, 160) for cause in (*places, innermost))
