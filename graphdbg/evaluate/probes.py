"""Probes: the inputs that steps are checked on. They enter at the graph's inputs only."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from graphdbg.evaluate.compare import identical
from graphdbg.evaluate.data import bytes_in
from graphdbg.evaluate.evaluator import Evaluation, Feeds
from graphdbg.evaluate.failures import Failure
from graphdbg.evaluate.generator import (
    EMPTY_CACHE,
    FAMILIES,
    LARGER,
    LONG,
    NORMAL,
    ONE_TOKEN,
    SIZE_ONE,
    UNEVEN,
    Family,
    TooLarge,
    floats_near,
    generate,
)
from graphdbg.evaluate.leads import Aim, Lead
from graphdbg.evaluate.limits import LARGEST_PROBE_BYTES
from graphdbg.evaluate.roles import roles_of
from graphdbg.evaluate.search import Search
from graphdbg.evaluate.sizes import Axes, Plan, slice_bounds
from graphdbg.graph import Graph, Inputs, Node
from graphdbg.progress import Progress, silent

GIVEN = "given"

_LONGEST_LEAD = 4096


@dataclass(frozen=True, eq=False)
class Probe:
    """One set of inputs. An extreme one, which is not `ordinary`, judges single steps only."""

    name: str
    feeds: Feeds
    ordinary: bool = True


def make_probes(
    graph: Graph, feeds: Feeds | None = None, dims: Mapping[str, int] | None = None
) -> list[Probe]:
    """The user's inputs, if any, then each generated probe that `graph` can run."""
    return list(Baseline(graph, feeds, dims).usable.values())


def default_feeds(graph: Graph, dims: Mapping[str, int] | None = None) -> Feeds:
    """The tensors of the first generated probe, for when one set of inputs is enough."""
    axes = Axes(graph, roles_of(graph), dims or {})
    plan = axes.first_plan()
    if axes.open_symbols(plan) or not all(value.dtype.is_float for value in axes.roles):
        plan = Search(graph, axes, None, silent).improve(plan, NORMAL)
    return generate(axes, plan, NORMAL)


