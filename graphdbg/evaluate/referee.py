"""The float64 referee, which tells a new side that is wrong from an old side that is imprecise."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from graphdbg.evaluate import compare
from graphdbg.evaluate.data import fact_of
from graphdbg.evaluate.failures import Failure, NodeError
from graphdbg.evaluate.kernels import lowered_body, run_node
from graphdbg.evaluate.measures import is_numeric
from graphdbg.graph import DType, Inputs, Node, Op, Value
from graphdbg.graph.nodes import facts_of

# The new side may be this many times as far from the exact result as the old side is.
_SLACK = 8

_QUANTIZERS = ("QuantizeLinear", "DynamicQuantizeLinear")
# Exact in any dtype, so a table of embeddings need not be widened to take a few rows from it.
_MOVERS = ("Expand", "Gather", "Reshape", "Slice", "Squeeze", "Tile", "Transpose", "Unsqueeze")


class Referee:
    """Computes `values` through `nodes` in float64, from the tensors that `tensor_of` gives.

    Rounding that the model asks for is kept: a Cast to a type coarser than `limit`, and
    quantisation. A number that lies within `limit` of a tie may be quantised either way.
    """

    def __init__(
        self,
        nodes: Mapping[Node, Inputs],
        values: Sequence[Value],
        tensor_of: Callable[[Value], Any],
        limit: float,
    ) -> None:
        self.limit = limit
        self._met_quantizer = False
        self._nudge = 0.0
        self._runs: list[dict[Value, Any]] = []
        with contextlib.suppress(NodeError):
            for nudge in (0.0, limit, -limit):
                self._nudge = nudge
                results = self._run(nodes, values, tensor_of)
                self._runs.append(dict(zip(values, results, strict=True)))
                if not self._met_quantizer:
                    break

    def excuse(self, value: Value, old: Any, new: Any, *, spread: bool = False) -> float | None:
        """The error of `new` where it matters, if it is as good as `old`, the tensor of `value`.

        With `spread`, the ties are far upstream, and all that they could move counts as rounding.
        """
        exacts = [run[value] for run in self._runs]
        if not exacts or not all(is_numeric(x) and x.shape == old.shape for x in (old, *exacts)):
            return None
        allowed = 0.0
        if compare.is_inexact(old.dtype):
            own = [compare.errors(exact, old) for exact in (exacts if spread else exacts[:1])]
            # Where the old side overflowed, its error says nothing about the other elements.
            worst = max(float(each.max(initial=0, where=np.isfinite(each))) for each in own)
            allowed = max(self.limit, _SLACK * worst)
        nearest = compare.errors(old, new)
        for exact in exacts:
            # An exact NaN would excuse anything.
            distance = np.where(exact == exact, compare.errors(exact, new), np.inf)
            nearest = np.minimum(nearest, distance)
        error = float(nearest.max(initial=0))
        return error if error <= allowed else None

    def finds_alike(self, pairs: Sequence[tuple[Value, Value]]) -> bool:
        """Whether the two values of each pair agree when nothing is rounded."""
        errors = (max(compare.error(run[a], run[b]) for a, b in pairs) for run in self._runs)
        return any(error <= self.limit for error in errors)

    def _run(
        self,
        nodes: Mapping[Node, Inputs],
        values: Sequence[Value],
        tensor_of: Callable[[Value], Any],
    ) -> list[Any]:
        known: dict[Value | None, Any] = {None: None}
        awaited = Counter([*values, *(value for inputs in nodes.values() for value in inputs)])

        def read(value: Value | None) -> Any:
            if value is None or value in known:
                return known[value]
            data = value.const.array if value.const else tensor_of(value)
            if isinstance(data, Failure):
                raise NodeError(str(data))
            return data

        for node, inputs in nodes.items():
            if node.op.is_random(facts_of(inputs)):
                continue
            results = self._run_node(node, [read(value) for value in inputs], inputs)
            known.update(zip(node.outputs, results, strict=True))
            for value in filter(None, inputs):
                awaited[value] -= 1
                if not awaited[value]:
                    known.pop(value, None)
        return [read(value) for value in values]

    def _run_node(self, node: Node, operands: list[Any], inputs: Inputs) -> list[Any]:
        op, count = node.op, len(node.outputs)
        if op.function:
            formals = [None if x is None else Value("input", fact_of(x)) for x in operands]
            body, results = lowered_body(op, formals)
            given = dict(zip(formals, operands, strict=True))
            return self._run(body, results[:count], given.__getitem__)
        if op.kind in _MOVERS:
            return run_node(op, operands, count)
        if op.type in _QUANTIZERS:
            self._met_quantizer = True
            operands = [operands[0] * (1 + self._nudge), *operands[1:]]
        if op.type == "CastLike" and inputs[1] and compare.limit_of(inputs[1].dtype) > self.limit:
            return run_node(op, [operands[0], _as(operands[1], inputs[1].dtype)], count)
        # Not every operator has a float64 kernel, and some inputs must be of the declared type.
        for dtype in (DType.F64, DType.F32):
            with contextlib.suppress(NodeError):
                return run_node(self._widened(op), [_as(x, dtype) for x in operands], count)
        declared = [value.dtype if value else DType.UNKNOWN for value in inputs]
        return run_node(op, list(map(_as, operands, declared)), count)

    def _widened(self, op: Op) -> Op:
        target = DType(op.attrs.get("to", 0)) if op.kind == "Cast" else DType.UNKNOWN
        if target.is_float and compare.limit_of(target) <= self.limit:
            return op.with_attrs(to=DType.F64)
        return op


def _as(data: Any, dtype: DType) -> Any:
    """`data` in `dtype`, if both are floats."""
    is_float = isinstance(data, np.generic | np.ndarray) and DType.of(data.dtype).is_float
    if is_float and dtype.is_float:
        with np.errstate(over="ignore"):
            return np.asarray(data, dtype.numpy)
    return data
