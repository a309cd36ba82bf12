"""Decides where a difference that is more than rounding begins and ends.

One that heals further on (a scale that moved, another layout) is left inside one patch, which is
sound as a whole. One that does not heal is a fault, and its patch ends at an anchor.
"""

from __future__ import annotations

from itertools import islice

from graphdbg.diff.anchors import HORIZON, SUFFICIENT, AnchorSearch
from graphdbg.diff.catalogue import Fit
from graphdbg.diff.pairing import Pairing, Place
from graphdbg.graph import Node, Value
from graphdbg.progress import Progress

# A faulty rule strikes at all its sites. Walking to the outputs for each would be quadratic, so
# after an anchor only this many nodes on either side are walked, and more if no fault is there.
_STRETCH = 128

# The search may visit each node this often. Unlike a time limit, that always ends the same way.
_VISITS_PER_NODE = 100
_SPARE_VISITS = 20_000


def settle(pairing: Pairing, progress: Progress) -> None:
    """Walk the new graph until each difference either heals or ends in a pair."""
    total = len(pairing.order)
    budget = _SPARE_VISITS + _VISITS_PER_NODE * total
    tested: set[Value] = set()
    start, stop = 0, total
    while True:
        nodes = pairing.order[start:stop]
        _walk(pairing, nodes, tested, progress)
        ends = _open_ends(pairing, nodes, stop)
        anchor = AnchorSearch(pairing, nodes, budget).anchor(ends) if ends else None
        place = pairing.position_of(anchor.new) if anchor else total
        # Short of the outputs, what seems not to heal may do so yet: that takes more evidence.
        if anchor and (
            stop == total or (place < stop - 2 * HORIZON and anchor.score >= SUFFICIENT)
        ):
            pairing.assumed[anchor.new] = anchor.old
            pairing.uncut.discard(anchor.new)
            start, stop = max(0, place - _STRETCH), min(total, place + _STRETCH)
        elif stop < total:
            stop = min(total, 2 * stop - start)
        elif start > 0:
            start = 0
        else:
            return


def _walk(pairing: Pairing, nodes: list[Node], tested: set[Value], progress: Progress) -> None:
    """Place `nodes`, and again if some small difference that was not `tested` yet heals."""
    while True:
        doubts = []
        for done, node in enumerate(nodes):
            if done % 256 == 0:
                progress("Matching the models", pairing.position[node], len(pairing.order))
            pairing.place(node)
            doubts += [v for v in node.outputs if pairing.places[v].fit in (Fit.STRAINED, Fit.NEAR)]
        healed = {v for doubt in doubts if doubt not in tested for v in _healing(pairing, doubt)}
        tested.update(doubts)
        if healed <= pairing.uncut:
            return
        pairing.uncut |= healed


def _open_ends(pairing: Pairing, nodes: list[Node], stop: int) -> list[Value]:
    """The values that a fault shows in: outputs, those a little off, and those read past `stop`."""

    def is_open(value: Value) -> bool:
        place = pairing.places[value]
        if value in pairing.goals and not pairing.reaches_goal(value, place):
            return True
        if place.fit is not Fit.LOOSE:
            return place.fit is Fit.NEAR
        return any(pairing.position[node] >= stop for node in pairing.target.consumers(value))

    return [value for node in nodes for value in node.outputs if is_open(value)]


def _healing(pairing: Pairing, doubt: Value) -> list[Value]:
    """The values to leave unpaired if the small difference in `doubt` is undone soon; or none.

    A difference on ordinary inputs that merely fades is not undone: it is a small fault.
    """
    assert doubt.producer is not None
    own = pairing.catalogue.find(doubt.producer, pairing.stand_ins(doubt.producer))[doubt.index].own
    ripple = pairing.ripple(
        doubt, Place(own, Fit.LOOSE), lambda _, place: place.fit is Fit.LOOSE, firm=True
    )
    reached = dict(islice(ripple, HORIZON))
    inside = [doubt, *(value for value, place in reached.items() if place.fit is Fit.LOOSE)]
    if len(reached) == HORIZON or any(value in pairing.goals for value in inside):
        return []
    is_undone = any(
        place.fit is Fit.FIRM and pairing.places[value] != place for value, place in reached.items()
    )
    return inside if is_undone or pairing.places[doubt].fit is Fit.STRAINED else []
