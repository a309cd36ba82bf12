"""A graph becomes an ONNX model, with all that its file held besides."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import onnx
from google.protobuf.message import Message
from onnx import helper

from graphdbg.errors import GraphdbgError
from graphdbg.formats.external_data import is_external
from graphdbg.formats.files import atomic_write, refuse_overwrite
from graphdbg.formats.onnx_file import serialized
from graphdbg.formats.onnx_reader import FIRST_IR_WITH_OVERRIDES
from graphdbg.formats.opsets import at_one_opset
from graphdbg.graph import DType, Graph, Node, Tensor, Value, protos, subgraphs
from graphdbg.graph.names import Names

_FIRST_IR_WITH_FUNCTIONS = 8
_MOST_EMBEDDED_BYTES = 1_800_000_000
_SMALLEST_EXTERNAL_BYTES = 1024
_PAGE = 4096

TensorWriter = Callable[[Tensor, str], onnx.TensorProto]


def to_model(graph: Graph, write_tensor: TensorWriter = Tensor.to_proto) -> onnx.ModelProto:
    """`graph` as a message. `write_tensor` makes each initializer; by default it holds its data."""
    return _Writer(at_one_opset(graph), write_tensor).model()


def save_onnx(graph: Graph, path: Path | str, protected: Iterable[Path] = ()) -> None:
    """Write `graph`. Weights go to `<path>.data` if they were external, or are too many for one."""
    path = Path(path)
    graph.require_data()
    protected = (*protected, *graph.header.files)
    refuse_overwrite(path, protected)
    values = (*graph.inputs, *graph.constants(), *graph.header.spare_constants)
    tensors = [tensor for value in values if (tensor := value.const or value.default)]
    was_external = any(tensor.proto is not None and is_external(tensor.proto) for tensor in tensors)
    with ExitStack() as stack:
        file = stack.enter_context(atomic_write(path, protected))
        if was_external or sum(tensor.nbytes for tensor in tensors) > _MOST_EMBEDDED_BYTES:
            data_path = path.with_name(path.name + ".data")
            data = stack.enter_context(atomic_write(data_path, protected))
            model = to_model(graph, lambda tensor, name: _spill(tensor, name, data, data_path.name))
        else:
            model = to_model(graph)
        file.write(serialized(model, path))
        file.flush()


def _spill(tensor: Tensor, name: str, data: BinaryIO, location: str) -> onnx.TensorProto:
    if tensor.nbytes < _SMALLEST_EXTERNAL_BYTES or tensor.dtype == DType.STRING:
        return tensor.to_proto(name)
    data.write(bytes(-data.tell() % _PAGE))
    offset = data.tell()
    if tensor.dtype.is_float or tensor.dtype.is_int:
        data.write(tensor.raw_bytes())
    else:
        data.write(onnx.numpy_helper.from_array(tensor.array).raw_data)
    proto = onnx.TensorProto(name=name, data_type=tensor.dtype, dims=tensor.shape)
    if tensor.proto is not None:
        _copy_fields(tensor.proto, proto, only=("doc_string", "metadata_props"))
    proto.data_location = onnx.TensorProto.EXTERNAL
    entries = {"location": location, "offset": offset, "length": data.tell() - offset}
    for key, entry in entries.items():
        proto.external_data.add(key=key, value=str(entry))
    return proto


def copy_metadata(source: onnx.ModelProto, target: onnx.ModelProto) -> None:
    """Copy what a model says besides its operators, weights, interface and opsets."""
    _copy_fields(source, target, skip=("graph", "opset_import", "functions"))
    kept = ("doc_string", "metadata_props", "quantization_annotation")
    _copy_fields(source.graph, target.graph, only=kept)


def _copy_fields(
    source: Any, target: Any, *, only: Collection[str] = (), skip: Collection[str] = ()
) -> None:
    for name in only or [f.name for f in source.DESCRIPTOR.fields if f.name not in skip]:
        content = getattr(source, name)
        if hasattr(content, "extend"):
            getattr(target, name).extend(content)
        elif source.HasField(name) and isinstance(content, Message):
            getattr(target, name).CopyFrom(content)
        elif source.HasField(name):
            setattr(target, name, content)


class _Writer:
    def __init__(self, graph: Graph, write_tensor: TensorWriter) -> None:
        self.graph, self.header, self.write_tensor = graph, graph.header, write_tensor
        self.nodes = graph.sorted_nodes()
        self.constants = sorted({*graph.constants(), *self.header.spare_constants}, key=_age)
        self.out = onnx.ModelProto()
        self.names = Names()
        self.name_of = self._name_values()
        self.node_names = Names()
        self.node_writer = protos.NodeWriter(self.header.opsets, self.names)

    def _name_values(self) -> dict[Value, str]:
        """Inputs and outputs keep their names. An inner value yields to them and to bodies."""
        name_of = {value: self.names.fresh(value.name) for value in self.graph.inputs}
        for name, value in self.graph.named_outputs.items():
            if name in self.names.taken and name_of.get(value) != name:
                raise GraphdbgError(f"the output {name!r} has the name of a different input")
            self.names.taken.add(name)
            name_of.setdefault(value, name)
        for node in self.nodes:
            if node.op.has_bodies:
                self.names.taken |= subgraphs.inner_names(node.op.attributes)
        for value in (*self.constants, *(v for node in self.nodes for v in node.outputs)):
            if value not in name_of:
                wanted = value.name or value.const or self.graph.uses(value)
                name_of[value] = self.names.fresh(value.name or "value") if wanted else ""
        return name_of

    def model(self) -> onnx.ModelProto:
        out, source = self.out, self.header.model
        if source is None:
            out.producer_name = "graphdbg"
            imports = protos.opset_imports(self.header.opsets)
            out.ir_version = max(
                helper.find_min_ir_version_for(imports, True), FIRST_IR_WITH_OVERRIDES
            )
        else:
            copy_metadata(source, out)
        out.graph.name = self.header.name or "graph"
        self._write_nodes_and_constants()
        for function in self.header.spare_functions:
            self.node_writer.function(function)
        out.functions.extend(self.node_writer.functions)
        if out.functions:
            out.ir_version = max(out.ir_version, _FIRST_IR_WITH_FUNCTIONS)
        self._write_interface()
        out.opset_import.extend(protos.opset_imports(self.node_writer.opsets))
        return out

    def _write_nodes_and_constants(self) -> None:
        out = self.out.graph
        # A Constant node stays one, and is written just before the first node that is younger.
        pending = [value for value in reversed(self.constants) if not self._as_initializer(value)]
        unwritten = set(pending)
        for value in self.constants:
            if value not in unwritten:
                self._write_constant(value)
        for node in self.nodes:
            due = [value for value in self.graph.inputs_of(node) if value in unwritten]
            while pending and pending[-1].id < node.id:
                due.append(pending.pop())
            for value in sorted(unwritten.intersection(due), key=_age):
                self._write_constant(value)
                unwritten.remove(value)
            self._write_node(node)
        for value in sorted(unwritten, key=_age):
            self._write_constant(value)
        for name, value in self.graph.named_outputs.items():
            if self.name_of[value] != name:
                out.node.append(helper.make_node("Identity", [self.name_of[value]], [name]))

    @staticmethod
    def _as_initializer(value: Value) -> bool:
        if not isinstance(value.proto, onnx.NodeProto):
            return True
        return is_external(value.proto.attribute[0].t)

    def _write_constant(self, value: Value) -> None:
        out, name = self.out.graph, self.name_of[value]
        if isinstance(value.proto, onnx.SparseTensorProto):
            out.sparse_initializer.append(value.proto)
            out.sparse_initializer[-1].values.name = name
        elif value.proto is not None and not self._as_initializer(value):
            out.node.append(value.proto)
            out.node[-1].output[0] = name
            if value.proto.name:
                out.node[-1].name = self.node_names.fresh(value.proto.name)
        elif value.const is not None:
            out.initializer.append(self.write_tensor(value.const, name))

    def _write_node(self, node: Node) -> None:
        inputs = [self.name_of[value] if value else "" for value in self.graph.inputs_of(node)]
        outputs = [self.name_of[value] for value in node.outputs]
        proto = self.node_writer.node(node.op, inputs, outputs, self.out.graph.node.add())
        if node.proto is None or node.proto.name or node.name != node.stem:
            proto.name = self.node_names.fresh(node.name)
        if node.proto is not None:
            kept = ("doc_string", "metadata_props", "device_configurations")
            _copy_fields(node.proto, proto, only=kept if node.name == node.stem else kept[:2])

    def _write_interface(self) -> None:
        out = self.out.graph
        for value in self.graph.inputs:
            out.input.append(_declaration(value.name, value, value.info))
            if value.default is not None:
                out.initializer.append(self.write_tensor(value.default, value.name))
        if self.out.ir_version < FIRST_IR_WITH_OVERRIDES:
            for tensor in out.initializer:
                out.input.append(
                    helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
                )
        for port, value in zip(self.header.ports, self.graph.outputs, strict=True):
            out.output.append(_declaration(port.name, value, port.info))
        inputs = set(self.graph.inputs)
        for value, name in self.name_of.items():
            if value.info is not None and value not in inputs:
                out.value_info.append(_declaration(name, value, value.info))


def _age(value: Value) -> int:
    return value.id


def _declaration(name: str, value: Value, info: onnx.ValueInfoProto | None) -> onnx.ValueInfoProto:
    declared = onnx.ValueInfoProto()
    if info is not None:
        declared.CopyFrom(info)
    elif value.dtype or value.fact.container:
        declared.type.CopyFrom(value.fact.to_proto())
    declared.name = name
    return declared