class Baseline:
    """A graph, run on all its probes.

    `evaluation` has a column for each of `probes`. `usable` are those to judge by, by column: the
    user's, and the generated ones that get as far as any does. `failures` are by column too.
    `inputs_of` may wire up more nodes than the graph has, for `evaluation` to run later, and those
    may know the inputs by `aliases`.
    """

    def __init__(
        self,
        graph: Graph,
        feeds: Feeds | None = None,
        dims: Mapping[str, int] | None = None,
        progress: Progress = silent,
        inputs_of: Callable[[Node], Inputs] | None = None,
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        graph.require_data()
        self.graph, self._given, self._progress = graph, feeds, progress
        self._inputs_of = inputs_of or graph.inputs_of
        self._aliases = aliases or {}
        self._axes = Axes(graph, roles_of(graph), dims or {})
        plan = self._axes.first_plan()
        self._run(plan, plan)
        self.notes: list[str] = []
        if failure := self._fault_on(NORMAL.name) or self._fault_on(LARGER.name):
            search = Search(graph, self._axes, feeds, progress)
            better = search.improve(plan, NORMAL)
            larger = search.improve(better, LARGER)
            if better is not plan or larger is not plan:
                self._run(better, larger)
            ties = [f"{k} = {tie}" for k, tie in larger.ties.items() if tie != plan.ties.get(k)]
            if ties:
                self.notes.append(f"Generated inputs have {', '.join(ties)}. Otherwise {failure}")
        self.usable = self._usable()

    def forked(self, inputs_of: Callable[[Node], Inputs], progress: Progress) -> Baseline:
        """The same pass, for another caller to go on from."""
        fork = copy.copy(self)
        fork._inputs_of, fork._progress = inputs_of, progress
        fork.evaluation = self.evaluation.forked(inputs_of)
        return fork

    def _run(self, plan: Plan, larger: Plan) -> None:
        self._plan = plan
        self.probes = [] if self._given is None else [Probe(GIVEN, self._given)]
        made = 0
        try:
            for family, own in self._plans(plan, larger).items():
                if own is None or made > LARGEST_PROBE_BYTES:
                    continue
                feeds = generate(self._axes, own, family)
                if not any(_are_equal(feeds, probe.feeds) for probe in self.probes):
                    self.probes.append(Probe(family.name, feeds, family.ordinary))
                    made += sum(map(bytes_in, feeds.values()))
        except TooLarge:
            if not self.probes:
                raise
        fed = [with_aliases(probe.feeds, self._aliases) for probe in self.probes]
        self.evaluation = Evaluation(self._inputs_of, fed)
        self.outputs = self.evaluation.rows(self.graph.outputs, self._progress)
        self.failures = [
            list({x.node: x for x in column if isinstance(x, Failure)}.values())
            for column in zip(*self.outputs, strict=True)
        ]

    def _plans(self, plan: Plan, larger: Plan) -> dict[Family, Plan | None]:
        """None for a family that would show nothing new."""
        return dict.fromkeys(FAMILIES, plan) | {
            LARGER: larger,
            SIZE_ONE: plan if self._axes.open_symbols(plan) else None,
            LONG: self._axes.beyond(plan, slice_bounds(self.graph)),
            UNEVEN: self._axes.uneven(plan),
            EMPTY_CACHE: self._axes.cached(plan, self._axes.past_axis(plan), 0),
            ONE_TOKEN: self._axes.cached(plan, self._axes.token_axis(plan), 1),
        }

    def aimed_at(self, lead: Lead) -> Probe | None:
        """One more probe, unless the inputs cannot follow `lead` or some probe does already."""
        plan: Plan | None = self._plan
        if lead.aim is Aim.FLOATS:
            family = floats_near(lead.number)
        elif lead.aim is Aim.INTEGERS:
            family = Family(f"integers near {lead.number}", integers=int(lead.number))
        elif lead.number <= _LONGEST_LEAD:
            family = replace(LONG, name=f"longer than {lead.number}")
            plan = self._axes.longer_than(self._plan, int(lead.number))
        else:
            return None
        try:
            feeds = plan and generate(self._axes, plan, family)
        except TooLarge:
            return None
        if not feeds or any(_are_equal(feeds, probe.feeds) for probe in self.probes):
            return None
        return Probe(family.name, feeds, ordinary=False)

    @property
    def dropped(self) -> dict[str, Failure]:
        """Why each probe that is not usable is not."""
        return {
            probe.name: next(failure for failure in self.failures[column] if failure.is_fault)
            for column, probe in enumerate(self.probes)
            if column not in self.usable
        }

    def _fault_on(self, name: str) -> Failure | None:
        pairs = zip(self.probes, self.failures, strict=True)
        failures = (f for probe, failures in pairs if probe.name == name for f in failures)
        return next((failure for failure in failures if failure.is_fault), None)

    def _usable(self) -> dict[int, Probe]:
        """A model promises nothing for inputs that it cannot run, even ahead of the failure."""
        faults = [{f.node for f in failures if f.is_fault} for failures in self.failures]
        fewest = min(faults, key=len)
        return {
            column: probe
            for column, probe in enumerate(self.probes)
            if probe.name == GIVEN or faults[column] <= fewest
        }


def with_aliases(feeds: Feeds, aliases: Mapping[str, str]) -> Feeds:
    """`feeds`, each also under the other names that `aliases` has for it."""
    return {**feeds, **{alias: feeds[name] for alias, name in aliases.items() if name in feeds}}


def _are_equal(feeds: Feeds, others: Feeds) -> bool:
    return feeds.keys() == others.keys() and all(identical(feeds[k], others[k]) for k in feeds)
