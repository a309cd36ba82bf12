"""Runs of nodes that a value passes through, and that a pattern might look past."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import Enum
from typing import NamedTuple

from graphdbg.graph import Graph, Node, Patch, Use, Value
from graphdbg.graph.dims import is_known
from graphdbg.graph.families import RESHAPES

_LONGEST_RUN = 8
_LONGEST_RUN_WITH_A_LAYER = 3

LAYERS = frozenset(
    "BatchNormalization Conv ConvInteger ConvTranspose Einsum Gemm GroupNormalization "
    "InstanceNormalization LayerNormalization MatMul MatMulInteger QLinearConv QLinearMatMul "
    "RMSNormalization".split()
)


class Effect(Enum):
    """What a run does to a tensor, taken as a whole."""

    ELEMENTS = "it keeps the dtype and the shape"
    DTYPE = "it converts the tensor"
    LAYER = "it holds a layer of the model, or mixes another tensor in"
    SHAPE = "it gives the tensor another shape, so the model cannot do without it"


class Run(NamedTuple):
    """`nodes` turn `source` into `result`, in this order."""

    source: Value
    nodes: tuple[Node, ...]
    result: Value
    effect: Effect

    @property
    def rearranges(self) -> bool:
        """Whether the nodes after it may well work on other axes than those before it."""
        only_reshapes = all(node.op.kind in RESHAPES for node in self.nodes)
        return self.effect is Effect.SHAPE and not only_reshapes


class Runs:
    """The runs of one graph, which must not change meanwhile."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._known: dict[Value, list[Run]] = {}

    def ending_in(self, value: Value) -> list[Run]:
        """Shortest first."""
        if value not in self._known:
            self._known[value] = list(self._walk(value))
        return self._known[value]

    def _walk(self, result: Value) -> Iterator[Run]:
        waiting: list[tuple[Value, tuple[Node, ...], int]] = [(result, (), 0)]
        for value, passed, layers in waiting:
            if (node := value.producer) is None:
                continue
            sources = self._data_inputs(node)
            layers += len(sources) > 1 or self.is_layer(node)
            if layers > 1 or len(passed) >= (_LONGEST_RUN_WITH_A_LAYER if layers else _LONGEST_RUN):
                continue
            nodes = (node, *passed)
            for source in sources:
                yield Run(source, nodes, result, _effect(source, result, bool(layers)))
                waiting.append((source, nodes, layers))

    def _data_inputs(self, node: Node) -> list[Value]:
        """The inputs that flow through, as opposed to constants, sizes and conditions."""
        inputs = dict.fromkeys(self._graph.inputs_of(node))
        computed = [v for v in inputs if v and v.const is None and v.default is None]
        floats = [value for value in computed if value.dtype.is_float or not value.dtype]
        return floats or computed[:1]

    def is_layer(self, node: Node) -> bool:
        """Whether it is a stage of the model, which nobody puts into a pattern by accident."""
        is_composite = bool(node.op.domain) and len(self._graph.inputs_of(node)) > 1
        return node.op.kind in LAYERS or is_composite


def _effect(source: Value, result: Value, has_layer: bool) -> Effect:
    if source.shape is not None and result.shape is not None and source.shape != result.shape:
        pairs = zip(source.shape, result.shape, strict=False)
        if source.rank != result.rank or any(a != b and is_known(b) for a, b in pairs):
            return Effect.SHAPE
    if has_layer:
        return Effect.LAYER
    converts = source.dtype and result.dtype and source.dtype != result.dtype
    return Effect.DTYPE if converts else Effect.ELEMENTS


@contextmanager
def bypassed(graph: Graph, runs: Iterable[Run], readers: Iterable[Node]) -> Iterator[None]:
    """For a while, `readers` read the source of each run in the place of its result."""
    sources = {run.result: run.source for run in runs}
    shunts: dict[Use, Value] = {
        (reader, slot): sources[value]
        for reader in readers
        for slot, value in enumerate(graph.inputs_of(reader))
        if value in sources
    }
    change = graph.apply(Patch(shunts=shunts))
    try:
        yield
    finally:
        graph.undo(change)
