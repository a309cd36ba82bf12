"""Probes that follow the leads of single steps. Each judges only the steps that led to it."""

from __future__ import annotations

from collections.abc import Mapping

from graphdbg.evaluate import compare, declared
from graphdbg.evaluate.evaluator import CACHE_BYTES, Evaluation, Evaluator
from graphdbg.evaluate.failures import Failure
from graphdbg.evaluate.leads import Lead
from graphdbg.evaluate.probes import Baseline, Probe, with_aliases
from graphdbg.evaluate.sites import paired_outputs
from graphdbg.trace import Trace

# Each may cost a forward pass.
_MOST_PROBES = 24


class AimedProbes:
    """`exposing` are those on which some step is bad. Later graphs know inputs by `aliases`."""

    def __init__(
        self, baseline: Baseline, trace: Trace, limit: float, aliases: Mapping[str, str]
    ) -> None:
        self.baseline, self.trace, self.limit, self.aliases = baseline, trace, limit, aliases
        self._probes: dict[Lead, Probe | None] = {}
        self._made = 0
        self._histories: dict[Probe, Evaluation] = {}
        self._confirmed: dict[Probe, bool] = {}

    @property
    def exposing(self) -> list[Probe]:
        return [probe for probe, is_confirmed in self._confirmed.items() if is_confirmed]

    def probes_for(self, leads: list[Lead]) -> list[Probe]:
        for lead in leads:
            if lead not in self._probes and self._made < _MOST_PROBES:
                self._probes[lead] = self.baseline.aimed_at(lead)
                self._made += self._probes[lead] is not None
        return list(filter(None, map(self._probes.get, leads)))

    def history_on(self, probe: Probe) -> Evaluation:
        """Every node of the trace on `probe` alone, run when it is asked for."""
        if probe not in self._histories:
            feeds = [with_aliases(probe.feeds, self.aliases)]
            inputs_of, share = self.baseline.evaluation.inputs_of, CACHE_BYTES // self._made
            self._histories[probe] = Evaluation(inputs_of, feeds, budget=share)
        return self._histories[probe]

    def confirm(self, probe: Probe) -> bool:
        """Whether the first graph takes `probe`, and the last then gives other outputs.

        A diff cuts its patches without this probe, so on it one patch may undo another.
        """
        if probe not in self._confirmed:
            self._confirmed[probe] = self._changes_outputs(probe)
        return self._confirmed[probe]

    def _changes_outputs(self, probe: Probe) -> bool:
        first = self.trace.first
        last = self.trace.graph_at(declared.last_comparable(self.trace.steps))
        olds, news = zip(*paired_outputs(first.interface, last.interface), strict=True)
        before = Evaluator(first, probe.feeds).attempt(olds)
        if any(isinstance(data, Failure) and data.is_fault for data in before):
            return False
        after = Evaluator(last, with_aliases(probe.feeds, self.aliases)).attempt(news)
        return any(
            isinstance(old, Failure) or compare.error(old, new) > self.limit
            for old, new in zip(before, after, strict=True)
        )
