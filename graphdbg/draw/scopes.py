"""Which module a node came from, as its exporter wrote it down; and sections, where none did."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from functools import lru_cache

from graphdbg.draw.diagram import ModulePath
from graphdbg.graph import Graph, Node

_DYNAMO_SCOPES = "pkg.torch.onnx.name_scopes"

LONGEST_SECTION = 200
_AIMED_SECTION = 80
_MOST_SECTIONS = 10


def written_scope(node: Node) -> ModulePath | None:
    """From dynamo's metadata, or from a name such as `/model/layers.0/mlp/Mul`."""
    for entry in node.proto.metadata_props if node.proto else ():
        if entry.key == _DYNAMO_SCOPES:
            # The last name in the list is the operator's own.
            return _dynamo_scope(entry.value.rpartition(",")[0])
    scope, slash, _ = node.stem.rpartition("/")
    return _slashed_scope(scope) if slash else None


@lru_cache(maxsize=1024)
def _slashed_scope(scope: str) -> ModulePath:
    return tuple(filter(None, scope.split("/")))


@lru_cache(maxsize=1024)
def _dynamo_scope(listed: str) -> ModulePath | None:
    """Each name is qualified in full. A true list starts with the root module's, which is empty."""
    names = re.findall(r"'([^']*)'", listed)
    if names[:1] != [""]:
        return None
    return tuple(name.removeprefix(f"{outer}.") for outer, name in itertools.pairwise(names))


def scopes_of(graph: Graph, nodes: list[Node]) -> dict[Node, ModulePath]:
    """The scope of each of the sorted `nodes`. One that has none joins a neighbour's."""
    scopes = {node: scope for node in nodes if (scope := written_scope(node)) is not None}
    if 0 < len(scopes) < len(nodes):
        for node in nodes:
            if node not in scopes:
                producers = [v.producer for v in graph.inputs_of(node) if v and v.producer]
                if known := [producer for producer in producers if producer in scopes]:
                    scopes[node] = scopes[max(known, key=lambda producer: producer.order)]
        for node in reversed(nodes):
            if node not in scopes:
                readers = [reader for value in node.outputs for reader in graph.consumers(value)]
                around = [scopes[reader] for reader in readers]
                scopes[node] = _common_scope(around)
    return {node: scopes.get(node, ()) for node in nodes}


def _common_scope(scopes: list[ModulePath]) -> ModulePath:
    levels = itertools.takewhile(lambda names: len(set(names)) == 1, zip(*scopes, strict=False))
    return tuple(names[0] for names in levels)


def sections(graph: Graph, nodes: list[Node]) -> Iterator[tuple[Node, ModulePath]]:
    """Cuts sorted nodes into nested sections, where the fewest values pass from one to the next."""
    last_reader = {v: i for i, node in enumerate(nodes) for v in graph.inputs_of(node) if v}
    opened = [0] * (len(nodes) + 1)
    for index, node in enumerate(nodes):
        for value in node.outputs:
            if value in last_reader:
                opened[index + 1] += 1
                opened[last_reader[value] + 1] -= 1
    passing = list(itertools.accumulate(opened))

    def cut_near(aim: int, leeway: int) -> int:
        return min(range(aim - leeway, aim + leeway), key=lambda at: (passing[at], abs(at - aim)))

    pending: list[tuple[int, int, ModulePath]] = [(0, len(nodes), ())]
    while pending:
        start, end, path = pending.pop()
        if end - start <= LONGEST_SECTION:
            yield from ((node, path) for node in nodes[start:end])
            continue
        count = min(_MOST_SECTIONS, (end - start) // _AIMED_SECTION)
        size = (end - start) // count
        cuts = [cut_near(start + size * index, size // 3) for index in range(1, count)]
        for low, high in itertools.pairwise([start, *cuts, end]):
            pending.append((low, high, (*path, f"ops {low + 1} to {high}")))
