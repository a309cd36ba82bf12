"""What evaluation refuses, so that a stranger's model cannot take the machine."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from graphdbg.evaluate.failures import NodeError, OverLimit
from graphdbg.graph import Fact, Op, Tensor
from graphdbg.graph.inference import infer
from graphdbg.graph.operators import Function
from graphdbg.graph.protos import callee_id
from graphdbg.graph.subgraphs import all_nodes

LARGEST_TENSOR_BYTES = 4 << 30
LARGEST_PROBE_BYTES = 1 << 30
# Once a value has this size on the probes so far, it is not computed on the others.
LARGEST_ROW_BYTES = 2 << 30
# Sizes may follow from data: at a `speed` near 0, a speech model makes minutes of sound.
MOST_SWELLING, LARGEST_SWOLLEN_BYTES = 16, 1 << 20
MOST_NODES_IN_A_CALL = 1_000_000
# For one If, Loop or Scan, with all that its bodies do.
LONGEST_BODY_SECONDS = 10.0
LARGEST_BODY_BYTES = 2 << 30

# These take the size of their result from attributes or from the elements of an input.
_SIZED_AT_WILL = frozenset(
    """AffineGrid AveragePool BlackmanWindow CenterCropPad Col2Im ConstantOfShape Conv ConvInteger
    ConvTranspose DFT Expand HammingWindow HannWindow LpPool MaxPool MaxRoiPool MaxUnpool
    MelWeightMatrix Multinomial OneHot Pad QLinearConv RandomNormal RandomUniform Range Resize
    RoiAlign STFT Tile Upsample""".split()
)
_WIDEST_ELEMENT_BYTES = 16


def size_text(count: float) -> str:
    return f"{count / 2**30:,.1f} GiB"


def refuse_hazards(op: Op, inputs: Sequence[Any], outputs: int) -> None:
    """Raise for a node that would exhaust memory, or end the process with a signal."""
    if op.type in ("Div", "Mod") and len(inputs) == 2:
        _refuse_trapping_division(*inputs)
    # Broadcasting and contraction make nothing larger than the outer product of the inputs.
    bound = _WIDEST_ELEMENT_BYTES
    for data in inputs:
        bound *= getattr(data, "size", 1) or LARGEST_TENSOR_BYTES
    if bound > LARGEST_TENSOR_BYTES or op.type in _SIZED_AT_WILL:
        _refuse_large_results(op, inputs, outputs)


def _refuse_trapping_division(dividend: Any, divisor: Any) -> None:
    if not all(isinstance(x, np.ndarray) and x.dtype.kind in "iu" for x in (dividend, divisor)):
        return
    if dividend.size and not divisor.all():
        raise NodeError("integer division by zero")
    if dividend.dtype.kind == "i" and dividend.itemsize >= 4 and (divisor == -1).any():
        lowest = np.iinfo(dividend.dtype).min
        if ((dividend == lowest) & (divisor == -1)).any():
            raise NodeError(f"integer overflow in {lowest} / -1")


def _refuse_large_results(op: Op, inputs: Sequence[Any], outputs: int) -> None:
    facts = tuple(
        Tensor.of(data).fact if isinstance(data, np.ndarray) else None if data is None else Fact()
        for data in inputs
    )
    for fact in infer(op, facts, outputs):
        sizes = [dim for dim in fact.shape or () if isinstance(dim, int)]
        needed = math.prod(sizes) * (fact.dtype.numpy.itemsize if fact.dtype else 1)
        if needed > LARGEST_TENSOR_BYTES:
            raise OverLimit(
                f"its result, {fact}, needs {size_text(needed)}; "
                f"the limit for one tensor is {size_text(LARGEST_TENSOR_BYTES)}"
            )


def refuse_endless_calls(op: Op) -> None:
    """Functions that each call the next twice unfold to more nodes than could ever run."""
    functions = [*filter(None, [op.function]), *op.callees.values()]
    if sum(map(_unfolded_size, functions)) > MOST_NODES_IN_A_CALL:
        raise OverLimit(
            f"its calls unfold to more than the limit of {MOST_NODES_IN_A_CALL:,} nodes"
        )


@lru_cache(maxsize=4096)
def _unfolded_size(function: Function) -> int:
    called = (function.callees.get(callee_id(node)) for node in all_nodes(function.proto.node))
    return sum(_unfolded_size(callee) if callee else 1 for callee in called)


def too_many_probes() -> OverLimit:
    return OverLimit(
        f"on the earlier probes it reached the limit of {size_text(LARGEST_ROW_BYTES)}"
    )


def swollen() -> OverLimit:
    return OverLimit(f"its result is over {MOST_SWELLING} times as large as on a like probe")


def too_long() -> OverLimit:
    return OverLimit(f"it did not end within the limit of {LONGEST_BODY_SECONDS:g} s")


def out_of_memory() -> OverLimit:
    most = size_text(LARGEST_BODY_BYTES)
    return OverLimit(f"it runs out of memory; the limit for one If, Loop or Scan is {most}")
