"""A `.gdbg` file becomes a trace. Nothing in the file is trusted."""

from __future__ import annotations

import graphlib
import json
import math
import mmap
import operator
import struct
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message

from graphdbg.errors import GraphdbgError
from graphdbg.formats.external_data import is_external
from graphdbg.formats.files import refuse_stream
from graphdbg.formats.gdbg import layout
from graphdbg.graph import (
    DType,
    Fact,
    Graph,
    Header,
    Inputs,
    Interface,
    Node,
    Op,
    Patch,
    Port,
    Tensor,
    Value,
    subgraphs,
)  # fmt: skip
from graphdbg.graph.dims import DimTable
from graphdbg.graph.operators import Function, FunctionId
from graphdbg.trace import RuleInfo, Stop, Trace

_M = TypeVar("_M", bound=Message)

LARGEST_MEMBER_BYTES = {layout.INDEX: 256 << 20, layout.MESSAGES: 1 << 30}

_DAMAGE = (
    *(ArithmeticError, AttributeError, EOFError, LookupError, RuntimeError, TypeError, ValueError),
    *(DecodeError, GraphdbgError, struct.error, zipfile.BadZipFile, zlib.error),
)


class Saved(NamedTuple):
    trace: Trace
    feeds: dict[str, Any] | None
    dims: dict[str, int]


class _Newer(Exception):
    pass


def load_trace(path: Path) -> Saved:
    refuse_stream(path)
    try:
        if path.stat().st_size == 0:
            raise zipfile.BadZipFile("it is empty")
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            index = json.loads(_unpack(archive, layout.INDEX))
            if index["format"] != layout.FORMAT:
                raise ValueError("it is another kind of archive")
            if index["version"] > layout.VERSION:
                raise _Newer(index["version"])
            whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            weights = _stored(whole, archive.getinfo(layout.WEIGHTS))
            return _Reader(path, index, _unpack(archive, layout.MESSAGES), weights).saved()
    except _Newer as newer:
        raise GraphdbgError(
            f"{path} was saved by a newer graphdbg, in format {newer}, and this one reads up to "
            f"format {layout.VERSION}: upgrade graphdbg"
        ) from None
    except OSError as error:
        raise GraphdbgError(f"cannot read {path}: {error.strerror or error}") from None
    except _DAMAGE as error:
        raise GraphdbgError(f"{path} is truncated, damaged or not a saved trace: {error}") from None


def _unpack(archive: zipfile.ZipFile, name: str) -> bytes:
    member, limit = archive.getinfo(name), LARGEST_MEMBER_BYTES[name]
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is packed in an unknown way")
    if member.file_size > limit:
        raise ValueError(f"{name} unpacks to {member.file_size:,} bytes; the limit is {limit:,}")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _stored(whole: memoryview, member: zipfile.ZipInfo) -> memoryview:
    if member.compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{member.filename} is compressed")
    name_length, extra_length = struct.unpack_from("<HH", whole, member.header_offset + 26)
    start = member.header_offset + 30 + name_length + extra_length
    return whole[start : start + member.file_size]


def _text(data: Any) -> str:
    if not isinstance(data, str):
        raise TypeError(f"{data!r} is not text")
    return data.encode().decode()


