"""The tensors of a graph, computed when they are asked for and kept while there is room."""

from __future__ import annotations

import copy
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import limits
from graphdbg.evaluate.data import bytes_in
from graphdbg.evaluate.failures import Failure, NodeError, OverLimit
from graphdbg.evaluate.kernels import run_node
from graphdbg.graph import Array, Change, Graph, Inputs, Node, Tensor, Value
from graphdbg.graph.graph import producers_first
from graphdbg.graph.nodes import facts_of
from graphdbg.progress import Progress, silent

Feeds: TypeAlias = Mapping[str, Array]

# One value on each of several sets of inputs: its tensor, or the Failure that stands in for it.
Row: TypeAlias = tuple[Any, ...]

CACHE_BYTES = 128 << 20
# A cache too small for a few activations would run the model from its start for each of them.
# So it grows to hold this many of the largest, up to this many times its budget.
_LEAST_ACTIVATIONS = 8

# Shapes and indices: integer tensors up to this size are shared by content, and never dropped.
_MOST_SHARED_ELEMENTS = 16


class Runner:
    """Runs a node on several sets of inputs at once, and never twice on the same small ones.

    A random operator runs once: whoever shares a runner sees the same numbers.
    """

    def __init__(self, feeds: Sequence[Feeds], backend: str = "onnxruntime") -> None:
        self.width, self.backend = len(feeds), backend
        shapes = [{name: getattr(x, "shape", None) for name, x in own.items()} for own in feeds]
        # For each column, the first whose inputs have the same shapes.
        self._alike = [shapes.index(own) for own in shapes]
        self._absent: Row = (None,) * self.width
        self._arrays: dict[Hashable, Array] = {}
        self._rows: dict[tuple[int, ...], Row] = {}
        # The ids of the shared rows. They live as long as the runner, so an id stands for contents.
        self._shared = {id(self._absent)}
        self._constants: dict[Tensor, Row] = {}
        self._remembered: dict[Hashable, list[Row]] = {}
        self._draws: dict[Node, list[Row]] = {}
        self._endless: dict[Node, Failure] = {}

    def constant(self, tensor: Tensor) -> Row:
        row = self._constants.get(tensor)
        if row is None:
            row = self._share((tensor.array,) * self.width)
            if id(row) in self._shared:
                self._constants[tensor] = row
        return row

    def run(self, node: Node, inputs: Inputs, row_of: Callable[[Value], Row]) -> list[Row]:
        """One row for each output of `node`."""
        rows = [self._absent if value is None else row_of(value) for value in inputs]
        if node.op.is_random(facts_of(inputs) if node.op.type == "Dropout" else ()):
            if node not in self._draws:
                self._draws[node] = self._run_rows(node, rows)
            return self._draws[node]
        identities = [id(row) for row in rows]
        key = node.op, len(node.outputs), *identities
        results = self._remembered.get(key)
        if results is None:
            results = self._run_rows(node, rows)
            if self._shared.issuperset((*identities, *map(id, results))):
                self._remembered[key] = results
        return results

    def _run_rows(self, node: Node, rows: list[Row]) -> list[Row]:
        done: dict[tuple[int, ...], Sequence[Any]] = {}
        columns: list[Sequence[Any]] = []
        made = 0
        for operands in zip(*rows, strict=True) if rows else [()] * self.width:
            key = tuple(map(id, operands))
            if key not in done:
                done[key] = self._run_once(node, operands, made > limits.LARGEST_ROW_BYTES)
                size = bytes_in(done[key][0])
                if size > limits.LARGEST_SWOLLEN_BYTES and self._is_swollen(size, columns):
                    done[key] = [Failure.of(node, operands, limits.swollen())] * len(node.outputs)
                made += size
            columns.append(done[key])
        return [self._share(row) for row in zip(*columns, strict=True)]

    def _is_swollen(self, size: int, earlier: Sequence[Sequence[Any]]) -> bool:
        """Whether `size` bytes in the next column dwarf the result for inputs of like shapes."""
        alike = self._alike[len(earlier)]
        usual = bytes_in(earlier[alike][0]) if alike < len(earlier) else 0
        return 0 < limits.MOST_SWELLING * usual < size

    def _run_once(self, node: Node, operands: Row, is_full: bool) -> Sequence[Any]:
        count = wanted = len(node.outputs)
        for operand in operands:
            if type(operand) is Failure:
                return [operand] * count
        if is_full:
            return [Failure.of(node, operands, limits.too_many_probes())] * count
        if node in self._endless:
            return [self._endless[node]] * count
        # An output that is asked for can change what a kernel does, as in BatchNormalization.
        while wanted > 1 and not node.outputs[wanted - 1].name:
            wanted -= 1
        try:
            return run_node(node.op, operands, wanted, self.backend) + [None] * (count - wanted)
        except NodeError as error:
            failure = Failure.of(node, operands, error)
        if failure.kind is OverLimit and (node.op.has_bodies or node.op.function):
            self._endless[node] = failure
        return [failure] * count

    def _share(self, row: Row) -> Row:
        """The one row with these contents, if they are small integers; or else `row` itself."""
        for data in row:
            if type(data) is not np.ndarray or data.size > _MOST_SHARED_ELEMENTS:
                return row
            if data.dtype.kind not in "iub":
                return row
        row = tuple([self._arrays.setdefault((x.dtype, x.shape, x.tobytes()), x) for x in row])
        row = self._rows.setdefault(tuple(map(id, row)), row)
        self._shared.add(id(row))
        return row


