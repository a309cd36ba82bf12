"""Tries one rule at one node of a graph, as if its flaws were not there."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from itertools import islice

from graphdbg.errors import GraphdbgError, describe_error
from graphdbg.graph import Graph, Node, Value
from graphdbg.rewrite import Refusal, Rule
from graphdbg.rewrite.match import Context
from graphdbg.rewrite.matcher import EMPTY, Binding, Matcher
from graphdbg.rewrite.rule import Found
from graphdbg.rewrite.terms import Hole
from graphdbg.why.foreign import Effect, Runs, bypassed
from graphdbg.why.misses import Cause
from graphdbg.why.sites import Site
from graphdbg.why.tolerant import Allowance, Flaw, TolerantMatcher, foreign

# The orders and bracketings of a long chain, times the ways to go wrong, have no useful end.
_MOST_BINDINGS = 2000


class Trials:
    """The graph changes for the length of a trial, so it must be the caller's own."""

    def __init__(
        self, context: Context, awaited: Mapping[Node, Collection[str]] | None = None
    ) -> None:
        self.graph, self._context, self._awaited = context.graph, context, awaited or {}
        self._runs = Runs(self.graph)
        self._matchers: dict[Allowance, TolerantMatcher] = {}
        self._firing: dict[tuple[Rule, Node], Site | None] = {}

    def sites(self, rule: Rule, root: Node, allowance: Allowance) -> Iterator[Site]:
        """The ways to lay the rule over `root` and the nodes above it. No guard has run yet."""
        pattern = rule.pattern_at(root)
        if pattern is None:
            if can_start_at(rule, root):
                as_it_is = Site.of(rule, root, EMPTY, self.graph)
                fires = isinstance(self.judge(as_it_is), Found)
                yield as_it_is if fires else next(self._past_one_run(rule, root), as_it_is)
            return
        if allowance not in self._matchers:
            self._matchers[allowance] = TolerantMatcher(self.graph, allowance, self._awaited)
        bindings = self._matchers[allowance].match(pattern, root.output)
        for binding in islice(bindings, _MOST_BINDINGS):
            site = Site.of(rule, root, binding, self.graph)
            if not any(node in binding.nodes for node in site.foreign):
                yield site
                if allowance.flaws and not site.flaws:
                    yield from self._past_holes(site)

    def _past_holes(self, site: Site) -> Iterator[Site]:
        """A rule may take in more than its pattern, as attention does the Transpose of its keys."""
        binding = site.binding
        for name, value in binding.values.items():
            if value.producer in binding.nodes:
                continue
            for run in self._runs.ending_in(value):
                beyond, is_shared = run.source.producer, len(self.graph.uses(run.source)) != 1
                if beyond is None or is_shared or run.effect is not Effect.ELEMENTS:
                    continue
                further = binding.bind(name, run.source).cover(beyond)
                further = further._replace(mismatches=(foreign(run),))
                longer = Site.of(site.rule, site.root, further, self.graph)
                outcome = self.judge(longer)
                if isinstance(outcome, Found) and _takes_in(outcome, self.graph, beyond):
                    yield longer

    def _past_one_run(self, rule: Rule, root: Node) -> Iterator[Site]:
        """A function shows no pattern, so take out one run after the other and see if it fires."""
        for path, value in _paths_up(self.graph, root, rule.depth):
            for run in self._runs.ending_in(value):
                if run.effect not in (Effect.ELEMENTS, Effect.DTYPE):
                    continue
                matched = (*path, *filter(None, [run.source.producer]))
                site = Site.of(rule, root, Binding({}, {}, matched, (foreign(run),)), self.graph)
                if isinstance(self.judge(site), Found):
                    yield site

    def judge(self, site: Site) -> Found | Refusal | None:
        """What the rule says once the foreign nodes are gone. None if it cannot be asked."""
        if any(flaw.is_gap or _is_unbound(flaw) for flaw in site.flaws):
            return None
        binding = site.binding if site.rule.pattern else EMPTY
        with bypassed(self.graph, site.runs, site.matched):
            try:
                return site.rule.judge(self._context, site.root, binding)
            except GraphdbgError as error:
                return None if site.flaws else Refusal(site.root, f"cannot be rewritten: {error}")
            except (Exception, SystemExit) as error:  # A user's rule may raise anything.
                reason = f"makes the rule raise {describe_error(error)}"
                return None if site.flaws else Refusal(site.root, reason, "mend the rule")

    def is_miss(self, site: Site) -> bool:
        """Run the guards, and note the one that fails. False if it fires, or this is no site."""
        outcome = self.judge(site)
        if isinstance(outcome, Refusal):
            # Past a wrong operator or number, a guard would only complain of the same thing again.
            if len(site.runs) == len(site.flaws):
                site.refusal = outcome
            return outcome.is_site
        return bool(site.flaws)

    def firing_site(self, rule: Rule, root: Node) -> Site | None:
        """The match with which the rule fires at `root`, if it does."""
        if (rule, root) not in self._firing:
            self._firing[rule, root] = self._find(rule, root) if can_start_at(rule, root) else None
        return self._firing[rule, root]

    def _find(self, rule: Rule, root: Node) -> Site | None:
        pattern = rule.pattern_at(root)
        for binding in Matcher(self.graph).match(pattern, root.output) if pattern else [EMPTY]:
            site = Site.of(rule, root, binding, self.graph)
            if isinstance(self.judge(site), Found):
                return site
        return None


def can_start_at(rule: Rule, node: Node) -> bool:
    return rule.kinds is None or node.op.kind in rule.kinds


def _paths_up(graph: Graph, root: Node, depth: int) -> Iterator[tuple[tuple[Node, ...], Value]]:
    """Each path of at most `depth` nodes up from `root`, with each value that its end reads."""
    paths: list[tuple[Node, ...]] = [(root,)]
    for path in paths:
        for value in dict.fromkeys(filter(None, graph.inputs_of(path[-1]))):
            yield path, value
            if value.producer and len(path) < depth:
                paths.append((*path, value.producer))


def _takes_in(found: Found, graph: Graph, node: Node) -> bool:
    """Whether the patch reads what `node` reads, in the place of its result."""
    taps = found.patch.taps
    operands = (value for value in graph.inputs_of(node) if value and not value.const)
    return node.output not in taps and any(value in taps for value in operands)


def _is_unbound(flaw: Flaw) -> bool:
    """Whether a hole of the pattern was left without the constant that the rule expects."""
    at_hole = flaw.mismatch is not None and isinstance(flaw.mismatch.pattern.term, Hole)
    return at_hole and flaw.cause in (Cause.CONSTANT, Cause.NOT_CONSTANT)
