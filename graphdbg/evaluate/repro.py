"""One step alone, as two tiny models and their inputs: something to attach to a bug report."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import compare, declared
from graphdbg.evaluate.data import describe, fact_of, type_of
from graphdbg.evaluate.evaluator import Evaluator, Feeds
from graphdbg.evaluate.failures import Failure, NodeError
from graphdbg.evaluate.inspection import feeds_at
from graphdbg.evaluate.judge import difference
from graphdbg.evaluate.probes import Probe
from graphdbg.evaluate.report import Report
from graphdbg.evaluate.sites import site_of
from graphdbg.formats.files import refuse_overwrite
from graphdbg.formats.onnx_writer import save_onnx, to_model
from graphdbg.formats.tensor_files import save_npz
from graphdbg.graph import Fact, Graph, Header, Inputs, Node, Port, Tensor, Value, constant
from graphdbg.graph.inference import infer
from graphdbg.graph.names import Names
from graphdbg.graph.nodes import facts_of
from graphdbg.trace import Trace

FILES = ("before.onnx", "after.onnx", "inputs.npz")


@dataclass(frozen=True)
class Repro:
    """Two graphs with one interface. `feeds` are what reaches step `index` on `probe`."""

    index: int
    probe: str
    before: Graph
    after: Graph
    feeds: Feeds

    def in_onnxruntime(self, limit: float) -> str | None:
        """How the two graphs part in a plain onnxruntime session, if they do.

        They may not where float16 is at fault, as a session keeps float32 between nodes.
        """
        from graphdbg.evaluate.runtime_backend import run_model

        try:
            olds = run_model(to_model(self.before), self.feeds)
        except NodeError:
            return None
        try:
            news = run_model(to_model(self.after), self.feeds)
        except NodeError as error:
            return f"after.onnx fails: {error}"
        for port, old, new in zip(self.before.header.ports, olds, news, strict=True):
            if describe(old) != describe(new):
                return f"{port.name} is {describe(old)} before and {describe(new)} after"
            if compare.error(old, new) > limit:
                return f"{port.name} {difference(old, new, limit)}"
        return None

    def save(self, folder: Path, protected: Iterable[Path] = ()) -> list[Path]:
        protected, paths = tuple(protected), [folder / name for name in FILES]
        for path in paths:
            refuse_overwrite(path, protected)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise GraphdbgError(f"cannot make the folder {folder}: {error.strerror}") from None
        save_onnx(self.before, paths[0], protected)
        save_onnx(self.after, paths[1], protected)
        save_npz(paths[2], self.feeds, protected)
        return paths


def make_repro(report: Report, step: int | None = None) -> Repro:
    """The repro of `step`: by default, of the first bad one."""
    index = report.first_bad if step is None else step
    if index is None:
        raise GraphdbgError("no step is bad: name the one to write with --step")
    exposing = report.result(index).exposed_by
    # The user's own inputs and ordinary ones come first: they make the more convincing report.
    probes = [probe for probe in report.probes if probe.name in exposing] or report.probes[:1]
    repros = (cut_out(report.trace, index, probe) for probe in probes)
    first = next(repros)
    shown = (repro for repro in chain([first], repros) if repro.in_onnxruntime(report.limit))
    return next(shown, first)


def cut_out(trace: Trace, index: int, probe: Probe) -> Repro:
    step, graph = trace.step(index), trace.graph_at(index - 1)
    site = site_of(graph, step.change)
    if declared.is_batchify(step) or not site.pairs:
        why = step.fault or "it replaces no value by another of the same kind"
        raise GraphdbgError(f"step {index} ({step.rule}) cannot be written alone: {why}")
    fed = feeds_at(trace, index - 1, probe.feeds)
    tensors = Evaluator(graph, fed).attempt(site.taps)
    for data in tensors:
        if isinstance(data, Failure):
            raise GraphdbgError(f"nothing reaches step {index}: {data}")
    names = Names()
    inputs = {
        tap: Value(names.fresh(tap.name), _declared_fact(data))
        for tap, data in zip(site.taps, tensors, strict=True)
    }
    olds, news = zip(*site.pairs, strict=True)
    ports = tuple(Port(names.fresh("output" if old in inputs else old.name)) for old in olds)
    feeds = {value.name: data for value, data in zip(inputs.values(), tensors, strict=True)}

    def side(name: str, outputs: Sequence[Value]) -> Graph:
        nodes = site.cone(outputs)
        # Each side is written at the opset that its own nodes were written for.
        versions = {node.op.domain: node.op.version for node in nodes}
        header = Header(tuple(inputs.values()), ports, {**graph.header.opsets, **versions}, name)
        return _copy(header, nodes, inputs, outputs)

    return Repro(index, probe.name, side("before", olds), side("after", news), feeds)


def _declared_fact(data: Any) -> Fact:
    fact = fact_of(data)
    return fact if fact.dtype else Fact.from_proto(type_of(data))


def _copy(
    header: Header,
    nodes: Mapping[Node, Inputs],
    inputs: Mapping[Value, Value],
    outputs: Sequence[Value],
) -> Graph:
    """`nodes` anew, reading `inputs`, and with nothing that the model declared about them."""
    copies = dict(inputs)
    wiring: dict[Node, Inputs] = {}

    def copy_of(value: Value) -> Value:
        if value not in copies:
            assert value.const is not None
            copies[value] = constant(Tensor.of(value.const.array, value.dtype), name=value.name)
        return copies[value]

    for node, operands in nodes.items():
        read = tuple(copy_of(value) if value else None for value in operands)
        facts = infer(node.op, facts_of(read), len(node.outputs))
        named = [(v.name, fact) for v, fact in zip(node.outputs, facts, strict=True)]
        twin = Node(node.name, node.op, named, len(wiring))
        wiring[twin] = read
        copies.update(zip(node.outputs, twin.outputs, strict=True))
    return Graph(header, wiring, map(copy_of, outputs))
