"""Nodes and functions as ONNX messages, and back. Files are `graphdbg.formats`' business."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
import onnx
from onnx import helper

from graphdbg.errors import GraphdbgError
from graphdbg.graph import subgraphs
from graphdbg.graph.dtypes import DType
from graphdbg.graph.names import Names
from graphdbg.graph.operators import FUSED_DOMAIN, Function, FunctionId, Op
from graphdbg.graph.tensors import Array, Tensor

# Parts two bodies of one fused operator, such as those for f16 and f32: Silu, Silu__2.
_VARIANT = "__"

_LARGEST_SPARSE_SIZE = 1 << 30

_CONSTANT_DTYPES = {"float": DType.F32, "int": DType.I64, "string": DType.STRING}


def canonical_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def opsets_of(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {canonical_domain(entry.domain): entry.version for entry in imports}


def opset_imports(opsets: Mapping[str, int]) -> list[onnx.OperatorSetIdProto]:
    return [helper.make_opsetid(domain, version) for domain, version in opsets.items()]


def callee_id(node: onnx.NodeProto) -> FunctionId:
    return node.domain, node.op_type, node.overload


def read_op(
    node: onnx.NodeProto, opsets: Mapping[str, int], functions: Mapping[FunctionId, Function]
) -> Op:
    domain, op_type = canonical_domain(node.domain), node.op_type
    function = functions.get(callee_id(node))
    if function and domain == FUSED_DOMAIN:
        op_type = op_type.partition(_VARIANT)[0]
    called = map(callee_id, list(subgraphs.all_nodes([node]))[1:])
    callees = {key: functions[key] for key in called if key in functions}
    return Op(op_type, domain, opsets.get(domain, 1), node.attribute, function, callees)


def body_key(function: Function) -> Hashable:
    """What a function computes, whichever names an export gave to it and to those it calls."""

    def node_key(node: onnx.NodeProto) -> Hashable:
        callee = function.callees.get(callee_id(node))
        attributes = tuple(attribute.SerializeToString() for attribute in node.attribute)
        what = body_key(callee) if callee else callee_id(node)
        return what, tuple(node.input), tuple(node.output), attributes

    proto = function.proto
    return tuple(proto.input), tuple(proto.output), tuple(map(node_key, proto.node))


def is_constant_node(node: onnx.NodeProto) -> bool:
    return node.op_type == "Constant" and not canonical_domain(node.domain)


def constant_node_tensor(node: onnx.NodeProto) -> Tensor:
    if len(node.attribute) != 1 or len(node.output) != 1:
        raise GraphdbgError(f"the Constant node {node.name!r} needs one attribute and one output")
    attribute = node.attribute[0]
    if attribute.name == "value":
        return Tensor.from_proto(attribute.t)
    if attribute.name == "sparse_value":
        return sparse_tensor(attribute.sparse_tensor)
    dtype = _CONSTANT_DTYPES.get(attribute.name.removeprefix("value_").removesuffix("s"))
    if dtype is None:
        raise GraphdbgError(f"the Constant node {node.name!r} has no value")
    data = helper.get_attribute_value(attribute)
    return Tensor.of(np.char.decode(data) if dtype == DType.STRING else data, dtype)


def sparse_tensor(proto: onnx.SparseTensorProto) -> Tensor:
    values, shape = Tensor.from_proto(proto.values), tuple(proto.dims)

    def read() -> Array:
        if tensor.size > _LARGEST_SPARSE_SIZE:
            raise GraphdbgError(
                f"the sparse constant {proto.values.name!r} has {tensor.size:,} elements; "
                f"the limit is {_LARGEST_SPARSE_SIZE:,}"
            )
        indices = Tensor.from_proto(proto.indices).array
        dense = np.zeros(shape, values.dtype.numpy)
        flat = indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), shape)
        dense.flat[flat] = values.array
        return dense

    tensor = Tensor(values.dtype, shape, read, identity=proto.SerializeToString())
    return tensor


class NodeWriter:
    """Writes nodes, and gathers the functions and opsets that they need, callees first."""

    def __init__(self, opsets: Mapping[str, int] | None = None, names: Names | None = None) -> None:
        self.opsets = dict(opsets or {})
        self.functions: list[onnx.FunctionProto] = []
        self.by_id: dict[FunctionId, Function] = {}
        self._names = names or Names()
        self._written: dict[bytes, str] = {}

    def node(
        self,
        op: Op,
        inputs: Sequence[str],
        outputs: Sequence[str],
        into: onnx.NodeProto | None = None,
    ) -> onnx.NodeProto:
        """`inputs` ends with the names of the values that the operator's bodies capture."""
        node = onnx.NodeProto() if into is None else into
        node.op_type = self.function(op.function) if op.function else op.type
        if op.domain:
            node.domain = op.domain
        if op.function and op.function.proto.overload:
            node.overload = op.function.proto.overload
        explicit = len(inputs) - len(op.captures)
        node.input.extend(inputs[:explicit])
        node.output.extend(outputs)
        node.attribute.extend(op.attributes)
        self.opsets.setdefault(op.domain, op.version)
        if op.has_bodies:
            renames = dict(zip(op.captures, inputs[explicit:], strict=True))
            self._names.taken |= {*inputs, *subgraphs.inner_names(op.attributes)}
            subgraphs.rename_captures(node, renames, self._names)
            for body in subgraphs.bodies(node.attribute):
                self._link(body.node, op.callees)
        return node

    def function(self, function: Function) -> str:
        """Add `function` unless it is there, and give the name that calls it."""
        if function.digest not in self._written:
            proto = onnx.FunctionProto()
            proto.CopyFrom(function.proto)
            for domain, version in ({proto.domain: 1} | opsets_of(proto.opset_import)).items():
                self.opsets.setdefault(domain, version)
            self._link(proto.node, function.callees)
            variant = 1
            while (proto.domain, proto.name, proto.overload) in self.by_id:
                variant += 1
                proto.name = f"{function.proto.name}{_VARIANT}{variant}"
            self.by_id[proto.domain, proto.name, proto.overload] = function
            self._written[function.digest] = proto.name
            self.functions.append(proto)
        return self._written[function.digest]

    def _link(
        self, nodes: Iterable[onnx.NodeProto], callees: Mapping[FunctionId, Function]
    ) -> None:
        for node in subgraphs.all_nodes(nodes):
            if callee := callees.get(callee_id(node)):
                node.op_type = self.function(callee)
            self.opsets.setdefault(canonical_domain(node.domain), 1)
