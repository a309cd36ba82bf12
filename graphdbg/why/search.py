"""Finds the near misses of a trace, and tells them from coincidences.

A rule is asked twice: about the last graph, and about the graph that it had its first turn on.
There the smaller fusions that took its place are not made yet, and the late clean-ups have not
rearranged what it left behind.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import accumulate

from graphdbg.graph import Node
from graphdbg.graph.nodes import file_order
from graphdbg.progress import Progress
from graphdbg.rewrite import Rule, terms
from graphdbg.rewrite.match import Context
from graphdbg.why.anchors import anchored
from graphdbg.why.fates import Fates
from graphdbg.why.lookalikes import surroundings
from graphdbg.why.misses import Cause
from graphdbg.why.sites import Site, evidence_of, parts_made_by
from graphdbg.why.tolerant import ARITHMETIC, Allowance
from graphdbg.why.trials import Trials

NEAR = Allowance(doubt=7, flaws=2)

# How far above its root a pattern with foreign nodes in it reaches.
_REACH = 16
# With a wrong operator or source and a second flaw, almost anything can be made to fit.
_UNLIKE_MARGIN = 2


class Search:
    """With `lenient`, the user has named the rule, so a little less evidence will do."""

    def __init__(self, fates: Fates, order: Sequence[Rule], lenient: Rule | None = None) -> None:
        self._fates, self._lenient = fates, lenient
        self._turns = first_turns(fates, order)
        self._cursor = fates.trace.cursor()
        self._context = Context(self._cursor.graph)
        self._awaited: dict[Node, frozenset[str]] = {}
        self._surroundings: dict[str, int] = {}

    def near_misses(self, rules: Sequence[Rule], progress: Progress) -> list[Site]:
        """Those of the last graph come first. One place may have several."""
        last = self._fates.end
        early = [rule for rule in rules if rule.pattern and not rule.cleanup]
        visits = [(self._turns.get(rule, last), rule) for rule in early]
        visits = sorted((visit for visit in visits if visit[0] < last), key=lambda v: v[0])
        visits += [(last, rule) for rule in rules]
        found: list[Site] = []
        for done, (index, rule) in enumerate(visits):
            tick = partial(progress, "looking for near misses", done, len(visits))
            graph = self._cursor.seek(index)
            self._surroundings = self._surroundings or surroundings(graph, self._fates, _REACH)
            sites = list(self._scan(Trials(self._context, self._awaited), rule, tick))
            self._awaited |= dict.fromkeys((site.root for site in sites), parts_made_by(rule))
            found[:0] = sites
        return found

    def _scan(self, trials: Trials, rule: Rule, tick: Callable[[], None]) -> Iterator[Site]:
        kinds = rule.kinds
        if rule.pattern and kinds and not kinds.isdisjoint(ARITHMETIC):
            kinds |= ARITHMETIC
        places = trials.graph.nodes
        if rule.pattern and rule is not self._lenient:
            places = anchored(trials.graph, rule.pattern, self._awaited, _REACH)
        roots = [node for node in places if kinds is None or node.op.kind in kinds]
        allowance = NEAR._replace(doubt=min(NEAR.doubt, _most_evidence(rule) + self._slack(rule)))
        barren: set[Hashable] = set()
        for root in sorted(roots, key=file_order):
            look = (root.op, self._surroundings.get(root.stem, root)) if rule.pattern else root
            if look in barren:
                continue
            tick()
            sites = [s for s in trials.sites(rule, root, allowance) if self._is_open(trials, s)]
            if not sites:
                barren.add(look)
            elif site := self._nearest(trials, sites):
                yield site

    def _is_open(self, trials: Trials, site: Site) -> bool:
        """Whether a fusion here would take something that no fusion took."""
        left = tuple(filter(self._fates.survives, site.matched))
        if any(map(self._fates.is_fused, site.matched)):
            site.left_out = left
        if not left or not self._is_convincing(site):
            return False
        # Weights that a fusion took in were part of its pattern, and in nobody's way.
        if any(self._fates.is_fused(node) and site.weights_of(node) for node in site.foreign):
            return False
        if site.rule.pattern is None:
            return True
        # A node that a smaller match did take stays in the graph too, if others read it.
        smaller = filter(None, (trials.firing_site(site.rule, node) for node in site.matched))
        if taken := {node for other in smaller for node in other.matched}:
            site.left_out = tuple(node for node in left if node not in taken)
            return bool(site.left_out) and self._is_convincing(site)
        return True

    def _is_convincing(self, site: Site) -> bool:
        slack = self._slack(site.rule)
        if site.left_out:
            # What fused has shown that it matches. The rest must speak for itself, and clearly.
            evidence = sum(evidence_of(node.op.kind) for node in site.left_out)
            return evidence + 2 * slack >= site.doubt + (site.doubt > 1)
        if not slack and any(run.rearranges for run in site.runs):
            return False
        unlike = any(flaw.cause in (Cause.OPERATOR, Cause.SOURCES) for flaw in site.flaws)
        if unlike:
            needed = site.doubt + _UNLIKE_MARGIN * (len(site.flaws) - 1)
            return site.evidence + slack >= needed and bool(slack or site.is_distinctive)
        return site.evidence + slack >= site.doubt

    def _slack(self, rule: Rule) -> int:
        return int(rule is self._lenient)

    def _nearest(self, trials: Trials, sites: list[Site]) -> Site | None:
        nearest = None
        for site in sorted(sites, key=lambda site: site.rank):
            if nearest and nearest.rank <= site.rank:
                break
            if trials.is_miss(site) and self._is_convincing(site):
                nearest = site if nearest is None or site.rank < nearest.rank else nearest
        return nearest


def first_turns(fates: Fates, order: Sequence[Rule]) -> dict[Rule, int]:
    """For each rule, how many steps the rules before it had made when it first had a turn."""
    ranks = {rule.name: rank for rank, rule in reversed(list(enumerate(order)))}
    reached = list(accumulate((ranks.get(s.rule, len(order)) for s in fates.trace.steps), max))
    return {rule: bisect_left(reached, ranks[rule.name]) for rule in order}


def _most_evidence(rule: Rule) -> int:
    """No match of the rule can have more, so none with more doubt is worth finding."""
    parts = list(terms.walk(rule.term)) if rule.term else []
    holes = [part.name for part in parts if isinstance(part, terms.Hole | terms.Label)]
    operators = sum(evidence_of(part.kind) for part in parts if isinstance(part, terms.Apply))
    literals = sum(isinstance(part, terms.Literal) for part in parts)
    return operators + literals + 2 * (len(holes) - len(set(holes)))
