"""An ONNX model becomes a graph. What the graph has no use for is kept, to be written back."""

from __future__ import annotations

import graphlib
from collections.abc import Hashable, Iterable
from pathlib import Path

import onnx

from graphdbg.errors import GraphdbgError
from graphdbg.formats.external_data import ExternalData, is_external
from graphdbg.formats.onnx_file import read_model
from graphdbg.graph import (
    Fact,
    Graph,
    Header,
    Inputs,
    Node,
    Op,
    Port,
    Tensor,
    Value,
    protos,
    subgraphs,
)
from graphdbg.graph.inference import infer
from graphdbg.graph.names import Names
from graphdbg.graph.nodes import facts_of
from graphdbg.graph.operators import Function, FunctionId, with_callees

# Before this, every initializer had to be listed as an input, and was a constant all the same.
FIRST_IR_WITH_OVERRIDES = 4

_DEEPEST_CALLS = 64


def load_onnx(path: Path | str) -> Graph:
    """The graph in an ONNX file, binary or text. External data is not read."""
    path = Path(path)
    model = read_model(path)
    try:
        return from_model(model, path)
    except GraphdbgError as error:
        raise GraphdbgError(f"{path}: {error}") from None


def from_model(model: onnx.ModelProto, path: Path | None = None) -> Graph:
    """The graph of `model`, which must not change afterwards. `path` locates external data."""
    return _Reader(model, path).graph()


