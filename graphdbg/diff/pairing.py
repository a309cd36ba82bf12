"""Gives each value of the new graph its counterpart in the old one, where it has one.

The walk goes on with the old value wherever there is a pair, so one difference never spreads.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from graphdbg.diff.catalogue import Catalogue, Fit
from graphdbg.graph import Graph, Inputs, Node, Value


class Place(NamedTuple):
    """What the readers of a new value are given in its stead: an old class, unless it is loose."""

    stand_in: Value
    fit: Fit


class Pairing:
    """`sources` has the old input or the constant for each new input.

    `goals` pairs each output of the new graph with the old one. A value in `assumed` pairs with
    the class given there if it finds no firm pair; one in `uncut` takes none but a firm one.
    `claims` counts the new values that pair with each class.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        target: Graph,
        sources: Mapping[Value, Value],
        goals: Mapping[Value, Value],
    ) -> None:
        self.catalogue, self.target, self.goals = catalogue, target, goals
        self.order = target.sorted_nodes()
        self.position = {node: index for index, node in enumerate(self.order)}
        self.places: dict[Value, Place] = {}
        self.assumed: dict[Value, Value] = {}
        self.uncut: set[Value] = set()
        self.claims: Counter[Value] = Counter()
        self.visits = 0
        for value, source in (*sources.items(), *((c, c) for c in target.constants())):
            old = catalogue.find_constant(source) if source.const else catalogue.class_of[source]
            self._put(value, Place(old, Fit.FIRM if old in catalogue.members else Fit.LOOSE))

    def place(self, node: Node) -> list[Place]:
        """Place the outputs of `node`, or place them anew, after those of all that it reads."""
        places = self._places_of(node, self.stand_ins(node))
        for value, place in zip(node.outputs, places, strict=True):
            self._put(value, place)
        return places

    def _put(self, value: Value, place: Place) -> None:
        if value in self.places:
            self.claims[self.places[value].stand_in] -= 1
        self.places[value] = place
        self.claims[place.stand_in] += 1

    def position_of(self, value: Value) -> int:
        assert value.producer is not None
        return self.position[value.producer]

    def stand_ins(self, node: Node) -> Inputs:
        places = self.places
        return tuple([value and places[value].stand_in for value in self.target.inputs_of(node)])

    def is_loose(self, value: Value) -> bool:
        return self.places[value].fit is Fit.LOOSE

    def cannot_run(self, node: Node) -> bool:
        """Whether `node` is the first to fail, on the leading probe."""
        return self.catalogue.fails(self.catalogue.find(node, self.stand_ins(node))[0].own)

    def reaches_goal(self, value: Value, place: Place) -> bool:
        return value in self.goals and self.catalogue.class_of[self.goals[value]] is place.stand_in

    def ripple(
        self, value: Value, place: Place, follow: Callable[[Value, Place], bool], *, firm: bool
    ) -> Iterator[tuple[Value, Place]]:
        """The places that values downstream would have, in order, if `value` had `place`.

        It goes on through those that `follow` accepts. With `firm`, it makes no other pairs.
        """
        changed = {value: place}
        seen = set(self.target.consumers(value))
        waiting = sorted(self.position[node] for node in seen)
        while waiting:
            node = self.order[heapq.heappop(waiting)]
            read = self.target.inputs_of(node)
            inputs = tuple([v and (changed.get(v) or self.places[v]).stand_in for v in read])
            for output, new in zip(node.outputs, self._places_of(node, inputs, firm), strict=True):
                changed[output] = new
                if self.target.uses(output):
                    yield output, new
                if follow(output, new):
                    for reader in set(self.target.consumers(output)) - seen:
                        seen.add(reader)
                        heapq.heappush(waiting, self.position[reader])

    def _places_of(self, node: Node, inputs: Inputs, firm: bool = False) -> list[Place]:
        self.visits += 1
        places = []
        for value, found in zip(node.outputs, self.catalogue.find(node, inputs), strict=True):
            if found.fit is Fit.FIRM:
                places.append(Place(found.old, Fit.FIRM))
            elif firm or value in self.uncut:
                places.append(Place(found.own, Fit.LOOSE))
            elif value in self.assumed:
                places.append(Place(self.assumed[value], Fit.ASSUMED))
            else:
                places.append(Place(found.old, found.fit))
        return places
