"""Operators on quantised tensors, and what the integers of such a tensor stand for."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from graphdbg.errors import unknown_name
from graphdbg.graph import Array, Expr, Graph, Node, Value, op
from graphdbg.ops.fused import fused

REDUCTIONS = ("Sum", "Prod", "Min", "Max")


@fused
def QuantizedReduce(
    x: Expr,
    scale: Expr,
    zero_point: Expr,
    result_scale: Expr,
    result_zero_point: Expr,
    *,
    reduction: str,
    axes: tuple[int, ...],
    keepdims: int = 1,
) -> Expr:
    """saturate(round(reduce((x - zero_point) * scale) / result_scale) + result_zero_point)

    `reduction` is Sum, Prod, Min or Max. The result has the dtype of its zero point.
    """
    if reduction not in REDUCTIONS:
        raise unknown_name("reduction", reduction, REDUCTIONS)
    real = op.DequantizeLinear(x, scale, zero_point)
    reduced = getattr(op, f"Reduce{reduction}")(real, axes=axes, keepdims=keepdims)
    result: Expr = op.QuantizeLinear(reduced, result_scale, result_zero_point)
    return result


class Quantization(NamedTuple):
    """A scale and a zero point, which broadcast against the tensor that they belong to."""

    scale: Array
    zero_point: Array

    def real(self, integers: Array) -> Array:
        real: Array = (integers.astype(np.float64) - self.zero_point) * self.scale
        return real


def quantization_of(graph: Graph, value: Value) -> Quantization | None:
    """What the node that makes `value`, or one that reads it, takes its integers to mean.

    None if no node says so with constants, for the whole tensor or along one axis.
    """
    writers = {"QuantizeLinear": 1, QuantizedReduce.kind: 3}
    readers = {"DequantizeLinear": 1, QuantizedReduce.kind: 1}
    asked = [(node, readers) for node, slot in graph.uses(value) if slot == 0]
    for node, slots in [(value.producer, writers), *asked]:
        slot = slots.get(node.op.kind) if node else None
        if node and slot and (found := _read(graph, node, slot, value)):
            return found
    return None


def _read(graph: Graph, node: Node, slot: int, value: Value) -> Quantization | None:
    scale, zero_point = (*graph.inputs_of(node), None, None)[slot : slot + 2]
    if not (scale and scale.const) or (zero_point and not zero_point.const):
        return None
    shape: tuple[int, ...] = ()
    if scale.const.size != 1:
        if node.op.attrs.get("block_size") or not value.rank:
            return None
        shape = (-1, *[1] * (value.rank - 1 - node.op.attrs.get("axis", 1) % value.rank))
    scales = scale.const.array
    zeros = zero_point.const.array if zero_point and zero_point.const else np.zeros(scales.shape)
    return Quantization(*(array.astype(np.float64).reshape(shape) for array in (scales, zeros)))
