"""The search for sizes that a model can run.

It climbs: each move changes one thing in the plan, and is kept if the run then gets further.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

from graphdbg.evaluate.data import bytes_in
from graphdbg.evaluate.evaluator import Evaluation, Feeds
from graphdbg.evaluate.failures import Failure, OverLimit
from graphdbg.evaluate.generator import Family, generate
from graphdbg.evaluate.sizes import Axes, Plan, size_of
from graphdbg.graph import Dim, Graph, Sym, symbol
from graphdbg.graph.dims import symbols_in
from graphdbg.progress import Progress

_MOST_TRIALS = 250
# Work is counted in bytes made, not in seconds, so that every machine finds the same sizes.
_MOST_WORK, _WORK_PER_NODE = 4 << 30, 1 << 14
_MOST_TRIAL_ELEMENTS = 1 << 22

# Strides, patches and windows ask for round sizes, or for a least one.
_ROUND_SIZES = (8, 16, 32, 64, 128, 224, 256, 384, 512, 1024, 4096, 16_000)
_ROOMY_SIZE = 64


class Search:
    """Looks for a plan on which `graph` runs. All its searches share one budget."""

    def __init__(self, graph: Graph, axes: Axes, given: Feeds | None, progress: Progress) -> None:
        self.graph, self.axes, self.given, self.progress = graph, axes, given, progress
        self.nodes = graph.cone(graph.outputs)
        self._trials = self._work = 0

    def improve(self, plan: Plan, family: Family) -> Plan:
        """The plan that gets furthest, which is `plan` itself if none gets further."""
        reached, failure = self._trial(plan, family, 0)
        while failure:
            for move in self._moves(plan, family, failure):
                if self._trials >= _MOST_TRIALS or self._work >= _MOST_WORK:
                    return plan
                if not self._is_small(move, family):
                    continue
                trial = self._trial(move, family, reached)
                if trial[0] > reached:
                    plan, (reached, failure) = move, trial
                    break
            else:
                break
        return plan

    def _is_small(self, plan: Plan, family: Family) -> bool:
        sizes = self.axes.sizes(plan, family.variant)
        shapes = self.axes.shapes(plan).values()
        elements = sum(math.prod(size_of(dim, sizes) for dim in shape) for shape in shapes)
        return elements <= _MOST_TRIAL_ELEMENTS

    def _trial(self, plan: Plan, family: Family, best: int) -> tuple[int, Failure | None]:
        """How many nodes run before one is at fault, and its failure.

        A trial that grows costly before it is past the `best` one so far is given up.
        """
        self._trials += 1
        self.progress("Looking for input sizes that the model takes", self._trials, None)
        evaluation = Evaluation(self.graph.inputs_of, [generate(self.axes, plan, family)])
        allowed = self._work + _MOST_WORK // 8
        for reached, node in enumerate(self.nodes):
            (result,) = evaluation.row(node.output)
            self._work += _WORK_PER_NODE + bytes_in(result)
            if isinstance(result, Failure) and result.is_fault:
                return reached, result
            too_large = isinstance(result, Failure) and result.kind is OverLimit
            if best and reached <= best and (too_large or self._work > allowed):
                return 0, None
        return len(self.nodes), None

    def _moves(self, plan: Plan, family: Family, failure: Failure) -> Iterator[Plan]:
        """The likeliest first, and of those the ones that leave most sizes free to vary."""
        names = self.axes.open_symbols(plan)
        batches = self.axes.batch_symbols(plan)
        lengths = [name for name in reversed(names) if name not in batches]
        if self.given is not None:
            yield self._like_given(plan, self.given)
        yield from self._ties_by_place(plan)
        yield from self._ties_between_symbols(plan, names, lengths)
        wanted = [{n: size} for n in lengths for size in self._wanted(plan, family, n, failure)]
        yield from map(plan.tied, wanted)
        yield from (replace(plan, plain=plain) for plain in (1, 0) if plain != plan.plain)
        if self.axes.has_open_rank:
            yield from (replace(plan, rank=rank) for rank in (1, 3, 4, 5, 0) if rank != plan.rank)
        groups = dict.fromkeys([tuple(lengths[:2]), *((name,) for name in lengths), tuple(lengths)])
        for size, group in itertools.product(_ROUND_SIZES, filter(None, groups)):
            yield plan.tied(dict.fromkeys(group, size))
        # One Conv may want both a number of channels and an image larger than its kernel.
        if len(lengths) > 1:
            yield from (plan.tied(dict.fromkeys(lengths, _ROOMY_SIZE) | tie) for tie in wanted)
        yield from (plan.tied({name: 1}) for name in names)
        for name in batches.intersection(names):
            sizes = (*self._wanted(plan, family, name, failure), *_ROUND_SIZES[:4])
            yield from (plan.tied({name: size}) for size in sizes)
        yield plan.tied(dict.fromkeys(names, 1))

    def _ties_by_place(self, plan: Plan) -> Iterator[Plan]:
        """Some exporters give every axis a name of its own. Tie the first axes, or all in line."""
        shapes = self.axes.shapes(plan).values()
        for from_back, depth in ((False, 1), (False, None), (True, None)):
            leaders: dict[int, Dim] = {}
            ties = {}
            for shape in shapes:
                for place, dim in enumerate(shape[::-1] if from_back else shape[:depth]):
                    if isinstance(dim, Sym) and dim.name and dim.name not in plan.ties:
                        ties[dim.name] = leaders.setdefault(place, dim)
            led = {str(leader) for leader in leaders.values()}
            if ties := {name: tie for name, tie in ties.items() if name not in led}:
                yield plan.tied(ties)

    def _ties_between_symbols(
        self, plan: Plan, names: list[str], lengths: list[str]
    ) -> Iterator[Plan]:
        read = {name for tie in plan.ties.values() for name in symbols_in(tie)}
        free = [name for name in names if name not in plan.ties] + list(self.axes.pinned)
        shapes = [set(shape) for shape in self.axes.shapes(plan).values()]
        for name in (name for name in reversed(names) if name not in read):
            # Two axes of one tensor are rarely tied; those of two inputs often are.
            others = [
                symbol(other)
                for other in free
                if not any({symbol(name), symbol(other)} <= shape for shape in shapes)
            ]
            yield from (plan.tied({name: other}) for other in others[:6] if other != symbol(name))
            parts = [symbol(other) for other in free if other != name and other in lengths]
            yield from (plan.tied({name: a + b}) for a, b in itertools.combinations(parts[:4], 2))

    def _wanted(self, plan: Plan, family: Family, name: str, failure: Failure) -> list[int]:
        """Sizes of `name` that would turn one axis at the failed node into another one there."""
        size = self.axes.sizes(plan, family.variant)[name]
        seen = dict.fromkeys(dim for shape in failure.shapes for dim in shape if dim > 1)
        wanted = [dim for dim in seen if size in seen]
        wanted += [size * b // a for a, b in itertools.permutations(seen, 2) if size * b % a == 0]
        return [dim for dim in dict.fromkeys(wanted) if dim != size][:8]

    def _like_given(self, plan: Plan, given: Feeds) -> Plan:
        """The user's sizes and integers, with new floats."""
        ties = {
            str(dim): size
            for value, shape in self.axes.shapes(plan).items()
            for dim, size in zip(shape, getattr(given[value.name], "shape", ()), strict=False)
            if not isinstance(dim, int)
        }
        remade = {v.name for v in self.axes.roles if v.dtype.is_float and v.fact.shape}
        return Plan(ties, kept={name: data for name, data in given.items() if name not in remade})
