"""Holding the user's tensors against the inputs that a graph declares."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.formats.sequences import TensorList
from graphdbg.graph import Array, DType, Fact, Graph, Sym, Value


def required_inputs(graph: Graph) -> list[Value]:
    return [value for value in graph.inputs if value.default is None]


def fit_inputs(tensors: Mapping[str, Any], graph: Graph) -> dict[str, Any]:
    """`tensors` in the dtypes that `graph` takes. Arrays, lists and numbers will do.

    Floats are rounded to the input's precision. Every other conversion must be exact.
    """
    inputs = {value.name: value for value in graph.inputs}
    expected = ", ".join(f"{value.name} {value.fact}" for value in required_inputs(graph))
    for name in tensors:
        if name not in inputs:
            advice = str(unknown_name("input", str(name), inputs))
            raise GraphdbgError(f"{advice} (the model takes {expected or 'no input'})")
    for value in required_inputs(graph):
        if value.name not in tensors:
            raise GraphdbgError(f"the input {value.name!r} is missing (the model takes {expected})")
    return {
        name: _fit(name, tensors[name], v.fact) for name, v in inputs.items() if name in tensors
    }


def symbol_sizes(graph: Graph, feeds: Mapping[str, Any]) -> dict[str, int]:
    """The size that `feeds` give each named axis of the inputs."""
    sizes = {}
    for value in graph.inputs:
        given = getattr(feeds.get(value.name), "shape", ())
        for dim, size in zip(value.shape or (), given, strict=False):
            if isinstance(dim, Sym) and dim.name:
                sizes[dim.name] = size
    return sizes


def _fit(name: str, data: Any, fact: Fact) -> Any:
    if fact.container is None:
        return _fit_tensor(name, data, fact)
    declared = fact.to_proto()
    kind = declared.WhichOneof("value")
    if kind == "optional_type":
        inner = Fact.from_proto(declared.optional_type.elem_type)
        return None if data is None else _fit(name, data, inner)
    if kind == "sequence_type":
        if not (isinstance(data, list | tuple) or np.ndim(data)):
            raise GraphdbgError(f"the input {name!r} is a sequence: give a list of tensors")
        inner = Fact.from_proto(declared.sequence_type.elem_type)
        return TensorList([_fit(name, item, inner) for item in data], inner.dtype)
    return data


def _fit_tensor(name: str, data: Any, fact: Fact) -> Array:
    try:
        array = np.asarray(data)
    except ValueError:
        raise GraphdbgError(f"the input {name!r} is ragged; the model takes {fact}") from None
    # Symbols of one name are not held equal: exporters reuse names for axes that differ.
    if Fact(shape=array.shape).contradicts(Fact(shape=fact.shape)):
        raise GraphdbgError(
            f"the input {name!r} has shape {list(array.shape)}; the model takes {fact}"
        )
    converted = _converted(array, fact.dtype) if fact.dtype else array
    if converted is None:
        raise GraphdbgError(
            f"the input {name!r} is {array.dtype.name}, with values that "
            f"{fact.dtype.long_name} cannot hold; the model takes {fact}"
        )
    return converted


def _converted(array: Array, dtype: DType) -> Array | None:
    if dtype == DType.STRING:
        is_text = array.dtype.kind in "USO" or not array.size
        texts = np.char.decode(array, errors="replace") if array.dtype.kind == "S" else array
        return texts.astype(str).astype(object) if is_text else None
    if array.dtype == dtype.numpy:
        return array
    if array.dtype.kind in "USOMm" or array.dtype.type is np.void:
        return None
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        converted = array.astype(dtype.numpy)
        if "float" in array.dtype.name and "float" in dtype.numpy.name:
            faithful = np.isfinite(converted) == np.isfinite(array)
        else:
            faithful = (converted.astype(array.dtype) == array) & ((converted < 0) == (array < 0))
    return converted if np.all(faithful) else None