class _Reader:
    def __init__(self, path: Path, index: Any, messages: bytes, weights: memoryview) -> None:
        self.path, self.index, self.messages, self.weights = path, index, messages, weights
        self.dims = DimTable(index["dims"])
        self.facts = [self._fact(*row) for row in index["facts"]]
        self.tensors = [self._tensor(row) for row in index["tensors"]]
        self.functions: list[Function] = []
        for span, callees in index["functions"]:
            proto = self._message(onnx.FunctionProto, span)
            _refuse_external_data(proto.node)
            self.functions.append(Function(proto, self._callees(callees)))
        self.ops = [self._op(*row) for row in index["ops"]]
        # Made in their first order, which is the order in which an export writes them.
        self.nodes: dict[int, Node] = {}
        self.leaves: dict[int, Value] = {}
        ages = [(row[4], True, i) for i, row in enumerate(index["nodes"])]
        ages += [(row["age"], False, i) for i, row in enumerate(index["leaves"])]
        for _, is_node, i in sorted(ages):
            if is_node:
                self.nodes[i] = self._node(*index["nodes"][i])
            else:
                self.leaves[i] = self._leaf(index["leaves"][i])

    def saved(self) -> Saved:
        index = self.index
        header, outputs = self._interface(index["interface"])
        trace = Trace(self._first_graph(header, outputs), _text(index["name"]))
        rules = {row["name"]: self._rule(row) for row in index["rules"]}
        for row in index["steps"]:
            fault = row["fault"] and _text(row["fault"])
            title, details = _text(row["title"]), dict(row["details"])
            patch = self._patch(row)
            trace.record(rules[row["rule"]], patch, title=title, fault=fault, details=details)
        last = trace.last
        reads = {n: [v.producer for v in last.inputs_of(n) if v] for n in last.nodes}
        graphlib.TopologicalSorter(reads).prepare()
        trace.stop = Stop(index["stop"] or Stop.FINISHED)
        trace.notes = list(map(_text, index["notes"]))
        feeds = index["feeds"] and {name: self._feed(row) for name, row in index["feeds"].items()}
        return Saved(trace, feeds, {name: operator.index(n) for name, n in index["sizes"].items()})

    def _first_graph(self, header: Header, outputs: tuple[Value, ...]) -> Graph:
        nodes = self._wiring(self.index["first"])
        known = {None, *header.inputs}
        for node, inputs in (*nodes.items(), (None, outputs)):
            if any(value not in known and not value.const for value in inputs if value):
                raise ValueError("a value is read that nothing produces")
            known.update(node.outputs if node else ())
        return Graph(header, nodes, outputs)

    @staticmethod
    def _rule(row: Any) -> RuleInfo:
        texts = (_text(row[key]) for key in ("name", "doc", "formula", "location", "source"))
        name, doc, formula, location, source = texts
        return RuleInfo(name, doc, formula, location, source, bool(row["cleanup"]))

    def _bytes(self, span: Any) -> bytes:
        offset, length = span
        return self.messages[offset : offset + length]

    def _message(self, kind: type[_M], span: Any) -> _M:
        return kind.FromString(self._bytes(span))

    def _optional(self, kind: type[_M], span: Any) -> _M | None:
        return None if span is None else self._message(kind, span)

    def _feed(self, row: Any) -> Any:
        if isinstance(row, list):
            return [self._feed(item) for item in row]
        return None if row is None else self.tensors[row].array

    def _fact(self, dtype: int, shape: Any, elements: Any, container: Any) -> Fact:
        def element(data: Any) -> Any:
            return data if isinstance(data, bool | float) else self.dims.decode(data)

        return Fact(
            DType(dtype),
            None if shape is None else tuple(map(self.dims.decode, shape)),
            None if elements is None else tuple(map(element, elements)),
            container and self._message(onnx.TypeProto, container).SerializeToString(),
        )

    def _tensor(self, row: Any) -> Tensor:
        if "message" in row:
            proto = self._message(onnx.TensorProto, row["message"])
            if is_external(proto):
                raise ValueError("a tensor refers to another file")
            return Tensor.from_proto(proto)
        dtype, shape, offset = DType(row["dtype"]), tuple(row["shape"]), row["offset"]
        if not (dtype.is_float or dtype.is_int):
            raise ValueError(f"{dtype} is no type for raw weights")
        array = np.frombuffer(self.weights, dtype.numpy, math.prod(shape), offset).reshape(shape)
        return Tensor(dtype, array.shape, lambda: array, identity=(self.path, offset, dtype, shape))

    def _callees(self, rows: Any) -> dict[FunctionId, Function]:
        return {(domain, name, overload): self.functions[i] for domain, name, overload, i in rows}

    def _op(
        self, type: str, domain: str, version: int, spans: Any, function: Any, callees: Any
    ) -> Op:
        attributes = [self._message(onnx.AttributeProto, span) for span in spans]
        _refuse_external_data([onnx.NodeProto(attribute=attributes)])
        body = None if function is None else self.functions[function]
        version = operator.index(version)
        return Op(_text(type), _text(domain), version, attributes, body, self._callees(callees))

    def _leaf(self, row: Any) -> Value:
        if "const" in row:
            tensor = self.tensors[row["const"]]
            value = Value(_text(row["name"]), tensor.fact, const=tensor)
            if (node := self._optional(onnx.NodeProto, row["node"])) and not tensor.identity:
                node.MergeFrom(onnx.helper.make_node("Constant", [], [""], value=tensor.to_proto()))
                value.proto = node
        else:
            value = Value(_text(row["name"]), self.facts[row["fact"]])
            value.default = None if row["default"] is None else self.tensors[row["default"]]
        value.info = self._optional(onnx.ValueInfoProto, row["info"])
        return value

    def _node(
        self, name: str, stem: str, op: int, order: int, age: int, metadata: Any, outputs: Any
    ) -> Node:
        if not outputs:
            raise ValueError(f"the node {name!r} has no outputs")
        facts = [(_text(output), self.facts[fact]) for output, fact, _ in outputs]
        proto = self._optional(onnx.NodeProto, metadata)
        node = Node(_text(name), self.ops[op], facts, operator.index(order), proto, _text(stem))
        for value, (_, _, info) in zip(node.outputs, outputs, strict=True):
            value.info = self._optional(onnx.ValueInfoProto, info)
        return node

    def _value(self, row: Any) -> Value:
        return self.nodes[row[0]].outputs[row[1]] if isinstance(row, list) else self.leaves[row]

    def _values(self, rows: Any) -> tuple[Value, ...]:
        return tuple(map(self._value, rows))

    def _wiring(self, rows: Any) -> dict[Node, Inputs]:
        return {
            self.nodes[node]: tuple(None if row is None else self._value(row) for row in inputs)
            for node, *inputs in rows
        }

    def _patch(self, row: Any) -> Patch:
        shunts = {
            (None if node is None else self.nodes[node], abs(slot)): self._value(new)
            for node, slot, new in row["shunts"]
        }
        drops = tuple(self.nodes[node] for node in row["drops"])
        interface = row["interface"] and self._interface(row["interface"])
        return Patch(self._wiring(row["nodes"]), shunts, drops, interface)

    def _interface(self, row: Any) -> Interface:
        ports = zip(row["ports"], row["outputs"], strict=True)
        header = Header(
            self._values(row["inputs"]),
            tuple(Port(_text(n), self._optional(onnx.ValueInfoProto, i)) for (n, i), _ in ports),
            {domain: operator.index(version) for domain, version in row["opsets"].items()},
            _text(row["name"]),
            self._optional(onnx.ModelProto, row["model"]),
            self._values(row["spare_constants"]),
            tuple(self.functions[i] for i in row["spare_functions"]),
            (self.path,),
        )
        return Interface(header, self._values(row["outputs"]))


def _refuse_external_data(nodes: Any) -> None:
    if any(map(is_external, subgraphs.all_tensors(nodes))):
        raise ValueError("a tensor refers to another file")
