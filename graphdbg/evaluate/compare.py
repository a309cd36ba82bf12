"""How far one tensor is from another. `a` is always the reference."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np

from graphdbg.graph import Array, DType, Graph

FLOAT32_LIMIT = 1e-5
_COARSE_LIMITS = {DType.F16: 1e-2, DType.BF16: 8e-2}

# Attention masks add -10,000 or less. Such values say nothing about the scale of the rest.
_HIGHEST_MASK_VALUE = -9000.0
_SLAB_ELEMENTS = 1 << 20


def limit_for(graph: Graph) -> float:
    """The largest error that is still rounding, at the precision that `graph` computes in.

    A mere Cast does not make a model float16: dropping a round trip changes a float32 model.
    """
    computed = [node.output for node in graph.nodes if node.op.type not in ("Cast", "CastLike")]
    dtypes = {value.dtype for value in (*graph.inputs, *graph.outputs, *computed)}
    return max(map(limit_of, dtypes), default=FLOAT32_LIMIT)


def limit_of(dtype: DType) -> float:
    return _COARSE_LIMITS.get(dtype, FLOAT32_LIMIT)


@cache
def is_inexact(dtype: np.dtype[Any]) -> bool:
    """Whether `dtype` is a float or complex type, NumPy's own or not."""
    return "float" in dtype.name or dtype.kind == "c"


def identical(a: Any, b: Any) -> bool:
    """Whether two tensors, or sequences of them, are the same bit for bit."""
    if a is b:
        return True
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(identical, a, b))
    if not (isinstance(a, np.ndarray) and isinstance(b, np.ndarray)):
        return type(a) is type(b) and bool(a == b)
    if a.dtype != b.dtype or a.shape != b.shape:
        return False
    if a.dtype.kind == "O":
        return bool((a == b).all())
    if a.size <= _SLAB_ELEMENTS:
        return a.tobytes() == b.tobytes()
    return all(x.tobytes() == y.tobytes() for x, y in zip(_slabs(a), _slabs(b), strict=True))


def is_blank(data: Any) -> bool:
    """Whether a comparison with `data` as the reference could find nothing: empty, or all NaN."""
    if not isinstance(data, np.ndarray):
        return False
    if data.size == 0:
        return True
    first = data.item(0)
    return first != first and bool(np.isnan(data).all())


def error(a: Any, b: Any) -> float:
    """`max |a - b| / (|a| + s)`, where `s` is `scale(a)`. Infinite if the shapes differ.

    Integers and infinities must match exactly. Where `a` is NaN anything goes; a new NaN differs.
    """
    if isinstance(a, list) and isinstance(b, list):
        return max(map(error, a, b), default=0.0) if len(a) == len(b) else math.inf
    if isinstance(a, dict) and isinstance(b, dict) and list(a) == list(b):
        return error(np.array(list(a.values())), np.array(list(b.values())))
    if identical(a, b):
        return 0.0
    if not (isinstance(a, np.ndarray) and isinstance(b, np.ndarray)) or a.shape != b.shape:
        return math.inf
    if not (is_inexact(a.dtype) and is_inexact(b.dtype)):
        return 0.0 if np.array_equal(a, b) else math.inf
    typical = scale(a)
    pairs = zip(_slabs(a), _slabs(b), strict=True)
    return max((float(errors(x, y, typical).max()) for x, y in pairs), default=0.0)


def errors(a: Array, b: Array, typical: float | None = None) -> Array:
    """The error of each element, for tensors of one shape."""
    if not (is_inexact(a.dtype) and is_inexact(b.dtype)):
        return np.where(a == b, 0.0, np.inf)
    typical = scale(a) if typical is None else typical
    with np.errstate(all="ignore"):
        a, b = widened(a), widened(b)
        each = np.asarray(np.abs(a - b) / (np.abs(a) + typical))
    if (undefined := np.isnan(each)).any():
        each[undefined] = np.where((a == b) | np.isnan(a), 0.0, np.inf)[undefined]
    return each


def scale(a: Array) -> float:
    """The RMS of the elements that are not zero, infinite, NaN or mask values; 1 if none are."""
    huge = float(ml_dtypes.finfo(a.dtype).max) / 4 if is_inexact(a.dtype) else math.inf
    squares, count = 0.0, 0
    with np.errstate(all="ignore"):
        for slab in map(widened, _slabs(a)):
            sizes = np.abs(slab)
            sizes = sizes[(slab.real > _HIGHEST_MASK_VALUE) & (sizes > 0) & (sizes < huge)]
            squares, count = squares + float(np.square(sizes).sum()), count + sizes.size
    return math.sqrt(squares / count) if 0 < squares < math.inf else 1.0


def widened(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, copy=False)


def _slabs(array: Array) -> list[Array]:
    """`array` in flat pieces, so that a comparison needs little memory beyond its operands."""
    flat = array.reshape(-1)
    return [flat[start : start + _SLAB_ELEMENTS] for start in range(0, flat.size, _SLAB_ELEMENTS)]
