"""The question "why did it not fire?", from a finished trace to its explanation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from graphdbg.graph import Graph, Node
from graphdbg.progress import Progress, silent
from graphdbg.rewrite import Rule, RuleSet
from graphdbg.rules import RULES
from graphdbg.trace import Stop, Trace
from graphdbg.why.answers import Answers
from graphdbg.why.asking import nearest_site, node_called, refusals_at, what_became_of
from graphdbg.why.breakage import note_breaking_steps, once_whole
from graphdbg.why.fates import Fates
from graphdbg.why.misses import Explanation, Miss, Tally
from graphdbg.why.phrases import listed
from graphdbg.why.roster import Roster
from graphdbg.why.search import Search, first_turns
from graphdbg.why.selection import select
from graphdbg.why.sequel import Sequel
from graphdbg.why.sites import Site, is_part_of


def explain(
    trace: Trace,
    rule_sets: Iterable[RuleSet],
    *,
    rule: str | None = None,
    node: str | Node | None = None,
    progress: Progress = silent,
) -> Explanation:
    """The fusions that did not happen in the last graph of `trace`, nearest first.

    `rule_sets` are the rules that made the trace, or for any other source those to ask about.
    `rule` and `node` narrow the question. With both, there is an answer however far off they are.
    """
    roster = Roster(rule_sets)
    asked = None if rule is None else roster.named(rule)
    place = node_called(trace, node) if isinstance(node, str) else node
    inquiry = _Inquiry(trace, roster, asked, progress)
    return inquiry.about_node(place) if place else inquiry.about_graph()


class _Inquiry:
    def __init__(
        self, trace: Trace, roster: Roster, asked: Rule | None, progress: Progress
    ) -> None:
        self._roster, self._asked, self._progress = roster, asked, progress
        self._fates = Fates(trace, roster.known.values())
        self._sequel = Sequel(self._fates, roster, progress)
        self._answers = Answers(self._fates, self._sequel.fates, roster)
        self._rules = roster.with_parts(asked) if asked else roster.fusions()

    def about_graph(self) -> Explanation:
        sites = select(self._sites())
        answered = [(s, self._answers.miss(s)) for s in sites if self._is_of_interest(s)]
        misses = [m for site, miss in answered for m in self._narrowed(site, miss, None)]
        notes = []
        others = dict.fromkeys(s.rule.name for s in sites if not self._is_of_interest(s))
        if others and not self._asked:
            notes.append(f"not selected, and would fire: {listed(others)}")
        if closed := _with_bodies(self._fates.trace.last):
            notes.append(f"rules do not look inside the bodies of {listed(closed)}")
        census = self._census([miss for _, miss in answered])
        return Explanation(tuple(misses), census, tuple(notes))

    def about_node(self, node: Node) -> Explanation:
        answered = ((site, self._answers.miss(site)) for site in select(self._sites()))
        misses = [m for site, miss in answered for m in self._narrowed(site, miss, node)]
        misses = misses or self._far_misses(node)
        notes = tuple(what_became_of(self._fates, node, self._asked))
        if not misses and not notes:
            notes = (f"no rule comes near {node.stem}: name one with --rule to see how far off",)
        return Explanation(tuple(misses), (), notes)

    def _sites(self) -> list[Site]:
        """Where these rules did not run to their end, the sequel is where they had their turn."""
        if self._fates.trace.stop is Stop.FIXED_POINT:
            search = Search(self._fates, self._roster.selected, self._asked)
        else:
            search = Search(self._sequel.fates, self._sequel.order, self._asked)
        near = search.near_misses(self._rules, self._progress)
        whole = list(self._sequel.whole_sites(self._is_asked_about))
        # Built-in rules are ordered so that what one takes from another is meant to be taken.
        custom = [rule for rule in self._rules if RULES.get(rule.name) is not rule]
        gone = [site for rule in custom for site in once_whole(self._fates, rule)]
        self._note_breaking_steps([*near, *gone])
        return [*near, *whole, *(site for site in gone if site.broken_by)]

    def _note_breaking_steps(self, sites: list[Site]) -> None:
        nodes = (node for site in sites for node in site.wiring)
        own = {node: self._answers.in_trace(node) or node for node in nodes}
        note_breaking_steps(self._fates, sites, own)

    def _is_asked_about(self, rule: Rule) -> bool:
        if self._asked:
            return rule is self._asked or is_part_of(rule, self._asked)
        return not rule.cleanup

    def _is_of_interest(self, site: Site) -> bool:
        """Whoever picks a few rules does not ask about all the others, unless theirs need them."""
        rule, roster = site.rule, self._roster
        chosen = rule is self._asked or rule in roster.selected or roster.is_switched_off(rule)
        return chosen or any(map(self._is_of_interest, site.followers))

    def _narrowed(self, site: Site, miss: Miss, node: Node | None) -> Iterator[Miss]:
        """`miss` if it answers the question, or else those of its followers that do."""
        involves = node is None or node.stem in {*site.stems, *miss.blocker_names}
        if involves and self._asked in (None, site.rule):
            yield miss
            return
        for follower, its_miss in zip(site.followers, miss.followers, strict=True):
            yield from self._narrowed(follower, its_miss, None if involves else node)

    def _far_misses(self, node: Node) -> list[Miss]:
        fates, rule = self._fates, self._asked
        if rule and fates.firing(rule, node):
            return []
        if rule:
            turn = first_turns(fates, self._roster.selected).get(rule, fates.end)
            sites = [nearest_site(fates, node, rule, min(turn, fates.end))]
        elif fates.survives(node):
            sites = list(refusals_at(fates, node, self._roster.selected))
        else:
            return []
        self._note_breaking_steps([s for s in sites if not (s.is_whole and fates.survives(node))])
        return [self._answers.miss(site) for site in sites]

    def _census(self, misses: list[Miss]) -> tuple[Tally, ...]:
        fired = Counter(step.rule for step in self._fates.trace.steps if not step.fault)
        missed = Counter(each.rule for miss in misses for each in (miss, *miss.held_up()))
        rules = [r for r in self._roster.known.values() if r in self._rules or r.name in missed]
        return tuple(Tally(rule.name, fired[rule.name], missed[rule.name]) for rule in rules)


def _with_bodies(graph: Graph) -> list[str]:
    """The kinds of control flow and of local functions that the graph has."""
    ops = {node.op for node in graph.nodes}
    return sorted({op.type for op in ops if op.has_bodies or (op.function and not op.is_fused)})
