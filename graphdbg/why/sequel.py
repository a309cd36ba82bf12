"""Lets every rule go on from where a trace ends. What then fires was whole, and not applied."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from graphdbg.progress import Progress
from graphdbg.rewrite import Rule, rewrite
from graphdbg.rewrite.match import Context
from graphdbg.trace import Step
from graphdbg.why.fates import Fates, root_of
from graphdbg.why.roster import Roster
from graphdbg.why.sites import Site
from graphdbg.why.trials import Trials


class Sequel:
    """`order` has the rules that it ran. One that ended the trace with a fault is not run again."""

    def __init__(self, fates: Fates, roster: Roster, progress: Progress) -> None:
        trace, self._roster = fates.trace, roster
        rule_sets = roster.everything(without={step.rule for step in trace.steps if step.fault})
        start = trace.last if fates.end == len(trace) else trace.graph_at(fates.end)
        self.order = [rule for rule_set in rule_sets for rule in rule_set.rules]
        self.fates = Fates(rewrite(start, rule_sets, progress), roster.known.values())

    def whole_sites(self, is_wanted: Callable[[Rule], bool]) -> Iterator[Site]:
        trace = self.fates.trace
        cursor = trace.cursor()
        context = Context(cursor.graph)
        for step in trace.steps:
            rule = self._roster.known[step.rule]
            root = root_of(step) or next(reversed(list(step.change.removed)), None)
            if root is None or step.fault or not is_wanted(rule):
                continue
            cursor.seek(step.index - 1)
            if site := Trials(context).firing_site(rule, root):
                site.awaits = tuple(filter(self.fates.fusion_making, site.matched))
                site.needs = self._steps_before(site, step)
                yield site

    def _steps_before(self, site: Site, step: Step) -> tuple[Step, ...]:
        touching = {index for node in site.matched for index in self.fates.steps_touching(node)}
        return tuple(self.fates.trace.step(i) for i in sorted(touching) if i < step.index)
