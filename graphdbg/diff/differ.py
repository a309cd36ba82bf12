"""The diff as a whole: pair the values, match the nodes, record the patches."""

from __future__ import annotations

from collections.abc import Mapping

from graphdbg.diff.catalogue import Catalogue, Fit
from graphdbg.diff.interfaces import Correspondence
from graphdbg.diff.journal import Journal
from graphdbg.diff.matching import match_nodes
from graphdbg.diff.observer import Observer
from graphdbg.diff.pairing import Pairing
from graphdbg.diff.patches import Patcher
from graphdbg.diff.resync import settle
from graphdbg.evaluate.evaluator import Feeds
from graphdbg.graph import Graph
from graphdbg.progress import Progress, silent
from graphdbg.trace import RuleInfo, Step, Trace


class Differ:
    """Appends one graph after another to `trace`, and runs only what is new in each."""

    def __init__(
        self, trace: Trace, feeds: Feeds | None = None, dims: Mapping[str, int] | None = None
    ) -> None:
        self.trace, self.feeds, self.dims = trace, feeds, dims
        self._observer: Observer | None = None
        self._observed_steps = 0

    def append(
        self,
        target: Graph,
        rule: RuleInfo | None = None,
        progress: Progress = silent,
        origin: str = "",
    ) -> list[Step]:
        """Record the patches that turn the last graph into `target`: none if they are equal.

        With `rule`, each step goes under that name, and what it does becomes its title.
        `origin` names the file that `target` comes from, for the titles.
        """
        trace = self.trace
        trace.last.require_data()
        target.require_data()
        ends = Correspondence(trace, target)
        ends.require_fit(self.feeds or {})
        trace.files += [path for path in target.header.files if path not in trace.files]
        trace.notes += ends.notes
        journal = Journal(trace, rule, origin)
        ends.open(journal)
        # What was observed holds only while this differ alone adds steps, and they are sound.
        if len(trace) != self._observed_steps:
            self._observer = None
        match = match_nodes(self._pair(ends, progress))
        patcher = Patcher(journal, target, match, ends.sources, ends.output_slots)
        patcher.run()
        if self._observer and match.is_sound:
            made = match.alike.keys() & patcher.real.keys()
            self._observer.carry_over((match.alike[v], patcher.real[v]) for v in made)
        else:
            self._observer = None
        ends.close(journal, patcher.real_use)
        self._observed_steps = len(trace)
        return journal.steps

    def _pair(self, ends: Correspondence, progress: Progress) -> Pairing:
        graph, target = self.trace.last, ends.target
        old_outputs = [graph.outputs[slot] for slot in ends.output_slots]
        goals = dict(zip(target.outputs, old_outputs, strict=True))
        if self._observer is None:
            plain = Pairing(Catalogue(graph, None, progress), target, ends.sources, goals)
            if all(plain.place(node)[0].fit is Fit.FIRM for node in plain.order):
                return plain
            self._observer = Observer(self.trace, self.feeds, self.dims or {}, progress)
        pairing = Pairing(Catalogue(graph, self._observer, progress), target, ends.sources, goals)
        settle(pairing, progress)
        return pairing


def append_diff(
    trace: Trace,
    target: Graph,
    rule: RuleInfo | None = None,
    *,
    feeds: Feeds | None = None,
    dims: Mapping[str, int] | None = None,
    progress: Progress = silent,
) -> list[Step]:
    """Record the patches that turn `trace.last` into `target`. See `Differ` for many in a row."""
    return Differ(trace, feeds, dims).append(target, rule, progress)
