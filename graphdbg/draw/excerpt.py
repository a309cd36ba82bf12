"""A part of a graph: some nodes, their neighbours, and summaries of what is too much to draw."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping
from itertools import groupby

from graphdbg.draw.cards import input_card, node_card, output_card, own_wire
from graphdbg.draw.diagram import Card, Detail, Diagram, Key, Output, Status, Summary, Wire
from graphdbg.draw.layout import lay_out
from graphdbg.draw.picture import Picture
from graphdbg.graph import Graph, Node, Use, Value
from graphdbg.graph.nodes import file_order
from graphdbg.text import counted

MOST_NODES = 60
MOST_READERS = 4
_MOST_OPERANDS = 8
_MOST_NEIGHBOURS_PER_RING = 40


def nodes_picture(
    graph: Graph,
    nodes: Iterable[Node],
    *,
    radius: int = 1,
    detail: Detail | None = None,
    width: int | None = None,
    height: int | None = None,
) -> Picture:
    """Those of `nodes` that are in `graph`, with their neighbours dim around them."""
    drawn, hidden = split_off_excess({node for node in nodes if node in graph})
    statuses = dict.fromkeys(neighbours(graph, drawn, radius), Status.CONTEXT)
    statuses |= dict.fromkeys(drawn, Status.PLAIN)
    return lay_out([excerpt(graph, statuses, hidden, Status.PLAIN)], detail, width, height)[0]


def split_off_excess(nodes: Collection[Node]) -> tuple[list[Node], list[Node]]:
    """The nodes to draw, and those to summarise."""
    ordered = sorted(nodes, key=file_order)
    return ordered[-MOST_NODES:], ordered[:-MOST_NODES]


def reader_key(graph: Graph, use: Use) -> Node | Output:
    return use[0] or Output(graph.header.ports[use[1]].name)


def neighbours(graph: Graph, start: Iterable[Key], radius: int) -> list[Key]:
    """What lies within `radius` edges of `start`, nearest first."""
    ring = list(start)
    seen, found = set(ring), []
    for _ in range(radius):
        around = dict.fromkeys(key for near in ring for key in _adjacent(graph, near))
        ring = [key for key in around if key not in seen][:_MOST_NEIGHBOURS_PER_RING]
        if not ring:
            break
        seen.update(ring)
        found += ring
    return found


def _adjacent(graph: Graph, key: Key) -> list[Key]:
    read: list[Value] = []
    given: tuple[Value, ...] = ()
    if isinstance(key, Node) and key in graph:
        read = [value for value in graph.inputs_of(key) if value and not value.const]
        given = key.outputs
    elif isinstance(key, Value):
        given = (key,)
    elif isinstance(key, Output) and (value := graph.named_outputs.get(key.name)):
        read = [] if value.const else [value]
    adjacent = [own_wire(value)[0] for value in read[:_MOST_OPERANDS]]
    for value in given:
        if len(uses := graph.uses(value)) <= MOST_READERS:
            adjacent += sorted((reader_key(graph, use) for use in uses), key=drawing_order)
    return adjacent


def drawing_order(key: Key) -> tuple[int, int, int, str]:
    """An order that does not depend on the way that a cursor came."""
    if isinstance(key, Node):
        return 1, *file_order(key), ""
    return (0, key.id, 0, "") if isinstance(key, Value) else (2, 0, 0, str(key))


def excerpt(
    graph: Graph,
    statuses: Mapping[Key, Status],
    hidden: list[Node],
    hidden_status: Status,
    moved: Collection[tuple[Key, int]] = (),
    crowded: Container[Value] = (),
) -> Diagram:
    """The cards of those keys that are in `graph`, and one summary for all the `hidden` nodes.

    `moved` has the reader and slot of each rewired operand. `crowded` values get a count of their
    readers that are not drawn, as do all results that too many read, but for those of context.
    """
    summary, summarised = Summary(hidden_status), set(hidden)
    outputs = graph.named_outputs if any(isinstance(key, Output) for key in statuses) else {}

    def wiring(value: Value) -> Wire | None:
        if value.producer in summarised:
            return summary, 0
        wire = own_wire(value)
        return wire if wire[0] in statuses else None

    diagram: Diagram = {}
    for key in sorted(statuses, key=drawing_order):
        if isinstance(key, Node) and key in graph and key not in summarised:
            card, operands = node_card(graph, key, wiring), graph.inputs_of(key)
        elif isinstance(key, Value) and (graph.uses(key) or key in graph.inputs):
            card, operands = input_card(key), ()
        elif isinstance(key, Output) and key.name in outputs:
            card, operands = output_card(key.name, outputs[key.name], wiring), (outputs[key.name],)
        else:
            continue
        wired = [slot for slot, value in enumerate(operands) if value and not value.const]
        card.rewired = frozenset(i for i, slot in enumerate(wired) if (key, slot) in moved)
        card.status = statuses[key]
        diagram[key] = card
    if hidden:
        title = f"… {counted(len(hidden), 'more node')}"
        diagram[summary] = Card(summary, title, status=hidden_status, members=tuple(hidden))
    _count_other_readers(graph, diagram, crowded)
    for card in diagram.values():
        _thin_out(card)
    return diagram


def _thin_out(card: Card) -> None:
    """In a card with very many operands, make one of each run that comes from the same place."""
    if len(card.inputs) > _MOST_OPERANDS:
        operands = [(wire, position in card.rewired) for position, wire in enumerate(card.inputs)]
        runs = [operand for operand, _ in groupby(operands)]
        card.inputs = tuple(wire for wire, _ in runs)
        card.rewired = frozenset(position for position, (_, moved) in enumerate(runs) if moved)


def _count_other_readers(graph: Graph, diagram: Diagram, crowded: Container[Value]) -> None:
    drawn = Counter(wire for card in diagram.values() for wire in card.inputs)
    for card in list(diagram.values()):
        for outlet, value in enumerate(card.values[: card.outlets]):
            uses, wire = len(graph.uses(value)), (card.key, outlet)
            many = uses > MOST_READERS and card.status is not Status.CONTEXT
            if (many or value in crowded) and uses > drawn[wire]:
                key, title = Summary(wire), f"… {counted(uses - drawn[wire], 'more use')}"
                diagram[key] = Card(key, title, inputs=(wire,), outlets=0, status=Status.CONTEXT)
