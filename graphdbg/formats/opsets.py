"""Brings a graph to one opset, as a file needs.

Between two models of different opsets, a graph holds operators of both. Most mean the same in
either. ONNX's version converter rewrites the others one by one, so that no weight is copied.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

import onnx
from onnx import helper

from graphdbg.errors import GraphdbgError
from graphdbg.formats.onnx_reader import from_model
from graphdbg.graph import Graph, Inputs, Interface, Node, Op, Patch, Use, Value, protos, subgraphs
from graphdbg.graph.operators import Function
from graphdbg.graph.schemas import schema_of

# Up to this size a constant may be a parameter, which an older operator wants as an attribute.
_LARGEST_PARAMETER = 64

# An operator as some node uses it: domain, type and opset.
_Usage = tuple[str, str, int]


def at_one_opset(graph: Graph) -> Graph:
    """`graph` if its header's opsets suit all its operators; or else an equivalent that they do."""
    usages = {op: set(_usages(op)) for op in {node.op for node in graph.nodes}}
    used = set().union(*usages.values())
    declared = graph.header.opsets
    opsets = dict(declared)
    for domain in sorted({domain for domain, _, _ in used}):
        own = [usage for usage in used if usage[0] == domain]
        versions = sorted({version for _, _, version in own}, reverse=True)
        preferred = [declared[domain], *versions] if domain in declared else versions
        opsets[domain] = next((v for v in preferred if _all_suit(own, v)), versions[0])
    misfits = {
        op
        for op, own in usages.items()
        if not all(_all_suit([usage], opsets[usage[0]]) for usage in own)
    }
    if not misfits and all(opsets[domain] == version for domain, version in declared.items()):
        return graph
    graph = graph.copy()
    for node in graph.sorted_nodes():
        if node.op in misfits and node in graph:
            graph.apply(_conversion(graph, node, opsets[""]))
    # Functions that nothing calls are not worth converting.
    header = replace(graph.header, opsets=opsets, spare_functions=())
    graph.apply(Patch(interface=Interface(header, tuple(graph.outputs))))
    return graph


def _usages(op: Op) -> Iterator[_Usage]:
    """The operator itself and those in its bodies, but for calls to functions."""
    if op.function is None:
        yield op.domain, op.type, op.version
    for body in subgraphs.bodies(op.attributes):
        inner = subgraphs.all_nodes(body.node)
        yield from (("", node.op_type, op.version) for node in inner if not node.domain)
    for function in filter(None, (op.function, *op.callees.values())):
        yield from _usages_in(function)


def _usages_in(function: Function) -> Iterator[_Usage]:
    opsets = protos.opsets_of(function.proto.opset_import)
    for node in subgraphs.all_nodes(function.proto.node):
        if not node.domain and "" in opsets:
            yield "", node.op_type, opsets[""]
    for callee in function.callees.values():
        yield from _usages_in(callee)


def _all_suit(usages: Iterable[_Usage], version: int) -> bool:
    return all(usage[2] == version or _means_the_same(usage, version) for usage in usages)


@cache
def _means_the_same(usage: _Usage, version: int) -> bool:
    domain, op_type, _ = usage
    own, other = schema_of(*usage), schema_of(domain, op_type, version)
    if own is None:
        # onnxruntime puts some operators of its own into ONNX's domain, at any opset.
        return not domain and other is None
    return other is not None and own.since == other.since


def _conversion(graph: Graph, node: Node, version: int) -> Patch:
    """The patch that puts nodes of ONNX's opset `version` in the place of `node`."""
    from onnx import inliner, version_converter

    inputs = graph.inputs_of(node)
    names = {value: f"graphdbg_in_{slot}" for slot, value in enumerate(inputs) if value}
    try:
        if node.op.domain and not node.op.function:
            raise RuntimeError("only ONNX's own operators can be converted")
        model = inliner.inline_local_functions(_one_node_model(node, inputs, names))
        model = version_converter.convert_version(model, version)
        _keep_rounding(graph, node, model)
        converted = from_model(model)
    except (
        RuntimeError,
        version_converter.ConvertError,
        onnx.shape_inference.InferenceError,
    ) as error:
        raise GraphdbgError(
            f"this step mixes opsets, and {node.op.kind} {node.name!r} of opset {node.op.version} "
            f"cannot be converted ({str(error).rpartition('failed: ')[2]}): "
            "export a step before or after it"
        ) from None
    outer = {name: value for value, name in names.items()}
    nodes: dict[Node, Inputs] = {}
    for inner in converted.sorted_nodes():
        nodes[inner] = tuple(v and outer.get(v.name, v) for v in converted.inputs_of(inner))
        inner.name, inner.order, inner.proto = node.name, node.order, node.proto
        inner.stem = node.stem
    shunts: dict[Use, Value] = {}
    for old, new in zip(filter(lambda v: v.name, node.outputs), converted.outputs, strict=True):
        shunts |= dict.fromkeys(graph.uses(old), outer.get(new.name, new))
        new.name = old.name
    for inner in nodes:
        for value in inner.outputs:
            value.info = None
    return Patch(nodes, shunts, (node,))


def _keep_rounding(graph: Graph, node: Node, converted: onnx.ModelProto) -> None:
    """The first Resize rounds up on an axis that it shrinks, which the converter overlooks."""
    if (node.op.kind, node.op.version, node.op.attrs.get("mode")) != ("Resize", 10, "nearest"):
        return
    scales = graph.inputs_of(node)[1]
    factors = scales and scales.fact.elements
    if not factors or min(factors) < 1 < max(factors):
        raise RuntimeError("no later Resize rounds both ways")
    if min(factors) < 1:
        resize = next(inner for inner in converted.graph.node if inner.op_type == "Resize")
        next(a for a in resize.attribute if a.name == "nearest_mode").s = b"ceil"


def _one_node_model(node: Node, inputs: Inputs, names: dict[Value, str]) -> onnx.ModelProto:
    writer = protos.NodeWriter({domain: version for domain, _, version in _usages(node.op)})
    outputs = [value.name and f"graphdbg_out_{value.index}" for value in node.outputs]
    proto = writer.node(node.op, [names[value] if value else "" for value in inputs], outputs)
    parameters = {v: v.const for v in names if v.const and v.const.size <= _LARGEST_PARAMETER}
    body = helper.make_graph(
        [proto],
        "conversion",
        [helper.make_value_info(names[v], v.fact.to_proto()) for v in names if v not in parameters],
        [onnx.ValueInfoProto(name=name) for name in outputs if name],
        [tensor.to_proto(names[value]) for value, tensor in parameters.items()],
    )
    imports = protos.opset_imports(writer.opsets)
    return helper.make_model(body, opset_imports=imports, functions=writer.functions)
