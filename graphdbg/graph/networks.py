"""A graph as networkx has it, for paths, cuts and other questions off the hot path."""

from __future__ import annotations

import networkx

from graphdbg.graph.graph import Graph
from graphdbg.graph.names import Names
from graphdbg.graph.nodes import Node, Value


def to_networkx(graph: Graph) -> networkx.MultiDiGraph:
    network = networkx.MultiDiGraph(name=graph.header.name)
    names = Names()
    vertex_of: dict[Node | Value, str] = {}
    nodes = graph.sorted_nodes()
    for node in nodes:
        vertex_of[node] = names.fresh(node.name)
        details = {"op": node.op.type, "domain": node.op.domain, "attrs": dict(node.op.attrs)}
        network.add_node(vertex_of[node], kind="operator", **details)
    for value in (*graph.inputs, *graph.constants()):
        vertex_of[value] = names.fresh(value.name)
        network.add_node(vertex_of[value], kind="constant" if value.const else "input")

    def connect(value: Value, reader: str, slot: int) -> None:
        source = vertex_of[value.producer or value]
        network.add_edge(source, reader, slot, value=value.name, fact=str(value.fact))

    for node in nodes:
        for slot, read in enumerate(graph.inputs_of(node)):
            if read is not None:
                connect(read, vertex_of[node], slot)
    for name, value in graph.named_outputs.items():
        vertex = names.fresh(name)
        network.add_node(vertex, kind="output")
        connect(value, vertex, 0)
    return network
