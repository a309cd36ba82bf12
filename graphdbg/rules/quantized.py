"""Reductions between a DequantizeLinear and a QuantizeLinear."""

from __future__ import annotations

import numpy as np

from graphdbg.graph import DType, Expr, Node, Value, constant
from graphdbg.graph.params import reduced_axes
from graphdbg.ops.quantized import REDUCTIONS, QuantizedReduce
from graphdbg.rewrite import Match, rule


@rule("QuantizeLinear", formula="Quantize(Sum | Prod | Min | Max(Dequantize(x)))")
def quantized_reduce(m: Match) -> Expr:
    """A reduction of quantised numbers needs no tensor of floats on either side of it."""
    reduce = m.producer(m.inputs[0], *(f"Reduce{name}" for name in REDUCTIONS))
    real = m.inputs_of(reduce)[0]
    x, scale, zero_point = _with_zero_point(m, m.producer(real, "DequantizeLinear"))
    _, result_scale, result_zero_point = _with_zero_point(m, m.node)
    same_floats = real.dtype == scale.dtype and not m.node.op.attrs.get("precision")
    m.require(same_floats, real, "is not computed in the dtype of its scale")
    m.require_unshared(reduce.output)
    axes = m.ask(reduced_axes, reduce)
    m.require(axes, reduce, "reduces no axis", "remove it")
    return QuantizedReduce(
        *(x, scale, zero_point, result_scale, result_zero_point),
        reduction=reduce.op.type.removeprefix("Reduce"),
        axes=axes,
        keepdims=reduce.op.attrs["keepdims"],
    )


def _with_zero_point(m: Match, node: Node) -> tuple[Value, Value, Value]:
    """The inputs of a QuantizeLinear or DequantizeLinear, which must have one scale and bytes."""
    x, scale, *optional = m.inputs_of(node)
    integers = node.output if node is m.node else x
    reason = "is {dtype}, and QuantizedReduce takes int8 or uint8"
    m.require(integers.dtype in (DType.I8, DType.U8), integers, reason, "quantise it to 8 bits")
    reason = "is {shape}, and QuantizedReduce takes one scale for the whole tensor"
    m.require(scale.shape in ((), (1,)), scale, reason, "quantise per tensor")
    zero = constant(np.zeros(scale.shape), integers.dtype)
    return x, scale, next(filter(None, optional), zero)
