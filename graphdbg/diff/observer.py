"""What values hold on the probes: those of the old graph, and of new nodes tried on them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from graphdbg.diff.nearness import Sketch, sketch_of
from graphdbg.evaluate.compare import error
from graphdbg.evaluate.evaluator import Evaluation, Feeds, Row
from graphdbg.evaluate.handover import baseline_of
from graphdbg.graph import Fact, Inputs, Node, Tensor, Value
from graphdbg.progress import Progress
from graphdbg.trace import Trace

# The contents of a value on each probe, or just once if they are the same on all.
Digest: TypeAlias = tuple[Hashable, ...]


class Look(NamedTuple):
    """What is remembered of a value. It has no digest if it cannot be computed."""

    digest: Digest | None
    sketch: Sketch | None = None


class Distance(NamedTuple):
    """The worst error on any probe, and on the ordinary ones."""

    worst: float
    ordinary: float


_constant_digests: WeakKeyDictionary[Tensor, Digest] = WeakKeyDictionary()


def content_key(data: Any) -> Hashable:
    """Equal for bit-equal tensors or sequences of them; None for anything else."""
    if isinstance(data, list):
        return tuple(map(content_key, data))
    if not isinstance(data, np.ndarray):
        return None
    contents = tuple(data.ravel()) if data.dtype.kind == "O" else data.tobytes()
    return data.dtype, data.shape, hash(contents)


def digest_of_constant(tensor: Tensor) -> Digest:
    """By contents, since the same weights in two files of external data have two identities."""
    digest = _constant_digests.get(tensor)
    if digest is None:
        digest = _constant_digests[tensor] = (content_key(tensor.array),)
    return digest


def digest_of(row: Row) -> Digest | None:
    by_identity = {id(data): data for data in row}
    keys = {identity: content_key(data) for identity, data in by_identity.items()}
    digest = tuple([keys[id(data)] for data in row])
    if digest[0] is None:
        return None
    return digest[:1] if len(set(keys.values())) == 1 else digest


class Observer:
    """Runs a trace's last graph on the probes that the check will use, and remembers its looks.

    The first probe leads: a new node runs on the others only if it shows a likeness there.
    """

    def __init__(
        self, trace: Trace, feeds: Feeds | None, dims: Mapping[str, int], progress: Progress
    ) -> None:
        self._trials: dict[Node, Inputs] = {}
        self._looks: dict[Value, Look] = {}
        # Choosing probes runs the first graph, and that pass serves here if nothing has changed.
        self._graph = trace.first
        baseline = baseline_of(trace, self._inputs_of, feeds, dims, progress, keep=True)
        self._graph, self._probes, self._all = trace.last, baseline.usable, baseline.evaluation
        if trace.steps:
            self._all.clear()
        self._leading = Evaluation(self._inputs_of, [self._all.feeds[next(iter(self._probes))]])

    def _inputs_of(self, node: Node) -> Inputs:
        return self._trials[node] if node in self._trials else self._graph.inputs_of(node)

    def _row(self, value: Value) -> Row:
        row = self._all.row(value)
        return row if len(row) == len(self._probes) else tuple([row[i] for i in self._probes])

    def look(self, value: Value) -> Look:
        look = self._looks.get(value)
        if look is None:
            row = self._row(value)
            look = self._looks[value] = Look(digest_of(row), sketch_of(row[0]))
        return look

    def try_out(self, node: Node, inputs: Inputs) -> tuple[Value, ...]:
        """The outputs of a copy of `node` that reads `inputs` and belongs to no graph."""
        trial = Node(node.name, node.op, [(value.name, Fact()) for value in node.outputs])
        self._trials[trial] = inputs
        return trial.outputs

    def leading(self, value: Value) -> Any:
        """The tensor on the first probe, or the failure that stands in for it."""
        return self._leading.row(value)[0]

    def digest(self, value: Value) -> Digest | None:
        return digest_of(self._row(value))

    def distance(self, old: Value, new: Value) -> Distance:
        worst = ordinary = 0.0
        for probe, a, b in zip(self._probes.values(), self._row(old), self._row(new), strict=True):
            if isinstance(a, np.ndarray):
                apart = error(a, b) if isinstance(b, np.ndarray) else math.inf
                worst = max(worst, apart)
                ordinary = max(ordinary, apart if probe.ordinary else 0.0)
        return Distance(worst, ordinary)

    def carry_over(self, successors: Iterable[tuple[Value, Value]]) -> None:
        """Get ready for the next diff, after patches that changed nothing but rounding.

        Each new value takes the look of the old one, so that all that reads it keeps its own.
        """
        looks = self._looks
        looks |= {new: looks[old] for old, new in successors if old in looks and new not in looks}
        self._looks = {value: looks[value] for value in self._graph.values() if value in looks}
        self._trials.clear()
