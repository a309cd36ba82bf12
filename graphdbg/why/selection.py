"""One miss for each place, with those that only follow from it listed under it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from graphdbg.graph import Node
from graphdbg.why.misses import Cause
from graphdbg.why.sites import Site, is_part_of


def select(sites: Iterable[Site]) -> list[Site]:
    """The sites that follow from no other, nearest first, each with its `followers`."""
    is_part = cache(is_part_of)
    kept: list[Site] = []
    at_stem: dict[str, list[Site]] = defaultdict(list)

    def neighbours(site: Site) -> list[Site]:
        stems = site.stems | _blamed(site)
        return list(dict.fromkeys(other for stem in sorted(stems) for other in at_stem[stem]))

    for site in sorted(sites, key=lambda site: (site.is_whole and not site.awaits, site.rank)):
        rivals = (
            other
            for other in neighbours(site)
            if not is_part(site.rule, other.rule) and not is_part(other.rule, site.rule)
        )
        if not any(_is_same_place(site, other) for other in rivals):
            kept.append(site)
            for stem in site.stems:
                at_stem[stem].append(site)

    leading = []
    for site in kept:
        parts = [other for other in neighbours(site) if is_part(other.rule, site.rule)]
        cause = next((part for part in parts if _follows(site, part)), None)
        if cause:
            cause.followers.append(site)
        elif not _only_waits(site):
            leading.append(site)
    return sorted(leading, key=_nearness)


def _nearness(site: Site) -> tuple[int, ...]:
    """Where a rule merely did not run, there is nothing to mend in the model: those come last."""
    return site.is_whole, site.doubt, 0 if site.is_whole else -site.evidence, site.root.order


def _blamed(site: Site) -> set[str]:
    culprits = (culprit for culprit in (*site.culprits, *site.awaits) if isinstance(culprit, Node))
    return {node.stem for node in culprits}


def _is_same_place(nearer: Site, site: Site) -> bool:
    """Whether the nearer site says all that there is to say about these nodes."""
    ours, theirs = ({node.stem for node in each.matched} for each in (site, nearer))
    if site.root.stem == nearer.root.stem or (ours & theirs and _blamed(site) & _blamed(nearer)):
        return True
    # Another rule, with foreign nodes of its own and nothing else wrong, is another matter.
    stands_alone = site.rule is not nearer.rule and site.has_only_runs
    return not stands_alone and (site.root.stem in theirs or nearer.root.stem in ours)


def _follows(whole: Site, part: Site) -> bool:
    """Whether all that stands in the way of `whole` would go with the miss of `part`."""
    blamed = _blamed(whole)
    return bool(blamed) and blamed <= part.stems | _blamed(part)


def _only_waits(site: Site) -> bool:
    """Whether it waits for a part, and for nothing else, although that part's miss was dropped."""
    return bool(site.flaws) and all(flaw.cause is Cause.UNFUSED_PART for flaw in site.flaws)
