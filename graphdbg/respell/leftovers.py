"""Whether a tool fused a site, told by the tensors in its result.

Names and operators prove nothing: each tool has its own. A fused site has no inner tensors. So a
node of the result is a leftover of a site if it turns one of the site's inner tensors into another,
or into its output.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from graphdbg.evaluate import Evaluator, Failure, Feeds
from graphdbg.evaluate.compare import error, limit_for
from graphdbg.graph import Array, Graph, Node, Value
from graphdbg.respell.formulas import Formula
from graphdbg.respell.sites import computing

_SAMPLES = 32
# Rounding adds up on the way to a site, and an inner tensor may drift more than the outputs do.
_LEAST_TOLERANCE, _MOST_TOLERANCE = 1e-3, 5e-2
_DRIFT_MARGIN = 10


class Print(NamedTuple):
    """A tensor's size and quantiles, which no change of shape or layout alters."""

    size: int
    quantiles: Array


class Prints:
    """The prints of the values of a graph; None for one that cannot be computed."""

    def __init__(self, graph: Graph, feeds: Feeds) -> None:
        self.graph, self.evaluator = graph, Evaluator(graph, feeds)
        self._known: dict[Value, Print | None] = {}
        self.failure: Failure | None = None

    def of(self, value: Value) -> Print | None:
        if value not in self._known:
            (data,) = self.evaluator.attempt([value])
            if isinstance(data, Failure):
                self.failure = self.failure or data
            self._known[value] = _print_of(data)
        return self._known[value]

    def outputs(self) -> list[Any]:
        return self.evaluator.attempt(self.graph.outputs)

    def all_of(self, values: Iterable[Value | None]) -> list[Print]:
        return [
            found for value in values if value and not value.const and (found := self.of(value))
        ]


def _print_of(data: object) -> Print | None:
    if not isinstance(data, np.ndarray) or data.size == 0 or data.dtype.kind in "bcOU":
        return None
    ordered = np.sort(data.astype(np.float32), axis=None)
    picked = ordered[np.linspace(0, data.size - 1, _SAMPLES).astype(int)]
    return Print(data.size, np.nan_to_num(picked).astype(np.float64))


def _equal_rows(rows: Array, wanted: Array, tolerance: float) -> Array:
    typical = np.median(np.abs(wanted))
    equal: Array = (np.abs(rows - wanted) <= tolerance * (np.abs(wanted) + typical)).all(axis=-1)
    return equal


def _is_among(one: Print, others: Iterable[Print], tolerance: float) -> bool:
    return any(
        other.size == one.size and _equal_rows(one.quantiles, other.quantiles, tolerance)
        for other in others
    )


class ToolResult:
    """What a tool made of the graph of `source`, to be asked about the sites of that graph."""

    def __init__(self, source: Prints, graph: Graph, feeds: Feeds) -> None:
        self.source, self.prints = source, Prints(graph, feeds)
        by_size: dict[int, dict[Node, Array]] = defaultdict(dict)
        for node in computing(graph.sorted_nodes()):
            if found := self.prints.of(node.output):
                by_size[found.size][node] = found.quantiles
        self._tables = {size: (list(t), np.stack(list(t.values()))) for size, t in by_size.items()}
        pairs = zip(source.outputs(), self.prints.outputs(), strict=False)
        drift = max((error(a, b) for a, b in pairs if _print_of(a) and _print_of(b)), default=0)
        least = max(limit_for(source.graph), _LEAST_TOLERANCE)
        self._tolerance = min(max(least, _DRIFT_MARGIN * drift), _MOST_TOLERANCE)
        self._is_astray = drift > _MOST_TOLERANCE

    @property
    def trouble(self) -> str | None:
        """Why a tensor may be missing from the result although nothing was fused."""
        if self.source.failure:
            return f"the model does not run: {self.source.failure}"
        if self.prints.failure:
            return f"the tool's result does not run: {self.prints.failure}"
        return "the tool changes the model's results" if self._is_astray else None

    def leftovers(self, formula: Formula) -> int | None:
        """How many nodes carry on the site's work from within it; None if that cannot be told."""
        source, tolerance = self.source, self._tolerance
        inner, root = _inner_prints(source, formula), source.of(formula.root)
        if root is None or (self.trouble and not self._makers(root)):
            return None
        makers = {node for made in (*inner, root) for node in self._makers(made)}
        reads = (self.prints.all_of(self.prints.graph.inputs_of(node)) for node in makers)
        return sum(any(_is_among(one, inner, tolerance) for one in read) for read in reads)

    def _makers(self, made: Print) -> list[Node]:
        if made.size not in self._tables:
            return []
        nodes, rows = self._tables[made.size]
        return list(compress(nodes, _equal_rows(rows, made.quantiles, self._tolerance)))


def _inner_prints(source: Prints, formula: Formula) -> list[Print]:
    """Of the tensors that the site computes on the way, but for those that a fused one has."""
    graph, nodes = source.graph, formula.nodes(source.graph)
    computed: set[Value | None] = set()
    for node in nodes:
        if computing([node]) or computed.intersection(graph.inputs_of(node)):
            computed.update(node.outputs)
    read = formula.operands(graph)
    given = source.all_of(value for value in read if value not in computed)
    outside = given + source.all_of(formula.weighted(graph))
    inner = source.all_of(value for value in read if value in computed)
    return [one for one in inner if not _is_among(one, outside, _LEAST_TOLERANCE)]
