"""Function bodies: from a graph, and back into expressions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import onnx
from onnx import helper

from graphdbg.errors import GraphdbgError
from graphdbg.graph import protos, subgraphs
from graphdbg.graph.builder import Builder
from graphdbg.graph.dtypes import DType
from graphdbg.graph.expr import Expr, call
from graphdbg.graph.graph import Graph
from graphdbg.graph.names import Names
from graphdbg.graph.nodes import Inputs, Node, Value, constant
from graphdbg.graph.operators import Function, Op
from graphdbg.graph.tensors import Tensor

# Until then, a Constant node holds floats only.
_FIRST_OPSET_WITH_ANY_CONSTANT = 9


def function_of(body: Graph, domain: str, attribute_names: Iterable[str] = ()) -> Function:
    """`body` as a function of its own name. It declares the attributes, and does not read them."""
    unique = Names([*(value.name for value in body.inputs), *body.named_outputs])
    name_of: dict[Value, str] = {value: value.name for value in body.inputs}
    name_of |= {v: name for name, v in body.named_outputs.items() if v.producer}
    writer = protos.NodeWriter({"": body.header.opsets[""]})
    nodes = []
    for value in body.constants():
        assert value.const is not None
        name_of[value] = unique.fresh("const")
        nodes += _constant_nodes(value.const, name_of[value], body.header.opsets[""], unique)
    for node in body.sorted_nodes():
        name_of |= {v: unique.fresh(v.name) for v in node.outputs if v not in name_of}
        inputs = [name_of[value] if value else "" for value in body.inputs_of(node)]
        nodes.append(writer.node(node.op, inputs, [name_of[value] for value in node.outputs]))
    for name, value in body.named_outputs.items():
        if name_of[value] != name:
            nodes.append(helper.make_node("Identity", [name_of[value]], [name]))
    proto = helper.make_function(
        domain,
        body.header.name,
        [value.name for value in body.inputs],
        list(body.named_outputs),
        nodes,
        protos.opset_imports(writer.opsets),
        list(attribute_names),
    )
    return Function(proto, writer.by_id)


def _constant_nodes(tensor: Tensor, name: str, opset: int, unique: Names) -> list[onnx.NodeProto]:
    if tensor.dtype.is_float or opset >= _FIRST_OPSET_WITH_ANY_CONSTANT:
        return [helper.make_node("Constant", [], [name], value=tensor.to_proto())]
    floats, source = Tensor.of(tensor.array, DType.F64), unique.fresh(name)
    cast = helper.make_node("Cast", [source], [name], to=tensor.dtype)
    return [*_constant_nodes(floats, source, opset, unique), cast]


def inline(operator: Op, inputs: Sequence[Expr | None]) -> tuple[Expr, ...]:
    """The outputs of a function call, as its body computes them from `inputs`."""
    assert operator.function is not None
    body = operator.function.proto
    opsets = protos.opsets_of(body.opset_import)
    given = {a.name: a for a in (*body.attribute_proto, *operator.attributes)}
    scope: dict[str, Expr | None] = dict.fromkeys(["", *body.input])
    scope.update(zip(body.input, inputs, strict=False))
    try:
        for template in body.node:
            node = _with_attributes(template, given)
            if protos.is_constant_node(node):
                scope[node.output[0]] = constant(protos.constant_node_tensor(node))
                continue
            inner = protos.read_op(node, opsets, operator.function.callees)
            operands = [scope[name] for name in (*node.input, *inner.captures)]
            results = call(inner, *operands, outputs=len(node.output)).results()
            scope.update((n, result) for n, result in zip(node.output, results, strict=False) if n)
        outputs = [scope[name] for name in body.output]
    except KeyError as error:
        raise GraphdbgError(f"in the function {body.name!r}, nothing produces {error}") from None
    return tuple(output for output in outputs if output is not None)


def lower_call(
    operator: Op, inputs: Sequence[Value | None]
) -> tuple[dict[Node, Inputs], list[Value]]:
    """The nodes of a function's body on `inputs`, producers first, and the values that it gives."""
    builder = Builder({})
    return builder.nodes, [builder.lower(result) for result in inline(operator, inputs)]


def _with_attributes(
    template: onnx.NodeProto, given: dict[str, onnx.AttributeProto]
) -> onnx.NodeProto:
    """A node of a function body, with the caller's attributes in place of references to them."""
    node = onnx.NodeProto()
    node.CopyFrom(template)
    for inner in subgraphs.all_nodes([node]):
        for attribute in [a for a in inner.attribute if a.ref_attr_name]:
            name = attribute.name
            if attribute.ref_attr_name in given:
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
            else:
                inner.attribute.remove(attribute)
    return node
