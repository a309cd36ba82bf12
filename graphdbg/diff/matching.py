"""Decides which old node each new one is, given the pairs of values."""

from __future__ import annotations

from dataclasses import dataclass, field

from graphdbg.diff.catalogue import Fit, Recipe, recipe_of
from graphdbg.diff.pairing import Pairing
from graphdbg.graph import Fact, Node, Shape, Value
from graphdbg.graph.dims import is_known, symbols_in

# A run of up to this many nodes that is left out shows as an edge that moved.
_LONGEST_BYPASS = 4


@dataclass
class Match:
    """All that the patches are made from.

    `twins` has the old node that a new one is. One that is also `stale` cannot stay, because a
    fault upstream changes its shapes. `inheritance` has the old values that a new one takes the
    place of, and `alike` an old value from which it differs by rounding at most.
    """

    order: list[Node]
    twins: dict[Node, Node] = field(default_factory=dict)
    stale: set[Node] = field(default_factory=set)
    inheritance: dict[Value, list[Value]] = field(default_factory=dict)
    alike: dict[Value, Value] = field(default_factory=dict)
    is_sound: bool = True


def match_nodes(pairing: Pairing) -> Match:
    return _Matcher(pairing).match()


class _Matcher:
    """Goes from the outputs up, so that of several equal old nodes it keeps the one in place."""

    def __init__(self, pairing: Pairing) -> None:
        self.pairing, self.catalogue = pairing, pairing.catalogue
        self.old, self.new = pairing.catalogue.graph, pairing.target
        self.result = Match(pairing.order)
        self.taken: set[Node] = set()
        self.spare: dict[Recipe, list[Node]] = {}
        self.named = {node.name: node for node in self.old.nodes}
        # For a new value, the old ones that its readers read now.
        self.expected: dict[Value, list[Value]] = {v: [old] for v, old in pairing.goals.items()}
        self.fits = {value: place.fit for value, place in pairing.places.items()}
        self.classes = {v: p.stand_in for v, p in pairing.places.items() if p.fit is not Fit.LOOSE}
        self.bypassing: set[Node] = set()
        for value in filter(pairing.is_loose, pairing.goals):
            self._assume(value, pairing.goals[value])

    def match(self) -> Match:
        result = self.result
        for node in reversed(result.order):
            if twin := self._equal_twin(node) or self._twin_below_fault(node):
                result.twins[node] = twin
                self.taken.add(twin)
                operands = zip(self.new.inputs_of(node), self.old.inputs_of(twin), strict=True)
                for new, old in operands:
                    if new and old:
                        self.expected.setdefault(new, []).append(old)
        self._share_out()
        result.alike = {
            v: old for v, old in self.classes.items() if self.fits[v] in (Fit.FIRM, Fit.STRAINED)
        }
        places = self.pairing.places
        is_exact = all(fit in (Fit.FIRM, Fit.LOOSE) for fit in self.fits.values())
        arrivals = (self.pairing.reaches_goal(value, places[value]) for value in self.pairing.goals)
        result.is_sound = is_exact and all(arrivals)
        if not result.is_sound:
            self._find_stale()
        return result

    def _share_out(self) -> None:
        """Give each old value that goes to a new one of its class: of its own kind, if it can."""
        heirs: dict[Value, dict[str, Value]] = {}
        for node in self.new.cone(self.new.outputs):
            if node not in self.result.twins:
                for value in filter(self.classes.__contains__, node.outputs):
                    heirs.setdefault(self.classes[value], {}).setdefault(node.op.kind, value)
        for first, by_kind in heirs.items():
            for old in self.catalogue.members[first]:
                # Shapes are equal by chance too often.
                is_shape = old.fact.elements is not None and not old.dtype.is_float
                if old.producer and old.producer not in self.taken and not is_shape:
                    heir = by_kind.get(old.producer.op.kind) or next(iter(by_kind.values()))
                    self.result.inheritance.setdefault(heir, []).append(old)

    def _assume(self, value: Value, old: Value) -> None:
        if value not in self.classes:
            self.classes[value], self.fits[value] = self.catalogue.class_of[old], Fit.ASSUMED

    def _equal_twin(self, node: Node) -> Node | None:
        """An old node with the same operator and classes of inputs. A name only breaks a tie."""
        recipe = recipe_of(node, self.pairing.stand_ins(node))
        if recipe not in self.catalogue.makers:
            return None
        expected = [old.producer for v in node.outputs for old in self.expected.get(v, ())]
        for old in (*expected, self.named.get(node.name)):
            if old and old not in self.taken and self.catalogue.recipes[old] == recipe:
                return old
        if recipe not in self.spare:
            self.spare[recipe] = self.catalogue.makers[recipe].copy()
        spare = self.spare[recipe]
        while spare and spare[-1] in self.taken:
            spare.pop()
        return spare[-1] if spare else None

    def _twin_below_fault(self, node: Node) -> Node | None:
        """The old node, if `node` differs from it only by an input: the fault is above."""
        for value in node.outputs:
            fit = self.fits[value]
            if fit not in (Fit.NEAR, Fit.ASSUMED) or self.pairing.cannot_run(node):
                continue
            for old in self.catalogue.members[self.classes[value]]:
                twin = old.producer
                is_free = twin not in self.taken and old.index == value.index
                if twin and is_free and self._passes_blame(node, twin, fit):
                    return twin
        return None

    def _passes_blame(self, node: Node, twin: Node, fit: Fit) -> bool:
        """Move the blame from `node` to its inputs, if each that differs can take it."""
        new_inputs, old_inputs = self.new.inputs_of(node), self.old.inputs_of(twin)
        if recipe_of(node, ()) != recipe_of(twin, ()) or len(new_inputs) != len(old_inputs):
            return False
        differing = []
        for new, old in zip(new_inputs, old_inputs, strict=True):
            if (new is None) != (old is None):
                return False
            if new and old and self.classes.get(new) is not self.catalogue.class_of[old]:
                differing.append((new, old))
        # Two targets of a Reshape may differ and mean the same.
        if len(differing) > 1 and any(old.dtype.is_int for _, old in differing):
            return False
        if not all(self._takes_blame(new, old, fit) for new, old in differing):
            return False
        for new, old in differing:
            self._assume(new, old)
        self.bypassing.add(node)
        return True

    def _takes_blame(self, new: Value, old: Value, fit: Fit) -> bool:
        """Whether putting `new` in the place of `old` replaces some nodes, or leaves a few out."""
        if old.producer is None or self.pairing.claims[self.catalogue.class_of[old]]:
            return False
        if new in self.classes:
            return self._is_just_above(self.classes[new], old)
        return new.producer is not None and fit is Fit.ASSUMED

    def _is_just_above(self, wanted: Value, value: Value) -> bool:
        level = {value}
        for _ in range(_LONGEST_BYPASS):
            level = {v for x in level if x.producer for v in self.old.inputs_of(x.producer) if v}
            if any(self.catalogue.class_of[v] is wanted for v in level):
                return True
        return False

    def _find_stale(self) -> None:
        result = self.result
        suspect = {v for v, fit in self.fits.items() if fit in (Fit.NEAR, Fit.ASSUMED)}
        for node in result.order:
            twin = result.twins.get(node)
            if suspect.isdisjoint(self.new.inputs_of(node)) and node not in self.bypassing:
                continue
            if twin is None:
                suspect.update(node.outputs)
            elif any(
                _disagree(a.fact, b.fact) for a, b in zip(node.outputs, twin.outputs, strict=True)
            ):
                suspect.update(node.outputs)
                result.stale.add(node)


def _disagree(a: Fact, b: Fact) -> bool:
    """Whether two facts differ by more than how much they know, or what they call a symbol."""

    def differ(xs: Shape | None, ys: Shape | None) -> bool:
        pairs = [pair for pair in zip(xs or (), ys or (), strict=False) if all(map(is_known, pair))]
        ours, theirs = ({s for pair in pairs for s in symbols_in(pair[side])} for side in (0, 1))
        return ours == theirs and any(x != y for x, y in pairs)

    if a.contradicts(b) or differ(a.shape, b.shape):
        return True
    return a.dtype.is_int and differ(a.elements, b.elements)
