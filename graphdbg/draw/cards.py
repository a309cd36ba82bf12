"""The cards of a graph's operators, inputs and outputs."""

from __future__ import annotations

from collections.abc import Callable, Container
from typing import TypeAlias

from graphdbg.draw.diagram import Card, Output, Wire
from graphdbg.draw.labels import arguments, constant_text, facts_text, operand_order_matters
from graphdbg.graph import Graph, Node, Value

# Where a value comes from in the picture at hand; None if that is not in it.
Wiring: TypeAlias = Callable[[Value], Wire | None]


def own_wire(value: Value) -> Wire:
    """Where `value` comes from in a picture that hides nothing."""
    return (value.producer, value.index) if value.producer else (value, 0)


def node_card(graph: Graph, node: Node, wiring: Wiring, inlined: Container[Value] = ()) -> Card:
    """Constants and `inlined` values are written into the label; other operands are wires."""
    op, inputs = node.op, graph.inputs_of(node)
    return Card(
        node,
        op.type,
        arguments(op, inputs, inlined),
        facts_text(tuple([value.fact for value in node.outputs if value.name])),
        tuple([wiring(v) for v in inputs if v and not v.const and v not in inlined]),
        len(node.outputs),
        node.outputs,
        operand_order_matters(op),
    )


def input_card(value: Value) -> Card:
    return Card(value, value.name, note=facts_text((value.fact,)), values=(value,))


def output_card(name: str, value: Value, wiring: Wiring, inlined: Container[Value] = ()) -> Card:
    card = Card(Output(name), name, outlets=0, values=(value,))
    if value.const or value in inlined:
        card.arguments = f"= {constant_text(value.fact)}"
    else:
        card.inputs = (wiring(value),)
    return card