class _Reader:
    def __init__(self, model: onnx.ModelProto, path: Path | None) -> None:
        self.model, self.path = model, path
        self.external = ExternalData(path)
        self.opsets = protos.opsets_of(model.opset_import)
        self.values: dict[str, Value] = {}
        self.nodes: dict[Node, Inputs] = {}
        self.declared = {info.name: info for info in (*model.graph.output, *model.graph.value_info)}
        self.functions = self._read_functions()
        self._ops: dict[Hashable, Op] = {}
        self._small_constants: dict[bytes, Tensor] = {}
        self._node_names = Names()

    def graph(self) -> Graph:
        source = self.model.graph
        inputs = self._read_inputs_and_initializers()
        self._read_nodes()
        for info in source.value_info:
            if (value := self.values.get(info.name)) and value.info is None:
                value.info = info
        if not source.output:
            raise GraphdbgError("the graph has no outputs")
        for info in source.output:
            if info.name not in self.values:
                raise GraphdbgError(f"nothing produces the output {info.name!r}")
        outputs = [self.values[info.name] for info in source.output]
        read = {value for values in (outputs, *self.nodes.values()) for value in values}
        named = (f for op in self._ops.values() for f in (op.function, *op.callees.values()))
        called = set(with_callees(named))
        header = Header(
            inputs,
            tuple(Port(info.name, info) for info in source.output),
            self.opsets,
            source.name,
            self.model,
            tuple(value for value in self.values.values() if value.const and value not in read),
            tuple(function for function in self.functions.values() if function not in called),
            (self.path, *self.external.files.values()) if self.path else (),
            self.external.missing,
        )
        return Graph(header, self.nodes, outputs)

    def _define(self, value: Value) -> None:
        if self.values.setdefault(value.name, value) is not value:
            raise GraphdbgError(f"the value {value.name!r} is defined twice")

    def _read_inputs_and_initializers(self) -> tuple[Value, ...]:
        source = self.model.graph
        initializers = {proto.name: self.external.tensor(proto) for proto in source.initializer}
        listed = {info.name: info for info in source.input}
        inputs = []
        for name, info in listed.items():
            if name not in initializers or self.model.ir_version >= FIRST_IR_WITH_OVERRIDES:
                value = Value(name, Fact.from_proto(info.type))
                value.info, value.default = info, initializers.pop(name, None)
                self._define(value)
                inputs.append(value)
        for name, tensor in initializers.items():
            self._define(Value(name, tensor.fact, const=tensor))
        for sparse in source.sparse_initializer:
            self._read_constant(sparse.values.name, protos.sparse_tensor(sparse), sparse)
        return tuple(inputs)

    def _read_constant(
        self, name: str, tensor: Tensor, proto: onnx.NodeProto | onnx.SparseTensorProto
    ) -> None:
        value = Value(name, tensor.fact, const=tensor)
        value.proto = proto
        self._define(value)

    def _constant_node_tensor(self, proto: onnx.NodeProto) -> Tensor:
        attributes = proto.attribute
        if len(attributes) == 1 and is_external(attributes[0].t):
            return self.external.tensor(attributes[0].t)
        # Exporters repeat a few tiny constants thousands of times.
        key = b"".join([attribute.SerializeToString() for attribute in attributes])
        tensor = self._small_constants.get(key)
        if tensor is None or len(proto.output) != 1:
            tensor = protos.constant_node_tensor(proto)
            if len(key) < 256:
                self._small_constants[key] = tensor
        return tensor

    def _op(self, proto: onnx.NodeProto) -> Op:
        key = (*protos.callee_id(proto), *[a.SerializeToString() for a in proto.attribute])
        op = self._ops.get(key)
        if op is None:
            self._embed_data([proto])
            op = self._ops[key] = protos.read_op(proto, self.opsets, self.functions)
        return op

    def _read_nodes(self) -> None:
        early: list[onnx.NodeProto] = []
        for proto in self.model.graph.node:
            if protos.is_constant_node(proto):
                tensor = self._constant_node_tensor(proto)
                self._read_constant(proto.output[0], tensor, proto)
            elif not self._read_node(proto):
                early.append(proto)
        for proto in self._sorted(early):
            self._read_node(proto)

    def _read_node(self, proto: onnx.NodeProto) -> bool:
        """False if the node reads a value that is not defined yet."""
        op, values = self._op(proto), self.values
        try:
            inputs = tuple([values[n] if n else None for n in (*proto.input, *op.captures)])
        except KeyError:
            return False
        names = proto.output[:]
        if not names:
            raise GraphdbgError(f"the {op.type} node {proto.name!r} has no outputs")
        facts = infer(op, facts_of(inputs), len(names))
        name = self._node_names.fresh(proto.name or names[0] or op.type)
        node = Node(name, op, zip(names, facts, strict=True), len(self.nodes), proto)
        self.nodes[node] = inputs
        for value in node.outputs:
            if value.name:
                self._define(value)
            # Declared shapes are often wrong. The dtype is taken where nothing else is known.
            if value.fact == Fact() and value.name in self.declared:
                value.fact = Fact(Fact.from_proto(self.declared[value.name].type).dtype)
        return True

    def _sorted(self, early: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
        """Nodes that stand before their producers in the file, in an order that works."""
        maker = {name: index for index, proto in enumerate(early) for name in proto.output}
        sorter: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
        for index, proto in enumerate(early):
            read = (*proto.input, *self._op(proto).captures)
            awaited = [name for name in read if name and name not in self.values]
            for name in awaited:
                if name not in maker:
                    raise GraphdbgError(f"nothing produces {name!r}, which {_called(proto)} reads")
            sorter.add(index, *(maker[name] for name in awaited))
        try:
            return [early[index] for index in sorter.static_order()]
        except graphlib.CycleError as error:
            cycle = [_called(early[index]) for index in error.args[1]]
            shown = cycle if len(cycle) <= 8 else [*cycle[:6], "...", cycle[-1]]
            raise GraphdbgError(f"the graph has a cycle: {' -> '.join(shown)}") from None

    def _read_functions(self) -> dict[FunctionId, Function]:
        sources = {(f.domain, f.name, f.overload): f for f in self.model.functions}
        calls = {
            key: [c for c in map(protos.callee_id, subgraphs.all_nodes(proto.node)) if c in sources]
            for key, proto in sources.items()
        }
        functions: dict[FunctionId, Function] = {}
        depth: dict[FunctionId, int] = {}
        try:
            for key in graphlib.TopologicalSorter(calls).static_order():
                depth[key] = 1 + max((depth[callee] for callee in calls[key]), default=0)
                if depth[key] > _DEEPEST_CALLS:
                    raise GraphdbgError(f"functions are nested more than {_DEEPEST_CALLS} deep")
                self._embed_data(sources[key].node)
                functions[key] = Function(sources[key], {c: functions[c] for c in calls[key]})
        except graphlib.CycleError as error:
            raise GraphdbgError(f"the function {error.args[1][0][1]!r} calls itself") from None
        return functions

    def _embed_data(self, nodes: Iterable[onnx.NodeProto]) -> None:
        """Bodies and attributes go to the runtime as they are, so they must hold their own data."""
        for tensor in subgraphs.all_tensors(nodes):
            self.external.embed(tensor)


def _called(proto: onnx.NodeProto) -> str:
    return f"{proto.op_type} {proto.name or ''.join(proto.output[:1])!r}"
