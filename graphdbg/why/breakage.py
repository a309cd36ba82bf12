"""Looks back through a trace for patterns that were whole once, and the step that broke each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from graphdbg.graph import Node
from graphdbg.graph.nodes import file_order
from graphdbg.rewrite import Rule
from graphdbg.rewrite.match import Context
from graphdbg.trace import Step
from graphdbg.why.fates import Fates
from graphdbg.why.sites import Site
from graphdbg.why.trials import Trials, can_start_at


def once_whole(fates: Fates, rule: Rule) -> Iterator[Site]:
    """The sites at which `rule` could have fired when some rule first did, and never has."""
    cursor = fates.trace.cursor()
    context = Context(cursor.graph)
    first_steps = {step.rule: step.index for step in reversed(fates.trace.steps[: fates.end])}
    sites: dict[str, Site] = {}
    for index in sorted(first_steps.values()):
        graph, trials = cursor.seek(index - 1), Trials(context)
        for root in sorted((n for n in graph.nodes if can_start_at(rule, n)), key=file_order):
            if not _has_fired(fates, rule, root) and (site := trials.firing_site(rule, root)):
                sites[root.stem] = site
    yield from sites.values()


def _has_fired(fates: Fates, rule: Rule, root: Node) -> bool:
    """Here, or at the twin that this node was merged with."""
    heir = fates.lineage.counterpart(root, fates.end)
    return any(fates.firing(rule, node) for node in (root, heir) if node)


def note_breaking_steps(fates: Fates, sites: Iterable[Site], now: dict[Node, Node]) -> None:
    """Set `broken_by`. `now` gives the trace's own node for each that only a sequel has."""
    suspects = []
    for site in sites:
        nodes = (now.get(node, node) for node in _involved(site))
        touching = {index for node in nodes for index in fates.steps_touching(node)}
        suspects += [(index, site) for index in touching if index <= fates.end]
    if not suspects:
        return
    cursor = fates.trace.cursor()
    context = Context(cursor.graph)
    for index, site in sorted(suspects, key=lambda suspect: -suspect[0]):
        step = fates.trace.step(index)
        if site.broken_by or step.rule == site.rule.name:
            continue
        graph = cursor.seek(index - 1)
        root = fates.lineage.counterpart(now.get(site.root, site.root), index - 1)
        earlier = Trials(context).firing_site(site.rule, root) if root and root in graph else None
        if (earlier and len(earlier.matched) >= len(site.matched)) or _inserts(step, site):
            site.broken_by = step


def _involved(site: Site) -> list[Node]:
    return [*site.wiring, *(culprit for culprit in site.culprits if isinstance(culprit, Node))]


def _inserts(step: Step, site: Site) -> bool:
    """Whether the step put in all that is wrong with the site, and did nothing else."""
    change = step.change
    return site.has_only_runs and not change.removed and set(site.foreign) <= set(change.added)
