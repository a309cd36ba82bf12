"""The Node tab: attributes, inputs, outputs and history, or what a folded group holds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

import onnx
from rich.text import Text

from graphdbg.draw import Box
from graphdbg.draw.labels import constant_text
from graphdbg.graph import Graph, Node, Value
from graphdbg.text import counted, tally
from graphdbg.tui.debuggee import Debuggee
from graphdbg.tui.state import Area, View
from graphdbg.tui.text import Part, field, joined, line, step_link

_MOST_LISTED = 8
_LONGEST_ATTRIBUTE = 200


def describe_node(debuggee: Debuggee, view: View, node: Node) -> list[Text]:
    step = view.span[0] if view.focus is Area.BEFORE else view.step
    graph = view.bodies[-1].graph if view.bodies else debuggee.graph_with(node, step)
    operator = node.op
    attributes = [line((f"{k}=", "dim"), _attribute(v)) for k, v in operator.attrs.items()]
    domain = "" if operator.is_fused else operator.domain
    return [
        joined([(operator.type, "key"), (domain, "dim"), node.name, *attributes]),
        *([] if view.bodies else [field("history", _history(debuggee, node))]),
        *_numbered("in", [_input(value) for value in graph.inputs_of(node)]),
        *_numbered("out", [_output(graph, value) for value in node.outputs if value.name]),
    ]


def describe_box(box: Box) -> list[Text]:
    """A box that is no single node: a group, an input or an output."""
    size = counted(len(box.nodes), "node") if box.nodes else ""
    lines = [joined([(box.title, "key"), size])]
    if box.nodes:
        lines.append(field("holds", census(box.nodes)))
    return lines + _numbered("gives", [_value(value) for value in box.values[:_MOST_LISTED]])


def census(nodes: Iterable[Node]) -> str:
    return tally(Counter(node.op.type for node in nodes).most_common())


def _history(debuggee: Debuggee, node: Node) -> Text:
    history = debuggee.lineage.history(node)

    def by(index: int) -> Text:
        return line(step_link(index), f" ({debuggee.trace.step(index).rule})")

    parts: list[Part] = ["in the graph as loaded"]
    if history.made_by:
        origins = f" from {census(history.origins)}" if history.origins else ""
        parts = [line("made by ", by(history.made_by), origins)]
    if history.removed_by:
        parts.append(line("removed by ", by(history.removed_by)))
    elif debuggee.trace.stop:
        parts.append("stays to the end")
    return joined(parts, "; ")


def _numbered(name: str, lines: list[Text]) -> list[Text]:
    return [field("" if index else name, text) for index, text in enumerate(lines)]


def _value(value: Value, ends: str = "") -> Text:
    known = f"= {constant_text(value.fact)}" if value.fact.elements else ""
    return joined([(str(value.fact), "shape"), (known, "constant"), ends, (value.name, "dim")])


def _input(value: Value | None) -> Text:
    if value is None:
        return line(("left out", "dim"))
    if value.producer:
        return _value(value, f"← {value.producer.op.type}")
    return _value(value, "constant" if value.const else "graph input")


def _output(graph: Graph, value: Value) -> Text:
    readers = [census(graph.consumers(value)), "graph output" * graph.is_output(value)]
    return _value(value, f"→ {', '.join(filter(None, readers)) or 'unused'}")


def _attribute(value: Any) -> str:
    if isinstance(value, onnx.GraphProto):
        return f"<{counted(len(value.node), 'node')}>"
    if isinstance(value, tuple):
        more = [f"… {len(value):,} in all"] if len(value) > _MOST_LISTED else []
        return f"[{', '.join([*map(_attribute, value[:_MOST_LISTED]), *more])}]"
    text = f"{value:.7g}" if isinstance(value, float) else str(value)
    return text if len(text) <= _LONGEST_ATTRIBUTE else text[:_LONGEST_ATTRIBUTE] + "…"
