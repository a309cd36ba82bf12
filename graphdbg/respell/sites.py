"""The places that our rules fuse, in terms of the user's own nodes."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from graphdbg.graph import Graph, Node, Value
from graphdbg.graph.graph import Satisfying
from graphdbg.respell.formulas import Formula, read_formula
from graphdbg.trace import Trace

_NORMS = ("layer_norm", "rms_norm")
_MOVERS = frozenset(
    """Cast CastLike Concat Expand Flatten Gather Identity Reshape Shape Slice Split Squeeze Tile
    Transpose Unsqueeze""".split()
)


def computing(nodes: Iterable[Node]) -> list[Node]:
    """The nodes that do arithmetic. Tools add and remove the others freely around a fusion."""
    return [node for node in nodes if node.op.kind not in _MOVERS]


@dataclass(frozen=True, eq=False)
class Site:
    """`nodes` end with the root. `fused_size` is how many computing nodes our rule leaves."""

    rule: str
    nodes: tuple[Node, ...]
    formula: Formula
    fused_size: int

    @property
    def root(self) -> Node:
        return self.nodes[-1]

    @property
    def kind(self) -> Hashable:
        """Equal for sites that are written alike, such as the same one in each layer."""
        output = self.formula.root
        return self.rule, self.formula.term, output.dtype, output.rank


class _Fusion(NamedTuple):
    rule: str
    root: Value
    sources: set[Node]
    size: int


def find_sites(graph: Graph, rewritten: Trace, wanted: str | None = None) -> list[Site]:
    """The largest fusions in a trace of our rules. `graph` has the nodes that it starts from.

    A site of the `wanted` rule stands in the place of any larger one that holds it.
    """
    origins: dict[Node, set[Node]] = {node: {node} for node in graph.nodes}
    original: dict[Value, Value] = {}
    tidied: set[Node] = set()
    fusions: dict[Node, _Fusion] = {}
    for step in rewritten.steps:
        change = step.change
        sources = set().union(*(origins.pop(node, ()) for node in change.removed))
        origins |= dict.fromkeys(change.added, sources)
        for old, new in change.replaced:
            if new.producer in change.added:
                original[new] = original.get(old, old)
        if rewritten.rules[step.rule].cleanup:
            tidied |= sources
        elif change.replaced and not step.fault:
            old = change.replaced[0][0]
            root = original.get(old, old)
            parts = [node for node in sources if node in fusions]
            if step.rule != wanted and any(fusions[part].rule == wanted for part in parts):
                continue
            for part in parts:
                del fusions[part]
            if root.producer and root.producer in graph:
                fusions[root.producer] = _Fusion(
                    step.rule, root, sources, len(computing(change.added))
                )
    sites = []
    for rule, root, sources, size in fusions.values():
        nodes = _region(graph, root, sources, tidied)
        if len(computing(nodes)) > size > 0:
            sites.append(Site(rule, nodes, read_formula(graph, root, nodes, rule in _NORMS), size))
    return sorted(sites, key=lambda site: site.root.order)


def _region(
    graph: Graph, root: Value, fused: Collection[Node], tidied: Collection[Node]
) -> tuple[Node, ...]:
    """The `fused` nodes above `root`, and those between them that our rules had tidied away."""

    def is_outside(value: Value) -> bool:
        passable = value.producer in fused or value.producer in tidied
        return not passable or (value is not root and value.dtype.is_int)

    region: dict[Node, None] = {}
    for node in graph.cone([root], Satisfying(is_outside)):
        continues = any(value and value.producer in region for value in graph.inputs_of(node))
        if continues or (node in fused and node not in tidied) or node is root.producer:
            region[node] = None
    return tuple(region)
