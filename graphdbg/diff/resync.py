"""Decides where a difference that is more than rounding begins and ends.

One that heals further on (a scale that moved, another layout) is left inside one patch, which is
sound as a whole. One that does not heal is a fault. Its patch is closed early by assuming a pair:
the first that makes the graphs agree again downstream.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from graphdbg.diff.catalogue import Fit
from graphdbg.diff.pairing import Pairing, Place
from graphdbg.graph import Graph, Value
from graphdbg.progress import Progress

# How many values downstream are looked at, and how many may stay loose before any agrees.
_HORIZON = 32
_PATIENCE = 14

# How many loose values compete to end a patch, and how far their counterparts are looked for.
_RIVALS = 32
_NEIGHBOURS = 160
_MOST_COUNTERPARTS = 24

# The search may visit each node this often. Unlike a time limit, that always ends the same way.
_VISITS_PER_NODE = 80
_SPARE_VISITS = 20_000


class _Anchor(NamedTuple):
    new: Value
    old: Value
    score: int


def settle(pairing: Pairing, progress: Progress) -> None:
    """Walk the new graph until each difference either heals or ends in a pair."""
    total = len(pairing.order)
    budget = _SPARE_VISITS + _VISITS_PER_NODE * total
    tested: set[Value] = set()
    while True:
        for done, _ in enumerate(pairing.walk()):
            if done % 256 == 0:
                progress("Matching the models", done, total)
        doubts = [v for v, p in pairing.places.items() if p.fit in (Fit.STRAINED, Fit.NEAR)]
        healed = {v for doubt in doubts if doubt not in tested for v in _healing(pairing, doubt)}
        tested.update(doubts)
        if healed - pairing.uncut:
            pairing.uncut |= healed
        elif anchor := _Search(pairing, budget).anchor(doubts):
            pairing.assumed[anchor.new] = anchor.old
            pairing.uncut.discard(anchor.new)
        else:
            return


def _healing(pairing: Pairing, doubt: Value) -> list[Value]:
    """The values to leave unpaired if the small difference in `doubt` is undone soon; or none.

    A difference on ordinary inputs that merely fades is not undone: it is a small fault.
    """
    assert doubt.producer is not None
    own = pairing.catalogue.find(doubt.producer, pairing.stand_ins(doubt.producer))[doubt.index].own
    ripple = pairing.ripple(
        doubt, Place(own, Fit.LOOSE), lambda _, place: place.fit is Fit.LOOSE, firm=True
    )
    reached = dict(islice(ripple, _HORIZON))
    inside = [doubt, *(value for value, place in reached.items() if place.fit is Fit.LOOSE)]
    if len(reached) == _HORIZON or any(value in pairing.goals for value in inside):
        return []
    is_undone = any(
        place.fit is Fit.FIRM and pairing.places[value].fit is not Fit.FIRM
        for value, place in reached.items()
    )
    return inside if is_undone or pairing.places[doubt].fit is Fit.STRAINED else []


class _Search:
    def __init__(self, pairing: Pairing, budget: int) -> None:
        self.pairing, self.catalogue, self.budget = pairing, pairing.catalogue, budget
        self._neighbours: dict[Value, list[Value]] = {}
        self._taps: dict[Value, list[Value]] = {}

    def anchor(self, doubts: list[Value]) -> _Anchor | None:
        """The earliest pair to assume that does nearly as well as any."""
        pairing = self.pairing
        near = [value for value in doubts if pairing.places[value].fit is Fit.NEAR]
        unhealed = self._unhealed([*filter(pairing.is_loose, pairing.goals), *near])
        claimed = pairing.claimed() if unhealed else set()
        found: list[_Anchor] = []
        rivals = 0
        for value in unhealed:
            if rivals == _RIVALS or pairing.visits > self.budget:
                break
            rivals += bool(found)
            if anchor := self._best_for(value, claimed):
                found.append(anchor)
                if 2 * found[0].score >= _HORIZON or 4 * anchor.score >= 3 * _HORIZON:
                    break
        best = max((anchor.score for anchor in found), default=0)
        return next((anchor for anchor in found if 2 * anchor.score >= best), None)

    def _unhealed(self, ends: list[Value]) -> list[Value]:
        """The loose values from which loose values alone lead to `ends`, in order."""
        pairing, target = self.pairing, self.pairing.target
        reached = set(ends)
        for node in reversed(pairing.order if ends else ()):
            if not reached.isdisjoint(node.outputs):
                reached.update(v for v in target.inputs_of(node) if v and pairing.is_loose(v))
        ordered = (value for node in pairing.order for value in node.outputs)
        return [value for value in ordered if value in reached and pairing.is_loose(value)]

    def _best_for(self, value: Value, claimed: set[Value]) -> _Anchor | None:
        taps = self._taps_of(value)
        around = (old for tap in taps for old in self._around(tap) if old not in claimed)
        goal = self.pairing.goals.get(value)
        wanted = [self.catalogue.class_of[goal]] if goal else []
        # A tap itself is the counterpart of a node that was put in.
        candidates = dict.fromkeys([*wanted, *around, *(tap for tap in taps if not tap.const)])
        shape = self.catalogue.shape_of(self.pairing.places[value].stand_in)
        fitting = (old for old in candidates if self._fits(value, shape, old) or old in wanted)
        anchors = [
            _Anchor(value, old, self._score(value, old))
            for old in islice(fitting, _MOST_COUNTERPARTS)
        ]
        best = max(anchors, key=lambda anchor: anchor.score, default=None)
        return best if best and best.score else None

    def _fits(self, value: Value, shape: tuple[int, ...] | None, old: Value) -> bool:
        """Whether `old` has the shape of `value`, or else has a reader like one of its own."""
        if value.dtype and old.dtype and value.dtype != old.dtype:
            return False
        old_shape = self.catalogue.shape_of(old)
        if shape is not None and shape == old_shape:
            return True
        readers = {node.op for node in self.pairing.target.consumers(value)}
        members, graph = self.catalogue.members[old], self.catalogue.graph
        return any(node.op in readers for member in members for node in graph.consumers(member))

    def _taps_of(self, value: Value) -> list[Value]:
        """The nearest old classes that `value` comes from. Its inputs were asked about before."""
        assert value.producer is not None
        places = self.pairing.places
        read = [v for v in self.pairing.target.inputs_of(value.producer) if v]
        taps = [places[v].stand_in for v in read if places[v].fit is not Fit.LOOSE]
        taps += [tap for v in read for tap in self._taps.get(v, ())]
        # Shapes and scalars are read all over a model, so they say least about the place.
        taps = sorted(dict.fromkeys(taps), key=lambda tap: tap.fact.elements is not None)
        self._taps[value] = taps[:6]
        return self._taps[value]

    def _around(self, tap: Value) -> list[Value]:
        if tap not in self._neighbours:
            below = _downstream(self.catalogue.graph, self.catalogue.members[tap])
            self._neighbours[tap] = [self.catalogue.class_of[v] for v in islice(below, _NEIGHBOURS)]
        return self._neighbours[tap]

    def _score(self, value: Value, old: Value) -> int:
        """How many of the next values would agree that do not now. An output counts twice more."""
        pairing, place = self.pairing, Place(old, Fit.ASSUMED)

        def is_open(value: Value, _: Place) -> bool:
            return pairing.places[value].fit is not Fit.FIRM

        ripple = pairing.ripple(value, place, is_open, firm=True)
        score = 2 * pairing.reaches_goal(value, place)
        for seen, (reached, new) in enumerate(
            islice(filter(lambda r: is_open(*r), ripple), _HORIZON)
        ):
            if new.fit is Fit.FIRM:
                score += 1 + 2 * pairing.reaches_goal(reached, new)
            elif seen >= _PATIENCE and not score:
                break
        return score


def _downstream(graph: Graph, values: Iterable[Value]) -> Iterator[Value]:
    """What is computed from `values`, the nearest first."""
    waiting, seen = deque(values), set()
    while waiting:
        for node, _ in graph.uses(waiting.popleft()):
            if node and node not in seen:
                seen.add(node)
                waiting += node.outputs
                yield from node.outputs