class Evaluation:
    """The values of the nodes that `inputs_of` wires up, on several sets of inputs at once."""

    def __init__(
        self,
        inputs_of: Callable[[Node], Inputs],
        feeds: Sequence[Feeds],
        runner: Runner | None = None,
        budget: int = CACHE_BYTES,
    ) -> None:
        self.inputs_of, self.feeds = inputs_of, feeds
        self.runner = runner or Runner(feeds)
        self._budget, self._room = budget, budget
        self._rows: OrderedDict[Value, Row] = OrderedDict()
        self._sizes: dict[Value, int] = {}
        self.kept_bytes = 0
        self._ran: set[Node] = set()

    def forked(self, inputs_of: Callable[[Node], Inputs]) -> Evaluation:
        """One that starts from these tensors. `inputs_of` must wire up their nodes alike."""
        fork = copy.copy(self)
        fork.inputs_of = inputs_of
        fork._rows, fork._sizes, fork._ran = self._rows.copy(), self._sizes.copy(), self._ran.copy()
        return fork

    def row(self, value: Value) -> Row:
        if value in self._rows:
            self._rows.move_to_end(value)
            return self._rows[value]
        if value.producer is None:
            return self._source(value)
        return self.rows([value])[0]

    def rows(self, values: Sequence[Value], progress: Progress = silent) -> list[Row]:
        """Several values in one pass, in which nothing is dropped before its last use."""
        kept = self._rows
        roots = [value.producer for value in values if value.producer and value not in kept]
        nodes = producers_first(roots, self.inputs_of, kept)
        awaited = Counter(value for node in nodes for value in self.inputs_of(node))
        awaited.update(values)
        held = {value: self.row(value) for value in awaited if value and value in kept}

        def row_of(value: Value) -> Row:
            return held.get(value) or self._source(value)

        for done, node in enumerate(nodes):
            progress("Running the model", done, len(nodes))
            inputs = self.inputs_of(node)
            self._ran.add(node)
            for value, row in zip(node.outputs, self.runner.run(node, inputs, row_of), strict=True):
                if value in awaited:
                    held[value] = row
                self._keep(value, row, inputs)
            for read in inputs:
                awaited[read] -= 1
                if not awaited[read] and read in held:
                    del held[read]
        return [row_of(value) for value in values]

    def follow(self, graph: Graph, changes: Iterable[Change]) -> None:
        """Drop what went stale when `changes` were applied to `graph`, or undone."""
        stale: list[Node | None] = []
        for change in changes:
            stale += [*change.added, *change.removed, *(node for node, _ in change.previous)]
        while stale:
            if (node := stale.pop()) and node in self._ran:
                self._ran.remove(node)
                self._forget(node.outputs)
                stale += [reader for value in node.outputs for reader, _ in graph.uses(value)]

    def clear(self) -> None:
        self._forget(list(self._rows))

    def _forget(self, values: Iterable[Value]) -> None:
        for value in values:
            if self._rows.pop(value, None):
                self.kept_bytes -= self._sizes.pop(value)

    def _keep(self, value: Value, row: Row, inputs: Inputs) -> None:
        if value in self._rows:
            self._forget([value])
        self._rows[value] = row
        size = bytes_in(row[0]) if row[0] is row[-1] else sum(map(bytes_in, row))
        self._sizes[value] = size
        self.kept_bytes += size
        if _LEAST_ACTIVATIONS * size > self._room and not all(v.const for v in inputs if v):
            self._room = _LEAST_ACTIVATIONS * min(size, self._budget)
        while self.kept_bytes > self._room and len(self._rows) > 1:
            self._forget([next(iter(self._rows))])

    def _source(self, value: Value) -> Row:
        if value.const is not None:
            return self.runner.constant(value.const)
        given = [value.name in feeds for feeds in self.feeds]
        if value.default is None and not all(given):
            raise GraphdbgError(f"no tensor was given for the input {value.name!r}")
        default = None if value.default is None or all(given) else value.default.array
        return tuple([feeds.get(value.name, default) for feeds in self.feeds])


class Evaluator:
    """The tensors of one graph, which must not change, on one set of inputs. For one thread."""

    def __init__(
        self,
        graph: Graph,
        feeds: Feeds,
        backend: str = "onnxruntime",
        budget: int = CACHE_BYTES,
        runner: Runner | None = None,
    ) -> None:
        graph.require_data()
        self.graph, self.runner = graph, runner or Runner([feeds], backend)
        arrays = {k: np.asarray(v) if isinstance(v, np.generic) else v for k, v in feeds.items()}
        self._evaluation = Evaluation(graph.inputs_of, [arrays], self.runner, budget)

    def get(self, value: Value) -> Array:
        """The tensor of `value`. Raises NodeError, naming the node that could not run."""
        return self.get_all([value])[0]

    def get_all(self, values: Sequence[Value], progress: Progress = silent) -> list[Array]:
        results = self.attempt(values, progress)
        for result in results:
            if isinstance(result, Failure):
                raise result.kind(str(result))
        return results

    def attempt(self, values: Sequence[Value], progress: Progress = silent) -> list[Any]:
        """The tensor of each value, or the Failure of the node that keeps it from being made."""
        return [row[0] for row in self._evaluation.rows(values, progress)]

    def outputs(self) -> dict[str, Array]:
        named = self.graph.named_outputs
        return dict(zip(named, self.get_all(list(named.values())), strict=True))
