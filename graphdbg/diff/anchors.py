"""Ends the patch of a fault early, at a pair of values that are assumed to correspond.

Such an anchor is the first pair that makes the graphs agree again downstream.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from graphdbg.diff.catalogue import Fit
from graphdbg.diff.pairing import Pairing, Place
from graphdbg.graph import Fact, Graph, Node, Value

# How many values downstream are looked at, and how many may stay loose before any agrees.
HORIZON = 32
_PATIENCE = 14

# The score that chance hardly gives, and the one that no other counterpart is likely to beat.
SUFFICIENT = 3
_CONVINCING = 24

# How many loose values compete to end a patch, and how far their counterparts are looked for.
_RIVALS = 32
_NEIGHBOURS = 160
_MOST_COUNTERPARTS = 24
_MOST_TAPS = 6


class Anchor(NamedTuple):
    """`score` is about the number of values within the horizon that it makes agree."""

    new: Value
    old: Value
    score: int


class AnchorSearch:
    """Looks among `nodes`, which were just walked, until `pairing` has made `budget` visits."""

    def __init__(self, pairing: Pairing, nodes: list[Node], budget: int) -> None:
        self.pairing, self.catalogue = pairing, pairing.catalogue
        self.nodes, self.budget = nodes, budget
        self.misled = _misled(pairing, nodes)
        self._false_claims = Counter(pairing.places[value].stand_in for value in self.misled)
        self._neighbours: dict[Value, list[Value]] = {}
        self._taps: dict[Value, list[Value]] = {}

    def anchor(self, ends: list[Value]) -> Anchor | None:
        """The earliest pair to assume that does nearly as well as any."""
        found: list[Anchor] = []
        rivals = 0
        for value in self._unhealed(ends):
            if rivals == _RIVALS or self.pairing.visits > self.budget:
                break
            rivals += bool(found)
            if anchor := self._best_for(value):
                found.append(anchor)
                if anchor.score >= SUFFICIENT:
                    break
        best = min(2 * SUFFICIENT, max((anchor.score for anchor in found), default=0))
        return next((anchor for anchor in found if 2 * anchor.score >= best), None)

    def _unhealed(self, ends: list[Value]) -> list[Value]:
        """The loose values whose difference reaches one of `ends`, in order."""
        pairing, reached = self.pairing, set(ends)
        for node in reversed(self.nodes):
            if not reached.isdisjoint(node.outputs):
                read = filter(None, pairing.target.inputs_of(node))
                reached.update(v for v in read if pairing.is_loose(v) or v in self.misled)
        ordered = (value for node in self.nodes for value in node.outputs)
        return [value for value in ordered if value in reached and pairing.is_loose(value)]

    def _is_free(self, old: Value) -> bool:
        return self.pairing.claims[old] <= self._false_claims[old]

    def _best_for(self, value: Value) -> Anchor | None:
        pairing, taps = self.pairing, self._taps_of(value)
        # A node that cannot run belongs in the patch that breaks it, which can then show why.
        if any(map(pairing.cannot_run, pairing.target.consumers(value))):
            return None
        wanted = [self.catalogue.class_of[pairing.goals[value]]] if value in pairing.goals else []
        # A tap itself is the counterpart of a node that was put in.
        inner = [tap for tap in taps if not tap.const]
        around = (old for tap in taps for old in self._around(tap))
        candidates = dict.fromkeys([*wanted, *inner, *around])
        seen = self.catalogue.seen(pairing.places[value].stand_in)
        fitting = (old for old in candidates if old in wanted or self._fits(value, seen, old))
        anchors = []
        for old in islice(fitting, _MOST_COUNTERPARTS):
            is_reshaped = seen.shape not in (None, self.catalogue.seen(old).shape)
            anchors.append(Anchor(value, old, self._score(value, old) - is_reshaped))
            if anchors[-1].score >= _CONVINCING:
                break
        best = max(anchors, key=lambda anchor: anchor.score, default=None)
        return best if best and best.score > 0 else None

    def _fits(self, value: Value, seen: Fact, old: Value) -> bool:
        """Whether `old` has the shape of `value` and is free, or a reader like one of its own."""
        # No fact says what a runtime's own operators make, but a run does.
        dtypes = seen.dtype or value.dtype, old.dtype or self.catalogue.seen(old).dtype
        if all(dtypes) and dtypes[0] != dtypes[1]:
            return False
        if seen.dtype and self._is_free(old) and seen.shape == self.catalogue.seen(old).shape:
            return True
        kinds = {node.op.kind for node in self.pairing.target.consumers(value)}
        graph, class_of = self.catalogue.graph, self.catalogue.class_of
        return any(
            node and node.op.kind in kinds and self._is_free(class_of[node.output])
            for member in self.catalogue.members[old]
            for node, _ in graph.uses(member)
        )

    def _taps_of(self, value: Value) -> list[Value]:
        """The nearest old classes that `value` comes from. Its inputs were asked about before."""
        assert value.producer is not None
        places = self.pairing.places
        read = [v for v in self.pairing.target.inputs_of(value.producer) if v]
        taps = [places[v].stand_in for v in read if places[v].fit is not Fit.LOOSE]
        taps += [tap for v in read for tap in self._taps.get(v, ())]
        # Shapes and scalars are read all over a model, so they say least about the place.
        taps = sorted(dict.fromkeys(taps), key=lambda tap: tap.fact.elements is not None)
        self._taps[value] = taps[:_MOST_TAPS]
        return self._taps[value]

    def _around(self, tap: Value) -> list[Value]:
        if tap not in self._neighbours:
            below = _downstream(self.catalogue.graph, self.catalogue.members[tap])
            self._neighbours[tap] = [self.catalogue.class_of[v] for v in islice(below, _NEIGHBOURS)]
        return self._neighbours[tap]

    def _score(self, value: Value, old: Value) -> int:
        """How many of the next values would pair with free ones. An output counts twice more."""
        pairing, place = self.pairing, Place(old, Fit.ASSUMED)

        def is_open(value: Value, _: Place) -> bool:
            return pairing.places[value].fit is not Fit.FIRM or value in self.misled

        ripple = pairing.ripple(value, place, is_open, firm=True)
        score = 2 * pairing.reaches_goal(value, place)
        seen = 0
        for reached, new in ripple:
            is_firm = new.fit is Fit.FIRM
            if not is_open(reached, new) or (is_firm and not self._is_free(new.stand_in)):
                continue
            score += is_firm + 2 * pairing.reaches_goal(reached, new)
            seen += 1
            if seen == HORIZON or (seen == _PATIENCE and not score):
                break
        return score


def _misled(pairing: Pairing, nodes: list[Node]) -> set[Value]:
    """The values whose pairs are no sign of healing.

    If a fault zeroes a branch, the sum that it joins equals its other term. The sum then pairs with
    that earlier value, and what follows with whatever followed that.
    """
    misled: set[Value] = set()
    places = pairing.places
    for node in nodes:
        read = [value for value in pairing.target.inputs_of(node) if value]
        repeats_input = places[node.output].stand_in in [places[value].stand_in for value in read]
        loose = (v for v in read if pairing.is_loose(v) and v.producer and not v.dtype.is_int)
        if (repeats_input and any(loose)) or not misled.isdisjoint(read):
            misled.update(v for v in node.outputs if places[v].fit is not Fit.ASSUMED)
    return misled


def _downstream(graph: Graph, values: Iterable[Value]) -> Iterator[Value]:
    """What is computed from `values`, the nearest first."""
    waiting, seen = deque(values), set()
    while waiting:
        for node, _ in graph.uses(waiting.popleft()):
            if node and node not in seen:
                seen.add(node)
                waiting += node.outputs
                yield from node.outputs
