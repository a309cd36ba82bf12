"""Tells which nodes sit in the same surroundings, so that 32 equal layers are searched once."""

from __future__ import annotations

from collections.abc import Hashable

from graphdbg.graph import Graph, Value
from graphdbg.why.fates import Fates


def surroundings(graph: Graph, fates: Fates, depth: int) -> dict[str, int]:
    """For each node's stem, a hash of what lies up to `depth` operators above it.

    It covers operators, numbers, shapes, how many readers each result has, and which nodes the
    trace leaves standing.
    """
    nodes = list(graph.nodes)
    place = {node: index for index, node in enumerate(nodes)}
    above, hashes = [], []
    for node in nodes:
        inputs = [value for value in graph.inputs_of(node) if value]
        above.append([place[value.producer] for value in inputs if value.producer])
        own = (node.op, node.output.shape, len(graph.uses(node.output)), fates.survives(node))
        hashes.append(hash((*own, *map(_operand, inputs))))
    for _ in range(depth):
        hash_at = hashes.__getitem__
        hashes = [hash((own, *map(hash_at, up))) for own, up in zip(hashes, above, strict=True)]
    by_stem: dict[str, int] = {}
    for node, own_hash in zip(nodes, hashes, strict=True):
        by_stem[node.stem] = hash((by_stem.get(node.stem, 0), own_hash))
    return by_stem


def _operand(value: Value) -> Hashable:
    if value.producer:
        return value.index
    # As text, since Python gives -1 and -2 one hash. A large constant is not read.
    return (value.shape, str(value.fact.elements)) if value.const else (value.default is None,)
