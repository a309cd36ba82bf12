"""The diagram of a whole graph in which some nodes are folded into groups."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Mapping
from graphlib import CycleError, TopologicalSorter

from graphdbg.draw.cards import input_card, node_card, output_card, own_wire
from graphdbg.draw.diagram import Card, Diagram, Group, Key, Output, Summary, Wire
from graphdbg.draw.labels import facts_text
from graphdbg.graph import DType, Graph, Node, Value
from graphdbg.graph.facts import MOST_ELEMENTS
from graphdbg.graph.nodes import file_order
from graphdbg.text import counted

# More numbered inputs or outputs of one group than this, a KV cache say, are drawn as one box.
_MOST_PORTS = 2
_MOST_OUTLETS = 8

# Each group's nodes.
Groups = dict[Group, list[Node]]


def shape_arithmetic(graph: Graph) -> set[Node]:
    """The nodes that work out sizes: they read nothing of any tensor but its shape."""
    found: set[Node] = set()
    for node in graph.sorted_nodes():
        if node.op.kind in ("Shape", "Size") or (
            all(v.const or v.producer in found for v in graph.inputs_of(node) if v)
            and all(map(_could_be_sizes, node.outputs))
        ):
            found.add(node)
    return found


def _could_be_sizes(value: Value) -> bool:
    fact = value.fact
    exact = fact.dtype.is_int or fact.dtype == DType.BOOL
    return fact.size is not None and fact.size <= (MOST_ELEMENTS if exact else 1)


def folded_diagram(
    graph: Graph,
    nodes: Collection[Node],
    groups: Groups,
    hidden: Collection[Node],
    title_of: Callable[[Group], str],
) -> Diagram:
    """Draws `nodes`, but for those in `groups`. What `hidden` nodes give is written in labels."""
    inlined = {value for node in hidden for value in node.outputs}
    diagram = _diagram(graph, nodes, groups, inlined, title_of)
    if groups and _has_cycle(diagram):
        ordered = [node for node in graph.sorted_nodes() if node not in hidden]
        groups = _split_cycles(graph, ordered, groups)
        diagram = _diagram(graph, nodes, groups, inlined, title_of)
    if groups:
        _bundle_ports(diagram)
    return diagram


def _diagram(
    graph: Graph,
    nodes: Collection[Node],
    groups: Groups,
    inlined: set[Value],
    title_of: Callable[[Group], str],
) -> Diagram:
    groups = {group: members for group, members in groups.items() if len(members) > 1}
    group_of: dict[Node | None, Group] = {}
    for group, members in groups.items():
        group_of |= dict.fromkeys(members, group)
    given: defaultdict[Key, dict[Value, int]] = defaultdict(dict)

    def wiring(value: Value) -> Wire:
        if group := group_of.get(value.producer):
            return group, given[group].setdefault(value, len(given[group]))
        return own_wire(value)

    cards = [input_card(value) for value in graph.inputs]
    folded = [
        _group_card(graph, group, members, title_of(group), wiring, inlined)
        for group, members in sorted(groups.items(), key=lambda item: _first_of(item[1]))
    ]
    loose = sorted([node for node in nodes if node not in group_of], key=file_order)
    cards += [*folded, *[node_card(graph, node, wiring, inlined) for node in loose]]
    cards += [output_card(name, v, wiring, inlined) for name, v in graph.named_outputs.items()]
    for card in folded:
        card.values = tuple(given[card.key])
        facts = tuple(value.fact for value in card.values)
        card.note = facts_text(facts) if len(set(facts)) <= 1 else counted(len(facts), "value")
    _merge_outlets(cards, folded)
    return {card.key: card for card in cards}


def _merge_outlets(cards: list[Card], folded: list[Card]) -> None:
    """A group's values share an outlet if they go to the same groups, and to no operator."""
    readers: dict[Wire | None, set[Hashable]] = {
        (card.key, outlet): set() for card in folded for outlet in range(len(card.values))
    }
    reading = [card for card in cards if not readers.keys().isdisjoint(card.inputs)]
    for card in reading:
        for wire in readers.keys() & card.inputs:
            kinds = {Node: wire, Group: card.key}
            readers[wire].add(kinds.get(type(card.key)))
    merged: dict[Wire | None, Wire] = {}
    for card in folded:
        patterns = [frozenset(readers[card.key, outlet]) for outlet in range(len(card.values))]
        outlets = {pattern: outlet for outlet, pattern in enumerate(dict.fromkeys(patterns))}
        if len(outlets) > _MOST_OUTLETS:
            outlets = dict.fromkeys(outlets, 0)
        card.outlets = len(set(outlets.values()))
        merged |= {(card.key, i): (card.key, outlets[each]) for i, each in enumerate(patterns)}
    for card in reading:
        wires = [merged.get(wire, wire) for wire in card.inputs]
        card.inputs = tuple(dict.fromkeys(wires) if isinstance(card.key, Group) else wires)


