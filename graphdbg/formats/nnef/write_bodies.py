"""Nodes that are written as what they contain: functions, ONNX's definitions, a decided If."""

from __future__ import annotations

from typing import Any

import onnx
from onnx import helper

from graphdbg.formats.nnef.spelling import Site, Spelling, Unwritable, spells
from graphdbg.graph import Op, protos
from graphdbg.graph.functions import inline
from graphdbg.graph.operators import Function


def expanded(site: Site) -> Spelling:
    operator = site.op
    if operator.function:
        return inline(operator, site.inputs)
    if operator.schema is None:
        raise Unwritable(f"the operator {operator.kind} is not supported")
    attributes = {a.name: a for a in (*operator.schema.defaults, *operator.attributes)}.values()
    native: Any = operator.schema.native
    if native.has_function:
        body = native.function_body
    elif native.has_context_dependent_function:
        inputs = [f"in{slot}" if value else "" for slot, value in enumerate(site.inputs)]
        node = helper.make_node(
            operator.type, inputs, [f"out{i}" for i in range(len(site.results))]
        )
        node.attribute.extend(attributes)
        types = [fact.to_proto().SerializeToString() if fact else b"" for fact in site.facts]
        definition = native.get_context_dependent_function(node.SerializeToString(), types)
        body = onnx.FunctionProto.FromString(definition)
    else:
        body = onnx.FunctionProto()
    if not body.node:
        raise Unwritable(f"the operator {operator.kind} is not supported")
    # A definition lists optional outputs that it computes only when they are asked for.
    del body.output[len(site.results) :]
    defined = Op(operator.type, operator.domain, operator.version, attributes, Function(body, {}))
    return inline(defined, site.inputs)


@spells("If", checked=False)
def _taken_branch(site: Site) -> Spelling:
    if site.x.fact.elements is None:
        raise Unwritable("its condition depends on the inputs")
    branch = site.op.attrs["then_branch" if site.x.fact.elements[0] else "else_branch"]
    constants = [helper.make_node("Constant", [], [t.name], value=t) for t in branch.initializer]
    body = helper.make_function(
        "",
        branch.name,
        site.op.captures,
        [output.name for output in branch.output],
        [*constants, *branch.node],
        protos.opset_imports({"": site.op.version}),
    )
    return inline(
        Op("If", "", site.op.version, (), Function(body, site.op.callees)), site.inputs[1:]
    )
