"""The tensors of a trace: any value, at any step, on any probe."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import compare, declared
from graphdbg.evaluate.evaluator import Evaluator, Feeds
from graphdbg.evaluate.failures import Failure
from graphdbg.evaluate.probes import default_feeds, with_aliases
from graphdbg.evaluate.sites import replaced_pairs
from graphdbg.evaluate.sizes import input_symbols
from graphdbg.evaluate.stacked import batched_feeds
from graphdbg.graph import Array, Graph, Node, Value
from graphdbg.progress import Progress, silent
from graphdbg.trace import Trace

# The first graph, and the two sides of the step in view.
_MOST_GRAPHS = 3


def evaluate(
    trace: Trace,
    step: int | None = None,
    values: Sequence[str] = (),
    feeds: Feeds | None = None,
    dims: Mapping[str, int] | None = None,
    backend: str = "onnxruntime",
    progress: Progress = silent,
    batched: Feeds | None = None,
) -> dict[str, Array]:
    """The outputs of the graph after `step`, or else the named `values`, by name.

    `feeds` are for the first graph, and `batched`, if given, for the graph after a batchify step.
    """
    index = trace.resolve(step)
    graph = trace.graph_at(index)
    graph.require_data()
    wanted = values_named(trace, index, values) if values else graph.named_outputs
    if feeds is None:
        # Inputs made for the first graph are the same at every step, so that results compare.
        sizes = {name: n for name, n in (dims or {}).items() if name in input_symbols(trace.first)}
        feeds = default_feeds(trace.first, sizes | declared.pinned_sizes(trace.steps))
    is_batched = index > declared.last_comparable(trace.steps)
    fed = batched if batched and is_batched else feeds_at(trace, index, feeds, dims)
    results = Evaluator(graph, fed, backend).get_all(list(wanted.values()), progress)
    return dict(zip(wanted, results, strict=True))


def feeds_at(
    trace: Trace, index: int, feeds: Feeds, dims: Mapping[str, int] | None = None
) -> Feeds:
    """Inputs of the first graph, as the graph after step `index` takes them."""
    passed = trace.steps[:index]
    fed = with_aliases(feeds, declared.input_aliases(passed))
    for step in filter(declared.is_batchify, passed):
        fed = batched_feeds(step, fed, dims)
    return fed


def values_named(trace: Trace, index: int, names: Sequence[str]) -> dict[str, Value]:
    """Values of the graph after step `index`. The name of a replaced one gives its successor."""
    graph = trace.graph_at(index)
    present = {value.name: value for value in graph.values()} | graph.named_outputs
    return {name: present.get(name) or _successor(trace, index, graph, name) for name in names}


def _successor(trace: Trace, index: int, graph: Graph, name: str) -> Value:
    heir: Value | None = None
    last_seen = None
    for step in trace.steps[:index]:
        for old, new in replaced_pairs(step.change):
            if old is heir or old.name == name:
                heir = new
        read = (value for inputs in step.change.removed.values() for value in inputs if value)
        made = (value for node in step.change.removed for value in node.outputs)
        if any(value is heir or value.name == name for value in (*read, *made)):
            last_seen = step
    if heir and (heir.producer is None or heir.producer in graph):
        return heir
    if last_seen is None:
        return graph.value_named(name)
    raise GraphdbgError(
        f"step {last_seen.index} ({last_seen.rule}) removed the value {name!r}: "
        f"ask for step {last_seen.index - 1} or an earlier one"
    )


class Inspector:
    """Runs the graphs of a trace on one set of inputs, such as a probe's. For one thread at a time.

    These are the tensors that each graph really has, so an earlier step's error is in them.
    """

    def __init__(self, trace: Trace, feeds: Feeds) -> None:
        self.trace, self.feeds = trace, feeds
        self._evaluators: dict[int, Evaluator] = {}

    def tensor(self, value: Value, step: int, progress: Progress = silent) -> Any:
        """The tensor of `value` in the graph after `step`, or the Failure that prevents it."""
        return self._evaluator(step).attempt([value], progress)[0]

    def counterpart(self, value: Value, step: int, earlier: int = 0) -> Value | None:
        """The value that `value`, of the graph after `step`, stands for after step `earlier`."""
        return self.counterparts(step, earlier).get(value)

    def counterparts(self, step: int, earlier: int = 0) -> dict[Value, Value]:
        """The same for all values at once. One that only a patch's inside has is left out."""
        origins = {value: value for value in self.trace.graph_at(earlier).values()}
        for passed in self.trace.steps[earlier:step]:
            for old, new in replaced_pairs(passed.change):
                if old in origins:
                    origins.setdefault(new, origins[old])
        return origins

    def inherited_errors(self, step: int, progress: Progress = silent) -> dict[Value, float]:
        """How far each value of the graph after `step` is from its own in the first graph."""
        origins = self.counterparts(step)
        errors = {}
        for value, data in self._computed(step, "Comparing with the first graph", progress):
            first = self.tensor(origins[value], 0) if value in origins else None
            if first is not None and not isinstance(first, Failure):
                errors[value] = compare.error(first, data)
        return errors

    def first_nonfinite(self, step: int, progress: Progress = silent) -> Node | None:
        """The first node that makes a NaN, or makes an infinity without having been given one."""
        graph = self._evaluator(step).graph
        for value, data in self._computed(step, "Looking for NaN and infinity", progress):
            assert value.producer is not None
            for is_odd in (np.isnan, np.isinf):
                given = (self.tensor(v, step) for v in graph.inputs_of(value.producer) if v)
                if _has(is_odd, data) and not any(_has(is_odd, operand) for operand in given):
                    return value.producer
        return None

    def _computed(
        self, step: int, activity: str, progress: Progress
    ) -> Iterator[tuple[Value, Any]]:
        nodes = self._evaluator(step).graph.sorted_nodes()
        for done, node in enumerate(nodes):
            progress(activity, done, len(nodes))
            for value in node.outputs:
                if value.name and not isinstance(data := self.tensor(value, step), Failure):
                    yield value, data

    def _evaluator(self, step: int) -> Evaluator:
        evaluators = self._evaluators
        if step not in evaluators:
            fed = feeds_at(self.trace, step, self.feeds)
            sibling = next(iter(evaluators.values()), None)
            runner = sibling.runner if sibling else None
            if len(evaluators) == _MOST_GRAPHS:
                del evaluators[next(iter(evaluators))]
            evaluators[step] = Evaluator(self.trace.graph_at(step), fed, runner=runner)
        evaluators[step] = evaluators.pop(step)
        return evaluators[step]


def _has(is_odd: np.ufunc, data: Any) -> bool:
    return isinstance(data, np.ndarray) and compare.is_inexact(data.dtype) and is_odd(data).any()
