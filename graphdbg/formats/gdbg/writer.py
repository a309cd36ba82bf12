"""A trace becomes a `.gdbg` file."""

from __future__ import annotations

import dataclasses
import io
import json
import zipfile
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

import onnx
from google.protobuf.message import Message

from graphdbg.formats.files import atomic_write
from graphdbg.formats.gdbg import layout
from graphdbg.formats.onnx_writer import copy_metadata
from graphdbg.graph import Fact, Header, Inputs, Interface, Node, Op, Patch, Sym, Tensor, Value
from graphdbg.graph.dims import DimTable
from graphdbg.graph.operators import Function, FunctionId
from graphdbg.trace import Trace

_K = TypeVar("_K", bound=Hashable)

_SMALLEST_MAPPED_BYTES = 4096
# A local file header with its zip64 field, which is what stands before the first member's data.
_ZIP_HEADER_BYTES = 30 + len(layout.WEIGHTS) + 20


def save_trace(
    trace: Trace,
    path: Path,
    feeds: Mapping[str, Any] | None = None,
    dims: Mapping[str, int] | None = None,
) -> None:
    """Write all of `trace`, with its weights and the inputs that the user gave."""
    trace.first.require_data()
    with atomic_write(path, trace.files) as file, zipfile.ZipFile(file, "w") as archive:
        with archive.open(layout.WEIGHTS, "w", force_zip64=True) as weights:
            writer = _Writer(weights)
            index = writer.index(trace, feeds, dims or {})
        packing: dict[str, Any] = {"compress_type": zipfile.ZIP_DEFLATED, "compresslevel": 3}
        archive.writestr(layout.MESSAGES, writer.messages.getvalue(), **packing)
        archive.writestr(layout.INDEX, json.dumps(index, separators=(",", ":")), **packing)


class _Table(Generic[_K]):
    """Calling it gives an item's position, after writing its row if it is new."""

    def __init__(self, row_of: Callable[[_K], Any]) -> None:
        self.rows: list[Any] = []
        self._row_of = row_of
        self._positions: dict[_K, int] = {}

    def __call__(self, item: _K | None) -> int | None:
        if item is not None and item not in self._positions:
            row = self._row_of(item)
            self._positions[item] = len(self.rows)
            self.rows.append(row)
        return None if item is None else self._positions[item]


