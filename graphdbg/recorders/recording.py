"""A tool's snapshots become the steps of a trace."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from graphdbg.diff import Differ
from graphdbg.errors import GraphdbgError
from graphdbg.formats.external_data import is_external
from graphdbg.formats.nnef import is_nnef, load_nnef
from graphdbg.formats.onnx_reader import load_onnx
from graphdbg.graph import Array, Change, Graph, Node, Patch
from graphdbg.progress import Progress, silent
from graphdbg.recorders.process import ToolFault, ToolProcess
from graphdbg.recorders.protocol import TIME_LIMIT, Event, Note, Opaque, Snapshot, Started
from graphdbg.recorders.tools import Tool
from graphdbg.trace import RuleInfo, Stop, Trace


def record(
    trace: Trace,
    model_path: Path | str,
    tool: str | Tool,
    *,
    level: str | None = None,
    skip: Iterable[str] = (),
    feeds: Mapping[str, Array] | None = None,
    dims: Mapping[str, int] | None = None,
    progress: Progress = silent,
    time_limit: float = TIME_LIMIT,
) -> None:
    """Add what `tool` does to the model in `model_path`, which is the last graph of `trace`.

    If the tool fails, or one pass takes over `time_limit` seconds, the last step has a `fault`.
    """
    trace.last.require_data()
    process = ToolProcess(tool, level=level, skip=skip, time_limit=time_limit, progress=progress)
    with process:
        steps = _StepMaker(trace, RuleInfo(process.tool.name), feeds, dims, progress)
        try:
            process.record(process.job(Path(model_path), feeds, dims), steps.take)
        except ToolFault as fault:
            trace.record(steps.at_work, Patch(), fault=f"in {steps.at_work.name}, {fault}")
            trace.stop = Stop.FAULT
        else:
            steps.finish()
            trace.stop = Stop.FINISHED


def load_result(path: Path) -> Graph:
    """A graph that a tool wrote, which stays usable after the file is gone."""
    if is_nnef(path):
        return load_nnef(path)
    graph = load_onnx(path)
    for value in (*graph.inputs, *graph.constants(), *graph.header.spare_constants):
        tensor = value.const or value.default
        if tensor and tensor.proto is not None and is_external(tensor.proto):
            # Asking maps the file without reading it, and a mapping outlives the file's name.
            _ = tensor.array
            tensor.proto = None
    return graph


class _StepMaker:
    """The diff works on a draft of the trace, since a step's rule is known only once it is cut."""

    def __init__(
        self,
        trace: Trace,
        at_work: RuleInfo,
        feeds: Mapping[str, Array] | None,
        dims: Mapping[str, int] | None,
        progress: Progress,
    ) -> None:
        self.trace, self.at_work, self.progress = trace, at_work, progress
        self._differ = Differ(Trace(trace.last.copy()), feeds=feeds, dims=dims)
        unused = (node.output for node in _unused(trace.last))
        self._spare = {value.name for value in (*unused, *trace.last.header.spare_constants)}
        self._path: Path | None = None
        self._littered: tuple[Graph, Snapshot] | None = None

    def take(self, event: Event) -> None:
        match event:
            case Started(rule):
                self.at_work = rule
            case Note(text):
                self.trace.notes.append(text)
            case Opaque(rule, title, details, fault):
                self.trace.record(rule, Patch(), title=title, details=details, fault=fault)
            case Snapshot() if event.path != self._path:
                self._path = event.path
                self._take_snapshot(event)

    def finish(self) -> None:
        """Bring back the unused nodes and constants that the tool's own result holds."""
        if self._littered:
            self._append(*self._littered)

    def _take_snapshot(self, snapshot: Snapshot) -> None:
        try:
            graph = load_result(snapshot.path)
        except GraphdbgError as error:
            self.at_work = snapshot.rule
            reason = str(error).removeprefix(f"{snapshot.path}: ")
            raise ToolFault(f"the tool made a broken model: {reason}") from None
        tidy = self._tidied(graph)
        self._littered = None if tidy.same_as(graph) else (graph, snapshot)
        self._append(tidy, snapshot)

    def _tidied(self, graph: Graph) -> Graph:
        """Tools leave what they replaced for a later pass to remove. A patch removes it at once."""
        spare = tuple(value for value in graph.header.spare_constants if value.name in self._spare)
        tidy = graph.copy()
        tidy.header = replace(graph.header, spare_constants=spare)
        litter = (node for node in _unused(graph) if node.output.name not in self._spare)
        tidy.apply(Patch(drops=tuple(litter)))
        return tidy

    def _append(self, graph: Graph, snapshot: Snapshot) -> None:
        for step in self._differ.append(graph, snapshot.rule, progress=self.progress):
            self.trace.record(
                _author(step.change, snapshot),
                step.change.patch,
                title=step.title,
                fault=step.fault,
                details=step.details,
            )


def _unused(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes if not graph.is_used(node)]


def _author(change: Change, snapshot: Snapshot) -> RuleInfo:
    """The rule that claims the node nearest the result of the patch, or else the whole pass."""
    replaced = [old.producer for old, _ in change.replaced if old.producer]
    for node in (*replaced, *reversed(list(change.removed)), *change.added):
        for name in (node.name, node.output.name):
            if name in snapshot.authors:
                return snapshot.authors[name]
    return snapshot.rule
