"""The graphs inside a node: the bodies of If, Loop and Scan, of a function or a fused operator."""

from __future__ import annotations

import onnx
from onnx import helper

from graphdbg.formats.onnx_reader import from_model
from graphdbg.graph import Graph, Node, Value, build, protos, subgraphs
from graphdbg.graph.functions import inline
from graphdbg.graph.operators import Function, with_callees


def bodies(graph: Graph, node: Node) -> dict[str, Graph]:
    """By the attribute's or the function's name. They are for looking at, not for running."""
    if node.op.function:
        return {node.op.type: _function_body(graph, node, node.op.function)}
    found = {}
    for attribute in node.op.attributes:
        if attribute.HasField("g"):
            found[attribute.name] = _subgraph(graph, node, attribute.g)
        for index, body in enumerate(attribute.graphs):
            found[f"{attribute.name}[{index}]"] = _subgraph(graph, node, body)
    # Files list attributes by name, which would put `else` first.
    return dict(sorted(found.items(), key=lambda item: item[0] != "then_branch"))


def _function_body(graph: Graph, node: Node, function: Function) -> Graph:
    """The body as this call has it: with its attributes, and the facts of its operands."""
    operands = zip(function.proto.input, graph.inputs_of(node), strict=False)
    formals = [value and Value(name, value.fact) for name, value in operands]
    outputs = dict(zip(function.proto.output, inline(node.op, formals), strict=False))
    opset = protos.opsets_of(function.proto.opset_import).get("", graph.header.opsets.get("", 1))
    return build(outputs, filter(None, formals), opset=opset, name=node.op.type)


def _subgraph(graph: Graph, node: Node, body: onnx.GraphProto) -> Graph:
    """What the body reads from outside becomes its inputs, or its constants."""
    opsets = {**graph.header.opsets, node.op.domain: node.op.version}
    model = helper.make_model(body, opset_imports=protos.opset_imports(opsets))
    model.functions.extend(function.proto for function in with_callees(node.op.callees.values()))
    captured = graph.inputs_of(node)[len(graph.inputs_of(node)) - len(node.op.captures) :]
    read = subgraphs.captured_names([helper.make_attribute("body", body)])
    for name, value in zip(node.op.captures, captured, strict=True):
        if value is None or name not in read:
            continue
        if value.const and value.fact.elements is not None:
            model.graph.initializer.append(value.const.to_proto(name))
        else:
            model.graph.input.append(helper.make_value_info(name, value.fact.to_proto()))
    return from_model(model)
