"""Turns a match into patches, in the new graph's order.

When a value's turn comes, all that it is computed from is as in the new graph already. So no patch
can close a cycle, and each one ends where the two graphs agree again.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from graphdbg.diff.journal import Journal
from graphdbg.diff.matching import Match
from graphdbg.diff.observer import Digest, digest_of_constant
from graphdbg.graph import Graph, Inputs, Node, Patch, Use, Value
from graphdbg.graph.graph import Satisfying
from graphdbg.graph.inference import infer
from graphdbg.graph.nodes import facts_of


class Patcher:
    """`real` has the value of the patched graph that each value of `target` has become."""

    def __init__(
        self,
        journal: Journal,
        target: Graph,
        match: Match,
        sources: Mapping[Value, Value],
        output_slots: list[int],
    ) -> None:
        self.journal, self.graph, self.target, self.match = journal, journal.graph, target, match
        self.sources, self.output_slots = sources, output_slots
        self.real = {new: old for new, old in sources.items() if not old.const}
        self.real_nodes: dict[Node, Node] = {}
        self._kept = set(match.twins.values())
        self._constants: dict[Digest, Value] = {}
        for value in self.graph.constants():
            self._constants.setdefault(_digest(value), value)

    def run(self) -> None:
        graph, target = self.graph, self.target
        for node in [node for node in graph.sorted_nodes() if node not in self._kept][::-1]:
            if node in graph and not graph.is_used(node):
                self.journal.record(Patch(drops=(node,)))
        for node in self.match.order:
            self._settle_sources((node, slot) for slot in range(len(target.inputs_of(node))))
            self._settle_node(node)
        self._settle_sources((None, slot) for slot in range(len(target.outputs)))
        for node in self.match.order:
            if not target.is_used(node) and not self._is_there(node.output):
                self.journal.record(Patch(self._build(node.outputs)))

    def real_use(self, use: Use) -> Use:
        """Where a use in the new graph is in the patched one, once that is complete."""
        node, slot = use
        return (None, self.output_slots[slot]) if node is None else (self.real_nodes[node], slot)

    def _twin_use(self, use: Use) -> Use | None:
        node, slot = use
        if node is None:
            return None, self.output_slots[slot]
        twin = self.match.twins.get(node)
        return (twin, slot) if twin in self.graph else None

    def _settle_sources(self, uses: Iterable[Use]) -> None:
        """Wire up the inputs and constants that a kept node, or the outputs, read."""
        for use in uses:
            new = self.target.value_at(use)
            if new is None or new.producer or not (twin_use := self._twin_use(use)):
                continue
            old, source = self.graph.value_at(twin_use), self.sources.get(new, new)
            assert old is not None
            if old is not source and not (old.const and source.const and _alike(old, source)):
                self._move({new: self._readers_of_both(old, new) or [twin_use]})

    def _readers_of_both(self, old: Value, new: Value) -> list[Use]:
        """The uses that go from `old` to `new`, so that a folded value is folded in one step."""
        uses = self.graph.uses(old)
        if len(uses) == 1:
            return []
        twin_uses = filter(None, map(self._twin_use, self.target.uses(new)))
        return [use for use in twin_uses if use in uses]

    def _settle_node(self, node: Node) -> None:
        twin, is_stale = self.match.twins.get(node), node in self.match.stale
        if twin is not None and twin in self.graph and not is_stale:
            self._realise(node, twin)
        takings = {value: self._takings(value, is_stale) for value in node.outputs}
        while moves := {v: uses for v, taken in takings.items() if (uses := self._next(taken))}:
            self._move(moves)

    def _takings(self, value: Value, is_stale: bool) -> list[list[Use]]:
        """The uses that `value` takes from each old value. Stale nodes go all in one patch."""
        taken: dict[Value | None, list[Use]] = {}
        for use in self.target.uses(value):
            if (twin_use := self._twin_use(use)) and not (is_stale and use[0] in self.match.stale):
                taken.setdefault(self.graph.value_at(twin_use), []).append(twin_use)
        taken.pop(self.real.get(value), None)
        # Nodes that a later patch replaces read the new value meanwhile: that ends this one.
        for old in self.match.inheritance.get(value, ()):
            doomed = [use for use in self.graph.uses(old) if use[0] and use[0] not in self._kept]
            taken.setdefault(old, []).extend(doomed)
        return [taken[old] for old in sorted(taken, key=_place_in_file)]

    def _next(self, takings: list[list[Use]]) -> list[Use]:
        """The uses of the latest old value that still has any: earlier ones often die with it."""
        while takings:
            if uses := [use for use in takings.pop() if use[0] is None or use[0] in self.graph]:
                return uses
        return []

    def _move(self, moves: Mapping[Value, list[Use]]) -> None:
        nodes = self._build(moves)
        shunts = {use: self._value_for(new) for new, uses in moves.items() for use in uses}
        self.journal.record(Patch(nodes, shunts))

    def _is_there(self, value: Value) -> bool:
        return value in self.real and self.real[value].producer in self.graph

    def _build(self, values: Iterable[Value]) -> dict[Node, Inputs]:
        """Copies of the nodes that `values` need and the graph lacks, or has lost on the way."""
        nodes: dict[Node, Inputs] = {}
        for node in self.target.cone(values, Satisfying(self._is_there)):
            inputs = tuple([v and self._value_for(v) for v in self.target.inputs_of(node)])
            facts = infer(node.op, facts_of(inputs), len(node.outputs))
            outputs = []
            for value, fact in zip(node.outputs, facts, strict=True):
                if value in self.match.alike:
                    fact = fact.completed_by(self.match.alike[value].fact)
                outputs.append((value.name, fact if fact.dtype else fact.completed_by(value.fact)))
            copy = Node(node.name, node.op, outputs, self._order_for(node, inputs), node.proto)
            nodes[copy] = inputs
            self._realise(node, copy)
        return nodes

    def _order_for(self, node: Node, inputs: Inputs) -> int:
        """A place in the old file: that of the node it stands for, or else of its last input."""
        olds = self.match.inheritance.get(node.output) or inputs
        return max([0, *map(_place_in_file, olds)])

    def _realise(self, node: Node, real: Node) -> None:
        self.real_nodes[node] = real
        self._kept.add(real)
        self.real.update(zip(node.outputs, real.outputs, strict=True))

    def _value_for(self, value: Value) -> Value:
        source = self.sources.get(value, value)
        if source.const is None:
            return self.real[value]
        digest = _digest(source)
        known = self._constants.get(digest)
        if known is None or self.journal.has_retired(known):
            known = self._constants[digest] = Value(source.name, source.fact, const=source.const)
        return known


def _digest(constant: Value) -> Digest:
    assert constant.const is not None
    return digest_of_constant(constant.const)


def _alike(a: Value, b: Value) -> bool:
    return _digest(a) == _digest(b)


def _place_in_file(value: Value | None) -> int:
    return value.producer.order if value and value.producer else -1
