"""A source, its trace, and every question about it. The commands and the UI are views of this."""

from __future__ import annotations

import dataclasses
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from graphdbg import evaluate, sources
from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.evaluate.sizes import input_symbols
from graphdbg.formats import tensor_files
from graphdbg.formats.models import Model
from graphdbg.formats.onnx_writer import save_onnx, to_model
from graphdbg.graph import Array, Graph
from graphdbg.progress import Progress, silent
from graphdbg.rewrite import RuleSet, apply_rules
from graphdbg.rules import DEFAULT, RuleSpec, select_rules
from graphdbg.rules.selection import is_rule_file
from graphdbg.sources import Source
from graphdbg.trace import Step, Stop, Trace

if TYPE_CHECKING:
    import networkx
    import onnx

    from graphdbg.draw import Theme
    from graphdbg.respell import Respelling
    from graphdbg.why import Explanation

_T = TypeVar("_T")


class Session:
    """Made by `graphdbg.open`. Steps are counted from 1; None means the last, and 0 the start."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.dims = dict(source.dims)
        self.feeds: dict[str, Any] | None = None
        self._batched_feeds: dict[str, Any] | None = None
        self._unfit_inputs: GraphdbgError | None = None
        self.rule_sets: list[RuleSet] = [DEFAULT]
        self.rule_files = [Path(str(spec)) for spec in source.rules or () if is_rule_file(spec)]
        self._respellings: dict[tuple[str | None, str | None], Respelling] = {}
        if source.tool:
            from graphdbg.recorders.tools import tool_named

            tool_named(source.tool, source.level)
        elif source.is_rewritten:
            specs = (DEFAULT,) if source.rules is None else source.rules
            self.rule_sets = select_rules(specs, source.skip)
        self.trace = self._open()
        self.trace.files += self.rule_files
        if not isinstance(source.inputs, Mapping):
            self.trace.files += tensor_files.input_files(source.inputs or ())

    def __repr__(self) -> str:
        return f"Session({self.trace.name!r}, {len(self.trace)} steps)"

    def _open(self) -> Trace:
        first = self.source.models[0]
        if isinstance(first, Trace):
            self._take_inputs(first.first)
            return first
        if self.source.is_saved:
            from graphdbg.formats.gdbg import load_trace

            trace, self.feeds, dims = load_trace(Path(str(first)))
            self._take_inputs(trace.first)
            self.dims = dims | self.dims
            return trace
        graph = sources.load(first)
        self._take_inputs(graph)
        names = [sources.name_of(model) for model in self.source.models]
        return Trace(graph, " → ".join(filter(None, names[:1] + names[1:][-1:])))

    def _take_inputs(self, graph: Graph) -> None:
        symbols = {*input_symbols(graph), *filter(None, [self.source.batchify])}
        for name in self.dims.keys() - symbols:
            raise unknown_name("symbol", name, map(str, symbols))
        try:
            self.feeds = self._inputs_for(graph) or self.feeds
        except GraphdbgError as error:
            if self.source.batchify is None:
                raise
            self._unfit_inputs = error  # They may be those of the batched graph.

    def _inputs_for(self, graph: Graph) -> dict[str, Any] | None:
        if isinstance(inputs := self.source.inputs, Mapping):
            return tensor_files.fit_inputs(inputs, graph)
        return tensor_files.read_inputs(inputs, graph) if inputs else None

    def _take_batched_inputs(self, step: Step, unfit: GraphdbgError) -> None:
        from graphdbg.evaluate.stacked import first_caller

        try:
            self._batched_feeds = self._inputs_for(self.trace.last)
        except GraphdbgError:
            raise unfit from None
        self.feeds = first_caller(step, self._batched_feeds or {})

    def record(self, progress: Progress = silent) -> Trace:
        """Make the steps, unless that is done. Other threads may read the trace meanwhile."""
        source, trace = self.source, self.trace
        if trace.stop is not None:
            return trace
        if source.tool:
            from graphdbg.recorders import record

            limit: dict[str, Any] = {"time_limit": source.time_limit} if source.time_limit else {}
            options: dict[str, Any] = self.tool_options | limit
            record(trace, self.model_file, source.tool, **options, progress=progress)
        elif source.is_rewritten:
            self._rewrite(progress)
        else:
            from graphdbg.diff import append_models

            others = [
                (sources.name_of(model) or f"model {number}", partial(sources.load, model))
                for number, model in enumerate(source.models[1:], 2)
            ]
            append_models(trace, others, feeds=self.feeds, dims=self.dims, progress=progress)
        return trace

    def _rewrite(self, progress: Progress) -> None:
        stop = apply_rules(self.trace, self.rule_sets, progress)
        try:
            if self.source.batchify is not None and stop is Stop.FIXED_POINT:
                from graphdbg.axes import batchify

                step = batchify(self.trace, self.source.batchify, self.source.shared, self.dims)
                if self._unfit_inputs:
                    self._take_batched_inputs(step, self._unfit_inputs)
            elif self._unfit_inputs:
                raise self._unfit_inputs
        finally:
            self.trace.stop = stop

    def reloaded(self, skip: Iterable[str] | None = None) -> Session:
        """A new session, not yet recorded, with the files read anew and perhaps other skips."""
        skipped = self.source.skip if skip is None else tuple(skip)
        return Session(dataclasses.replace(self.source, skip=skipped))

    @property
    def tool_options(self) -> dict[str, Any]:
        source = self.source
        return {"level": source.level, "skip": source.skip, "feeds": self.feeds, "dims": self.dims}

    @cached_property
    def model_file(self) -> Path:
        """The first model as a file, which another tool can read."""
        first = self.source.models[0]
        if isinstance(first, str | Path) and Path(first).exists():
            return Path(first)
        self._scratch = tempfile.TemporaryDirectory(prefix="graphdbg-")
        path = Path(self._scratch.name, "model.onnx")
        save_onnx(self.trace.first, path)
        return path

    def graph(self, step: int | None = None) -> Graph:
        return self.trace.graph_at(step)

    def check(
        self,
        progress: Progress = silent,
        on_result: Callable[[evaluate.StepResult], None] | None = None,
    ) -> evaluate.Report:
        """A verdict on every step and on the final outputs."""
        return evaluate.check(self.trace, self.feeds, self._first_dims, progress, on_result)

    def why(
        self, rule: str | None = None, node: str | None = None, progress: Progress = silent
    ) -> Explanation:
        """The fusions that did not happen, nearest first."""
        if self.source.tool:
            return self.respell(rule, node, progress)
        from graphdbg.why import explain

        return explain(self.trace, self.rule_sets, rule=rule, node=node, progress=progress)

    def respell(
        self, rule: str | None = None, node: str | None = None, progress: Progress = silent
    ) -> Respelling:
        """What the tool leaves unfused, and the spellings that make it fuse."""
        from graphdbg.respell import respell

        if not (tool := self.source.tool):
            raise GraphdbgError("respelling needs a tool to try the spellings on: add --with TOOL")
        if (rule, node) not in self._respellings:
            options: dict[str, Any] = {"rule": rule, "node": node, **self.tool_options}
            respelling = respell(
                self.trace.first, self.model_file, tool, **options, progress=progress
            )
            respelling.trace.files += self.trace.files
            self._respellings[rule, node] = respelling
        return self._respellings[rule, node]

    def eval(
        self,
        step: int | None = None,
        values: Sequence[str] = (),
        backend: str = "onnxruntime",
        progress: Progress = silent,
    ) -> dict[str, Array]:
        """The outputs after a step, or the named values."""
        return evaluate.evaluate(
            self.trace,
            step,
            values,
            self.feeds,
            self.dims,
            backend=backend,
            batched=self._batched_feeds,
            progress=progress,
        )

    def repro(self, folder: Path | str, step: int | None = None) -> evaluate.Repro:
        """Write one step alone, by default the first bad one, as two models and their inputs."""
        repro = evaluate.make_repro(self.check(), step)
        repro.save(Path(folder), self.trace.files)
        return repro

    def export(
        self,
        path: Path | str,
        step: int | None = None,
        *,
        whole: bool = False,
        theme: Theme | str | Path | None = None,
        progress: Progress = silent,
    ) -> None:
        """Write a model, a picture or the whole trace, as the extension of `path` says."""
        from graphdbg.exporting import export

        export(self, Path(path), step, whole, theme, progress)

    def ui(self, step: int | None = None, theme: str | None = None, ascii: bool = False) -> None:
        """Open the terminal UI, and return when the user quits it."""
        from graphdbg import tui

        tui.run(self, theme=theme, ascii=ascii, step=step)

    def to_onnx(self, step: int | None = None) -> onnx.ModelProto:
        return to_model(self.graph(step))

    def to_networkx(self, step: int | None = None) -> networkx.MultiDiGraph:
        return self.graph(step).to_networkx()

    @property
    def _first_dims(self) -> dict[str, int]:
        symbols = input_symbols(self.trace.first)
        return {name: size for name, size in self.dims.items() if name in symbols}


def _listed(items: str | _T | Iterable[_T]) -> tuple[str | _T, ...]:
    """One item or several; a string holds names parted by commas."""
    if isinstance(items, str):
        return tuple(filter(None, map(str.strip, items.split(","))))
    return tuple(items) if isinstance(items, Iterable) else (items,)


def open_session(
    *models: Model | Trace,
    rules: RuleSpec | Iterable[RuleSpec] | None = None,
    skip: str | Iterable[str] = (),
    tool: str | None = None,
    level: str | None = None,
    time_limit: float | None = None,
    batchify: str | int | None = None,
    shared: str | Iterable[str] = (),
    inputs: str | Path | Sequence[str] | Mapping[str, Any] | None = None,
    dims: Mapping[str, int] | None = None,
) -> Session:
    """Load the first graph alone; `Session.record` makes the steps."""
    if not models:
        raise GraphdbgError("name a model, a sample or a saved trace")
    return Session(
        Source(
            sources.expand_folders(models),
            None if rules is None else _listed(rules),
            _listed(skip),
            tool,
            level,
            time_limit,
            batchify,
            (shared,) if isinstance(shared, str) else tuple(shared),
            [str(inputs)] if isinstance(inputs, str | Path) else inputs,
            dims or {},
        )
    )


def open(*models: Model | Trace, progress: Progress = silent, **options: Any) -> Session:
    """Open a source and record its trace. The options are those of the command line.

    `rules`, `skip`, `tool` (for --with), `level`, `time_limit`, `batchify`, `shared`, `inputs`
    (a file, or a dict of arrays) and `dims` (a dict of sizes). Bad input raises GraphdbgError.
    """
    session = open_session(*models, **options)
    session.record(progress)
    return session
