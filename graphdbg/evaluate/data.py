"""What flows along a wire when a graph runs: a tensor, or rarely a sequence of them."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from onnx import helper

from graphdbg.graph import DType, Fact, Tensor


def type_of(data: Any, sized: bool = False) -> onnx.TypeProto:
    """The ONNX type of `data`, with its sizes left open unless `sized`."""
    if isinstance(data, np.ndarray):
        shape = data.shape if sized else [None] * data.ndim
        return helper.make_tensor_type_proto(DType.of(data.dtype), shape)
    if isinstance(data, dict):
        key, entry = (Tensor.of(part).dtype for part in next(iter(data.items()), (0, 0.0)))
        entries = helper.make_tensor_type_proto(DType.F32 if entry.is_float else entry, [])
        return helper.make_map_type_proto(key, entries)
    if data and isinstance(data[0], dict):
        return helper.make_sequence_type_proto(type_of(data[0]))
    dtype = DType.of(data[0].dtype) if data else getattr(data, "dtype", DType.F32)
    return helper.make_sequence_type_proto(helper.make_tensor_type_proto(dtype, None))


def fact_of(data: Any) -> Fact:
    """The dtype and shape of `data`."""
    if isinstance(data, np.ndarray):
        return Fact(DType.of(data.dtype), data.shape)
    return Fact()


def describe(data: Any) -> str:
    """ "f32[2,8]", "sequence of 3"."""
    if isinstance(data, np.ndarray):
        return str(fact_of(data))
    if data is None:
        return "nothing"
    return f"{'map' if isinstance(data, dict) else 'sequence'} of {len(data)}"


def bytes_in(data: Any) -> int:
    if isinstance(data, np.ndarray):
        return data.nbytes
    return sum(map(bytes_in, data)) if isinstance(data, list) else 0
