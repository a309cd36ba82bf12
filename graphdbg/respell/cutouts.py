"""A site as a model of its own, on which an experiment takes milliseconds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from graphdbg.evaluate import Evaluator, Feeds
from graphdbg.graph import Fact, Graph, Node, Patch, Port, Value, constant
from graphdbg.graph.builder import Builder, names_in
from graphdbg.graph.dims import is_fixed
from graphdbg.graph.nodes import facts_of
from graphdbg.respell.formulas import Edit, Formula

# Context stops at nodes that read more than this, such as an embedding table.
_LARGEST_CONTEXT_WEIGHT = 1 << 20


@dataclass(frozen=True)
class Cutout:
    graph: Graph
    formula: Formula
    feeds: Feeds

    def edited(self, edits: Sequence[Edit]) -> Cutout:
        graph, formula, names = self.graph.copy(), self.formula, names_in(self.graph)
        for edit in edits:
            formula = formula.edited(graph, edit, names, graph.apply)
        return Cutout(graph, formula, self.feeds)

    def patched(self, patch: Patch) -> Cutout:
        graph = self.graph.copy()
        graph.apply(patch)
        return replace(self, graph=graph)

    def with_reader(self) -> Cutout:
        """With a node behind the site, since a tool may leave alone what makes a graph output.

        Abs takes every number, and no tool fuses it into the operator before it.
        """
        root = self.formula.root
        if not (root.dtype.is_float or root.dtype.is_int):
            return self
        builder = Builder(self.graph.header.opsets, names_in(self.graph), root.producer, "reader")
        read = builder.lower(abs(root))
        header = replace(self.graph.header, ports=(Port(read.name),))
        wiring = {node: self.graph.inputs_of(node) for node in self.graph.nodes}
        return replace(self, graph=Graph(header, wiring | builder.nodes, [read]))

    @property
    def has_reader(self) -> bool:
        return not self.graph.is_output(self.formula.root)


class Cutter:
    """Cuts sites out of the graph of `evaluator`, which gives the tensors at the cut."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.graph = evaluator, evaluator.graph
        self._varying = varying_values(self.graph)

    def cut(self, formula: Formula, context: int = 0) -> Cutout:
        """The site, and up to `context` nodes above it. The nodes are the graph's own."""
        nodes = self._widened(formula.nodes(self.graph), context)
        wiring = {node: self.graph.inputs_of(node) for node in nodes}
        read = (value for inputs in wiring.values() for value in inputs if value)
        taps = [v for v in dict.fromkeys(read) if v.producer not in wiring and not v.const]
        stand_ins: dict[Value | None, Value] = {}
        feeds = {}
        for tap, array in zip(taps, self.evaluator.get_all(taps), strict=True):
            if tap not in self._varying:
                stand_ins[tap] = constant(array, name=tap.name)
                continue
            shape = array.shape if tap.shape is None else tap.shape
            stand_ins[tap] = Value(tap.name, Fact(tap.dtype, shape))
            stand_ins[tap].default = tap.default
            if tap.default is None:
                feeds[tap.name] = array
        header = replace(
            self.graph.header,
            inputs=tuple(value for value in stand_ins.values() if not value.const),
            ports=(Port(formula.root.name),),
            spare_constants=(),
            spare_functions=(),
        )
        wiring = {node: tuple(stand_ins.get(v, v) for v in read) for node, read in wiring.items()}
        cutout = Cutout(Graph(header, wiring, [formula.root]), formula, feeds)
        return cutout if self.graph.is_output(formula.root) else cutout.with_reader()

    def _widened(self, nodes: list[Node], context: int) -> list[Node]:
        """`nodes`, then their nearest producers."""
        most, seen = len(nodes) + context, set(nodes)
        for node in nodes:
            for value in self.graph.inputs_of(node):
                above = value and value.producer
                if above and above not in seen and len(nodes) < most and self._is_light(above):
                    seen.add(above)
                    nodes.append(above)
        return nodes

    def _is_light(self, node: Node) -> bool:
        weights = (value.const for value in self.graph.inputs_of(node) if value and value.const)
        return all(weight.nbytes <= _LARGEST_CONTEXT_WEIGHT for weight in weights)


def varying_values(graph: Graph) -> set[Value | None]:
    """The values that may differ from one run to the next."""
    varying: set[Value | None] = set(graph.inputs)
    for node in graph.sorted_nodes():
        inputs = graph.inputs_of(node)
        if varying.intersection(inputs) or node.op.is_random(facts_of(inputs)):
            varying.update(v for v in node.outputs if not is_fixed(v.fact.elements))
    return varying