def _first_of(nodes: list[Node]) -> int:
    return min([node.order for node in nodes])


def _group_card(
    graph: Graph,
    group: Group,
    members: list[Node],
    title: str,
    wiring: Callable[[Value], Wire],
    inlined: set[Value],
) -> Card:
    inside = set(members)
    read = {
        value
        for inputs in map(graph.inputs_of, members)
        for value in inputs
        if value is not None and value.const is None and value.producer not in inside
    }
    wires = tuple(map(wiring, sorted(read - inlined, key=lambda value: value.id)))
    size = counted(len(members), "op") + (f", part {group.part + 1}" if group.part else "")
    return Card(group, f"▸ {title}", size, inputs=wires, members=tuple(members))


def _has_cycle(diagram: Diagram) -> bool:
    sources = {key: [wire[0] for wire in card.inputs if wire] for key, card in diagram.items()}
    try:
        TopologicalSorter(sources).prepare()
    except CycleError:
        return True
    return False


def _split_cycles(graph: Graph, ordered: list[Node], groups: Groups) -> Groups:
    """Groups in parts, so that no path leaves a part and comes back to it.

    Runs the graph in thought, a whole group at a time where one is ready. Where none is, the
    group of the earliest node left runs as far as it can, and that is one of its parts.
    """
    group_of = {node: group for group, members in groups.items() for node in members}
    unit_of: Mapping[Node, Group | Node] = {node: group_of.get(node, node) for node in ordered}
    readers: defaultdict[Node, list[Node]] = defaultdict(list)
    awaited: Counter[Node] = Counter()
    awaited_outside: Counter[Group | Node] = Counter()
    for node in ordered:
        for value in graph.inputs_of(node):
            if value and value.producer and value.producer in unit_of:
                readers[value.producer].append(node)
                awaited[node] += 1
                awaited_outside[unit_of[node]] += unit_of[value.producer] is not unit_of[node]
    runnable: defaultdict[Group | Node, list[Node]] = defaultdict(list)
    for node in ordered:
        if not awaited[node]:
            runnable[unit_of[node]].append(node)

    parts: Groups = {}
    part_count: Counter[Group] = Counter()
    done: set[Node] = set()
    ready = deque(unit for unit in runnable if not awaited_outside[unit])
    earliest = (node for node in ordered if node not in done)
    while len(done) < len(ordered):
        unit = ready.popleft() if ready else unit_of[next(earliest)]
        for node in runnable[unit]:
            for reader in readers[node]:
                other = unit_of[reader]
                awaited[reader] -= 1
                if not awaited[reader]:
                    runnable[other].append(reader)
                if other is not unit:
                    awaited_outside[other] -= 1
                    if not awaited_outside[other]:
                        ready.append(other)
        part = runnable.pop(unit)
        done.update(part)
        if isinstance(unit, Group):
            parts[Group(unit.paths, part_count[unit])] = part
            part_count[unit] += 1
    return parts


def _bundle_ports(diagram: Diagram) -> None:
    readers: defaultdict[Key, list[Card]] = defaultdict(list)
    for card in diagram.values():
        for wire in filter(None, card.inputs):
            readers[wire[0]].append(card)
    for group in [card for card in diagram.values() if isinstance(card.key, Group)]:
        sources = [wire[0] for wire in group.inputs if wire]
        inputs: list[Key] = [k for k in sources if isinstance(k, Value) and len(readers[k]) == 1]
        if len(inputs := _numbered(diagram, inputs)) > _MOST_PORTS:
            bundle = _bundle(diagram, group, inputs, "input")
            kept = [wire for wire in group.inputs if wire and wire[0] in diagram]
            group.inputs = (*kept, (bundle.key, 0))
        outputs = _numbered(
            diagram, [c.key for c in readers[group.key] if isinstance(c.key, Output)]
        )
        if len(outputs) > _MOST_PORTS:
            wires = tuple(dict.fromkeys(diagram[key].inputs[0] for key in outputs))
            bundle = _bundle(diagram, group, outputs, "output")
            bundle.inputs, bundle.outlets = wires, 0


def _numbered(diagram: Diagram, keys: list[Key]) -> list[Key]:
    return [key for key in keys if any(map(str.isdigit, diagram[key].title))]


def _bundle(diagram: Diagram, group: Card, keys: Collection[Key], noun: str) -> Card:
    cards = [diagram.pop(key) for key in keys]
    bundle = Card(Summary((group.key, noun)), counted(len(cards), noun), f"{cards[0].title}, …")
    bundle.values = tuple(value for card in cards for value in card.values)
    bundle.members = tuple(keys)
    diagram[bundle.key] = bundle
    return bundle
