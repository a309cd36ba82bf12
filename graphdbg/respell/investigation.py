"""From a model and a tool to the sites that the tool misses, and the changes that mend them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.evaluate import Evaluator, Feeds, make_probes
from graphdbg.evaluate.probes import GIVEN
from graphdbg.formats.input_fitting import symbol_sizes
from graphdbg.graph import Graph, Node
from graphdbg.graph.builder import names_in
from graphdbg.progress import Progress, silent
from graphdbg.recorders.process import ToolProcess
from graphdbg.respell import wording
from graphdbg.respell.bench import Bench
from graphdbg.respell.cutouts import Cutter
from graphdbg.respell.formulas import Edit
from graphdbg.respell.repairs import FREEZE, INTERFACE_REPAIRS, PIN, STORE, ModelRepair
from graphdbg.respell.result import Respelling, doubt_about
from graphdbg.respell.search import Search
from graphdbg.respell.sites import Site, find_sites
from graphdbg.rewrite import RuleSet, rewrite
from graphdbg.rules import DEFAULT
from graphdbg.trace import RuleInfo, Stop, Trace
from graphdbg.why import Miss, Tally

_RESPELL = RuleInfo("respell", "Writes part of a site in an equal way that the tool knows.")
_REPAIR = RuleInfo(
    "repair", "Changes the model's weights or inputs so that the tool can fuse a site."
)

# Runs of the whole model for one kind of site, before its cut-out is no longer believed.
_MOST_CONFIRMATIONS = 3


def respell(
    graph: Graph,
    model_path: Path | str,
    tool: str,
    *,
    level: str | None = None,
    skip: Iterable[str] = (),
    rule_sets: Sequence[RuleSet] = (DEFAULT,),
    rule: str | None = None,
    node: str | Node | None = None,
    feeds: Feeds | None = None,
    dims: Mapping[str, int] | None = None,
    progress: Progress = silent,
) -> Respelling:
    """Explain the sites that `rule_sets` fuse in `graph` and `tool` does not.

    `rule` and `node` narrow the question to the sites of one rule, or the one that holds a node.
    """
    path, sites = Path(model_path), _sites_of(graph, rule_sets, rule, progress)
    asked = _select(graph, sites, rule_sets, rule, node)
    with ToolProcess(tool, level=level, skip=skip, progress=progress) as process:
        study = _Study(Bench(process, path, dims), graph, path, sites, feeds, dims)
        return study.explain(asked)


def _sites_of(
    graph: Graph, rule_sets: Sequence[RuleSet], rule: str | None, progress: Progress
) -> list[Site]:
    # Our rules too leave weights alone that are inputs, but such a site is one to explain.
    frozen = graph.copy()
    if patch := FREEZE.patch(graph, graph.inputs, {}):
        frozen.apply(patch)
    return find_sites(graph, rewrite(frozen, rule_sets, progress), rule)


def _select(
    graph: Graph,
    sites: list[Site],
    rule_sets: Sequence[RuleSet],
    rule: str | None,
    node: str | Node | None,
) -> list[Site]:
    known = {each.name for rule_set in rule_sets for each in rule_set.rules}
    if rule is not None and rule not in known:
        raise unknown_name("rule", rule, known)
    held = graph.node_named(node) if isinstance(node, str) else node
    return [s for s in sites if rule in (None, s.rule) and (held is None or held in s.nodes)]


class _Study:
    """`trace` and `formulas` are the model and its sites with every change confirmed so far."""

    def __init__(
        self,
        bench: Bench,
        graph: Graph,
        path: Path,
        sites: Sequence[Site],
        feeds: Feeds | None,
        dims: Mapping[str, int] | None,
    ) -> None:
        self.bench, self.graph, self.given, self.dims = bench, graph, feeds, dims
        # The user's inputs give the sizes. Generated ones are sure to tell tensors apart.
        sizes = {**(dims or {}), **symbol_sizes(graph, feeds or {})}
        probes = [probe for probe in make_probes(graph, feeds, sizes) if probe.ordinary]
        self.feeds = next((p for p in probes if p.name != GIVEN), probes[0]).feeds
        self.trace = Trace(graph)
        self.formulas = {site: site.formula for site in sites}
        self.at_first = self.fused = bench.survey(graph, self.feeds, self.formulas, path)
        self.conditions: dict[Site, str] = {}
        self.steps: dict[Node, tuple[int, ...]] = {}
        self.remarks: dict[Site, list[str]] = defaultdict(list)

    def explain(self, asked: Sequence[Site]) -> Respelling:
        asked = [site for site in asked if site in self.at_first]
        missed = [site for site in asked if not self.at_first[site]]
        kinds: dict[Hashable, list[Site]] = defaultdict(list)
        for site in missed:
            kinds[site.kind, bool(wording.outside_readers(self.graph, site))].append(site)
        cutter = Cutter(Evaluator(self.graph, self.feeds))
        searches = [(Search(self.bench, cutter, alike[0]), alike) for alike in kinds.values()]

        for search, alike in searches:
            self._mend(alike, search.candidates(self._siblings(alike[0])))
        self._try_repair(STORE, searches)
        harmless = len(self.trace)
        for repair in INTERFACE_REPAIRS:
            self._try_repair(repair, searches)
        self.trace.stop = Stop.FINISHED

        misses = [self._miss(site, search) for search, alike in searches for site in alike]
        misses.sort(key=lambda miss: miss.respelling is None)
        return self._result(asked, misses, harmless)

    def _try_repair(self, repair: ModelRepair, searches: list[tuple[Search, list[Site]]]) -> None:
        for search, alike in searches:
            self._mend(alike, search.candidates_with(repair, self.feeds), repair)

    def _siblings(self, site: Site) -> list[Site]:
        return [
            other for other, fused in self.at_first.items() if fused and other.rule == site.rule
        ]

    def _mend(
        self,
        alike: Sequence[Site],
        candidates: Iterable[tuple[Edit, ...]],
        repair: ModelRepair | None = None,
    ) -> None:
        if waiting := [site for site in alike if site not in self.conditions]:
            for edits in islice(candidates, _MOST_CONFIRMATIONS):
                if self._confirm(waiting, edits, repair):
                    return

    def _confirm(
        self, sites: Sequence[Site], edits: Sequence[Edit], repair: ModelRepair | None
    ) -> bool:
        """Make the change at `sites` in the whole model, and keep it where it works."""
        trial, formulas = self.trace.branch(), dict(self.formulas)
        shared = self._repair(trial, sites, repair) if repair else ()
        steps, names = {}, names_in(trial.last)
        for site in sites:
            start = len(trial)
            for edit in edits:
                record = partial(trial.record, _RESPELL, title=edit.text)
                formulas[site] = formulas[site].edited(trial.last, edit, names, record)
            steps[site.root] = (*shared, *range(start + 1, len(trial) + 1))
        try:
            fused = self.bench.survey(trial.last, self.feeds, formulas)
        except GraphdbgError:
            return False
        mended = [site for site in sites if fused.get(site)]
        if not mended or any(was and not fused.get(site) for site, was in self.fused.items()):
            return False
        if len(mended) < len(sites):
            return self._confirm(mended, edits, repair)
        texts = [edit.text for edit in edits]
        condition = wording.condition([repair.text, *texts] if repair else texts)
        if doubt := doubt_about(trial, self.given, self.dims):
            for site in sites:
                self.remarks[site].append(f"It is fused if {condition}, but {doubt}.")
            return False
        self.trace, self.formulas, self.fused = trial, formulas, fused
        self.conditions |= dict.fromkeys(sites, condition)
        self.steps |= steps
        return True

    def _repair(self, trial: Trace, sites: Sequence[Site], repair: ModelRepair) -> list[int]:
        """Record `repair` as far as earlier steps have not made it, and give all its steps."""
        graph = trial.last
        read = dict.fromkeys(v for site in sites for v in self.formulas[site].operands(graph))
        if patch := repair.patch(graph, read, self.feeds):
            details = {"dims": symbol_sizes(graph, self.feeds)} if repair is PIN else {}
            trial.record(_REPAIR, patch, title=repair.text, details=details)
        return [step.index for step in trial.steps if step.title == repair.text]

    def _miss(self, site: Site, search: Search) -> Miss:
        condition = self.conditions.get(site)
        reason = [f"{self.bench.tool} does not fuse this {wording.noun_for(site.rule)}."]
        if siblings := self._siblings(site):
            reason.append(wording.difference(site, siblings))
        changes = [self.trace.step(index).change for index in self.steps.get(site.root, ())]
        blockers = [node for node in site.nodes if any(node in c.removed for c in changes)]
        names = [node.name for node in blockers]
        if condition:
            read = site.formula.operands(self.graph)
            replaced = (old for change in changes if not change.added for old, _ in change.replaced)
            names += [(old.producer or old).name for old in replaced if old in read]
        else:
            readers = wording.outside_readers(self.graph, site)
            reason += [*readers.values(), search.account, *self.remarks[site]]
            names += readers
        return Miss(
            site.rule,
            site.root,
            " ".join(reason),
            f"It does if {condition}." if condition else "",
            matched=site.nodes,
            blockers=tuple(blockers),
            blocker_names=tuple(names),
            respelling=condition,
            key=condition or search.account,
        )

    def _result(self, asked: Sequence[Site], misses: Sequence[Miss], harmless: int) -> Respelling:
        census, notes = [], []
        for rule in dict.fromkeys([miss.rule for miss in misses] + [site.rule for site in asked]):
            fused = sum(self.at_first[site] for site in asked if site.rule == rule)
            conditions = [miss.respelling for miss in misses if miss.rule == rule]
            census.append(Tally(rule, fused, len(conditions)))
            notes.append(wording.headline(self.bench.tool, rule, fused, conditions))
        if not asked:
            notes.append("There is no such site that graphdbg's rules would fuse.")
        return Respelling(
            tuple(misses),
            tuple(census),
            (*notes, *self.bench.notes),
            trace=self.trace,
            harmless=harmless,
            steps=self.steps,
            feeds=self.given,
            dims=self.dims,
        )