class _Writer:
    def __init__(self, weights: IO[bytes]) -> None:
        self.messages, self._weights, self._weights_size = io.BytesIO(), weights, 0
        self._spans: dict[bytes, tuple[int, int]] = {}
        self.dims = DimTable()
        self.facts, self.tensors = _Table(self._fact), _Table(self._tensor)
        self.functions, self.ops = _Table(self._function), _Table(self._op)
        self.leaves, self.nodes = _Table(self._leaf), _Table(self._node)

    def index(
        self, trace: Trace, feeds: Mapping[str, Any] | None, dims: Mapping[str, int]
    ) -> dict[str, Any]:
        first = trace.first
        steps = [
            {"rule": s.rule, "title": s.title, "fault": s.fault, "details": dict(s.details)}
            | self._patch(s.change.patch)
            for s in trace.steps
        ]
        return {
            "format": layout.FORMAT,
            "version": layout.VERSION,
            "name": trace.name,
            "stop": trace.stop,
            "notes": trace.notes,
            "rules": [dataclasses.asdict(rule) for rule in trace.rules.values()],
            "feeds": feeds and {name: self._feed(feed) for name, feed in feeds.items()},
            "sizes": dict(dims),
            "first": self._wiring({node: first.inputs_of(node) for node in first.sorted_nodes()}),
            "interface": self._interface(first.interface),
            "steps": steps,
            "nodes": self.nodes.rows,
            "leaves": self.leaves.rows,
            "ops": self.ops.rows,
            "functions": self.functions.rows,
            "tensors": self.tensors.rows,
            "facts": self.facts.rows,
            "dims": self.dims.rows,
        }

    def _span(self, message: Message | bytes | None) -> tuple[int, int] | None:
        if message is None:
            return None
        data = message if isinstance(message, bytes) else message.SerializeToString()
        if data not in self._spans:
            self._spans[data] = (self.messages.tell(), self.messages.write(data))
        return self._spans[data]

    def _feed(self, feed: Any) -> Any:
        if isinstance(feed, list):
            return [self._feed(item) for item in feed]
        return None if feed is None else self.tensors(Tensor.of(feed))

    def _fact(self, fact: Fact) -> Any:
        shape = None if fact.shape is None else [self.dims.encode(dim) for dim in fact.shape]
        elements = fact.elements and [
            self.dims.encode(e) if isinstance(e, Sym) else e for e in fact.elements
        ]
        return [fact.dtype, shape, elements, self._span(fact.container)]

    def _tensor(self, tensor: Tensor) -> Any:
        plain = tensor.dtype.is_float or tensor.dtype.is_int
        if not plain or tensor.nbytes < _SMALLEST_MAPPED_BYTES:
            return {"message": self._span(tensor.to_proto())}
        padding = -(_ZIP_HEADER_BYTES + self._weights_size) % layout.ALIGNMENT
        offset = self._weights_size + self._weights.write(bytes(padding))
        self._weights.write(tensor.raw_bytes())
        self._weights_size = offset + tensor.nbytes
        return {"dtype": tensor.dtype, "shape": tensor.shape, "offset": offset}

    def _callees(self, callees: Mapping[FunctionId, Function]) -> Any:
        return [[*key, self.functions(function)] for key, function in callees.items()]

    def _function(self, function: Function) -> Any:
        return [self._span(function.proto), self._callees(function.callees)]

    def _op(self, key: tuple[Op, int, tuple[str, ...]]) -> Any:
        op, version, _ = key
        attributes = [self._span(attribute) for attribute in op.attributes]
        function, callees = self.functions(op.function), self._callees(op.callees)
        return [op.type, op.domain, version, attributes, function, callees]

    def _leaf(self, value: Value) -> Any:
        """A constant or a graph input."""
        row: dict[str, Any] = {"name": value.name, "age": value.id, "info": self._span(value.info)}
        if value.const is None:
            return row | {"fact": self.facts(value.fact), "default": self.tensors(value.default)}
        written_as = value.proto if isinstance(value.proto, onnx.NodeProto) else None
        return row | {"const": self.tensors(value.const), "node": self._metadata(written_as)}

    def _metadata(self, proto: onnx.NodeProto | None) -> Any:
        if proto is None:
            return None
        kept = onnx.NodeProto(name=proto.name or None, doc_string=proto.doc_string or None)
        kept.metadata_props.extend(proto.metadata_props)
        kept.device_configurations.extend(proto.device_configurations)
        return self._span(kept)

    def _node(self, node: Node) -> Any:
        outputs = [[v.name, self.facts(v.fact), self._span(v.info)] for v in node.outputs]
        # Equal operators may yet be written for other opsets, or spell out other defaults.
        op = self.ops((node.op, node.op.version, tuple(a.name for a in node.op.attributes)))
        stem = "" if node.stem == node.name else node.stem
        return [node.name, stem, op, node.order, node.id, self._metadata(node.proto), outputs]

    def _value(self, value: Value | None) -> Any:
        if value is None or value.producer is None:
            return self.leaves(value)
        return [self.nodes(value.producer), value.index]

    def _wiring(self, nodes: Mapping[Node, Inputs]) -> Any:
        return [[self.nodes(node), *map(self._value, inputs)] for node, inputs in nodes.items()]

    def _patch(self, patch: Patch) -> dict[str, Any]:
        shunts = patch.shunts.items()
        return {
            "nodes": self._wiring(patch.nodes),
            "shunts": [[self.nodes(node), slot, self._value(new)] for (node, slot), new in shunts],
            "drops": [self.nodes(node) for node in patch.drops],
            "interface": patch.interface and self._interface(patch.interface),
        }

    def _interface(self, interface: Interface) -> Any:
        return self._header(interface.header) | {"outputs": [*map(self._value, interface.outputs)]}

    def _header(self, header: Header) -> dict[str, Any]:
        model = None
        if header.model is not None:
            copy_metadata(header.model, model := onnx.ModelProto())
        return {
            "name": header.name,
            "inputs": [*map(self._value, header.inputs)],
            "ports": [[port.name, self._span(port.info)] for port in header.ports],
            "opsets": dict(header.opsets),
            "model": self._span(model),
            "spare_constants": [*map(self._value, header.spare_constants)],
            "spare_functions": [*map(self.functions, header.spare_functions)],
        }
