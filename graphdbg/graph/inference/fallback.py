"""Facts from ONNX's own inference, one node at a time."""

from __future__ import annotations

import numpy as np
import onnx

from graphdbg.graph import protos, subgraphs
from graphdbg.graph.dims import Dim, is_fixed, unknown
from graphdbg.graph.facts import Fact
from graphdbg.graph.operators import Op
from graphdbg.graph.params import Facts

_REJECTIONS = (
    onnx.shape_inference.InferenceError,
    onnx.checker.ValidationError,
    *(ValueError, RuntimeError, IndexError, OverflowError),
)


def ask_onnx(op: Op, inputs: Facts, outputs: int) -> tuple[Fact, ...]:
    try:
        return _inferred(op, inputs, outputs)
    except _REJECTIONS:
        return ()


def is_malformed(op: Op, inputs: Facts, outputs: int) -> bool:
    """Whether ONNX rejects such a node, for its attributes or its inputs."""
    if op.schema is None:
        return not op.domain and not op.function
    if not op.schema.has_inputs(inputs[: len(inputs) - len(op.captures)]):
        return True
    if "broadcast" in op.schema.attribute_types:  # Before opset 7, it followed other rules.
        return True
    try:
        _inferred(op, inputs, outputs)
    except _REJECTIONS:
        return True
    return False


def _inferred(op: Op, inputs: Facts, outputs: int) -> tuple[Fact, ...]:
    if op.schema is None or any(f and not f.dtype and not f.container for f in inputs):
        return ()
    tokens: dict[Dim, str] = {}

    def token(dim: Dim) -> str:
        return tokens.setdefault(dim, f"graphdbg_dim_{len(tokens)}")

    names = [f"graphdbg_in_{slot}" if fact else "" for slot, fact in enumerate(inputs)]
    given = {name: fact for name, fact in zip(names, inputs, strict=True) if fact}
    writer = protos.NodeWriter({op.domain: op.version})
    node = writer.node(op, names, [f"graphdbg_out_{index}" for index in range(outputs)])
    _forget_declared_shapes(node)
    data = {
        name: onnx.numpy_helper.from_array(
            np.array(fact.elements, fact.dtype.numpy).reshape(fact.shape)
        )
        for name, fact in given.items()
        if is_fixed(fact.elements) and is_fixed(fact.shape)
    }
    types = onnx.shape_inference.infer_node_outputs(
        op.schema.native,
        node,
        {name: fact.to_proto(token) for name, fact in given.items()},
        data,
        opset_imports=protos.opset_imports(writer.opsets),
    )
    dims = {name: dim for dim, name in tokens.items()}
    return tuple(
        Fact.from_proto(types[name], lambda name: dims.get(name) or unknown())
        if name in types
        else Fact()
        for name in node.output
    )


def _forget_declared_shapes(node: onnx.NodeProto) -> None:
    """ONNX would believe the shapes that a body declares, and tools write wrong ones."""
    for inner in subgraphs.all_nodes([node]):
        for body in subgraphs.bodies(inner.attribute):
            del body.value_info[:]
            for info in (*body.input, *body.output):
                if info.type.HasField("tensor_type"):
                    info.type.tensor_type.ClearField("shape")
