"""The model of one node, which is what a backend runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import onnx

from graphdbg.evaluate.data import type_of
from graphdbg.graph import Op, protos, subgraphs
from graphdbg.graph.schemas import schema_of

# Every supported onnxruntime reads these. A model's own may be newer than it knows.
_WELL_KNOWN_OPSET = 21
_WELL_KNOWN_IR = 10


def one_node_model(op: Op, inputs: Sequence[Any], outputs: int, sized: bool) -> onnx.ModelProto:
    """A model that applies `op` to tensors of the types of `inputs`, of any size unless `sized`."""
    model = onnx.ModelProto(ir_version=_WELL_KNOWN_IR)
    graph = model.graph
    graph.name = "node"
    names = ["" if data is None else f"input {slot}" for slot, data in enumerate(inputs)]
    for name, data in zip(names, inputs, strict=True):
        if name:
            graph.input.add(name=name, type=type_of(data, sized))
    results = [graph.output.add(name=f"output {index}").name for index in range(outputs)]
    writer = protos.NodeWriter({"": _WELL_KNOWN_OPSET, op.domain: op.version})
    node = writer.node(op, names, results, graph.node.add())
    if not op.domain and not op.callees:
        writer.opsets[""] = _oldest_equal_opset(node, op.version)
    model.functions.extend(writer.functions)
    model.opset_import.extend(protos.opset_imports(writer.opsets))
    return model


def _oldest_equal_opset(node: onnx.NodeProto, version: int) -> int:
    """The opset nearest to a well-known one at which `node` means what it does at `version`."""
    standard = [inner for inner in subgraphs.all_nodes([node]) if not inner.domain]
    schemas = filter(None, (schema_of("", inner.op_type, version) for inner in standard))
    return max([min(version, _WELL_KNOWN_OPSET), *(schema.since for schema in schemas)])
