"""Nodes and values. They hold no edges, so every step of a trace can share them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np
import onnx

from graphdbg.graph.dims import Dim, symbol, unknown
from graphdbg.graph.dtypes import DType
from graphdbg.graph.expr import Expr
from graphdbg.graph.facts import Fact
from graphdbg.graph.operators import Op
from graphdbg.graph.tensors import Tensor

_ids = itertools.count()


class Value(Expr):
    """A wire: an output of `producer`, a constant, or else an input of the graph.

    `default` is the initializer of a graph input. The caller can override it, so it is no `const`.
    `info` is the type that the file declared, kept for writing back and trusted for inputs only.
    `proto` is the Constant node or sparse initializer that a constant was written as, if any.
    An optional output that a node leaves out has the empty name.
    """

    __slots__ = ("const", "default", "fact", "id", "index", "info", "name", "producer", "proto")

    fact: Fact

    def __init__(
        self,
        name: str,
        fact: Fact,
        producer: Node | None = None,
        index: int = 0,
        const: Tensor | None = None,
    ) -> None:
        self.id = next(_ids)
        self.name, self.fact, self.const = name, fact, const
        self.producer, self.index = producer, index
        self.default: Tensor | None = None
        self.info: onnx.ValueInfoProto | None = None
        self.proto: onnx.NodeProto | onnx.SparseTensorProto | None = None

    def __repr__(self) -> str:
        return f"Value({self.name!r}, {self.fact})"


class Node:
    """One use of an operator.

    `order` is its place in the file, after its producers, and `proto` the message that it was
    read from, which holds its scope and other metadata. A node that a patch adds takes both from
    the node it replaces, and builds its name on that node's `stem`.
    """

    __slots__ = ("id", "name", "op", "order", "outputs", "proto", "stem")

    def __init__(
        self,
        name: str,
        op: Op,
        outputs: Iterable[tuple[str, Fact]],
        order: int = 0,
        proto: onnx.NodeProto | None = None,
        stem: str = "",
    ) -> None:
        self.id = next(_ids)
        self.name, self.op, self.order, self.proto, self.stem = name, op, order, proto, stem or name
        self.outputs = tuple([Value(n, fact, self, i) for i, (n, fact) in enumerate(outputs)])

    @property
    def output(self) -> Value:
        return self.outputs[0]

    def __repr__(self) -> str:
        return f"Node({self.name!r}, {self.op.kind})"


# What a node reads: None for an optional input left out, then the values that its bodies capture.
Inputs: TypeAlias = tuple[Value | None, ...]

# One reader of a value: a node and its input slot, or None and the index of a graph output.
Use: TypeAlias = tuple[Node | None, int]

file_order: Callable[[Node], tuple[int, int]] = attrgetter("order", "id")


def facts_of(inputs: Inputs) -> tuple[Fact | None, ...]:
    return tuple([value.fact if value else None for value in inputs])


def value(name: str, dtype: Any = "f32", shape: Sequence[Dim | str | None] | None = None) -> Value:
    """A graph input: `value("x", "f32", ["B", 8])`. A string is a symbol, None an unknown size."""

    def dim(size: Dim | str | None) -> Dim:
        return symbol(size) if isinstance(size, str) else unknown() if size is None else size

    return Value(name, Fact(DType.of(dtype), None if shape is None else tuple(map(dim, shape))))


def constant(data: Any, dtype: Any = None, name: str = "") -> Value:
    """A constant. Arrays keep their dtype; Python's floats become f32 and its integers i64."""
    if not isinstance(data, Tensor):
        if dtype is None and not hasattr(data, "dtype") and np.asarray(data).dtype.kind == "f":
            dtype = DType.F32
        data = Tensor.of(data, None if dtype is None else DType.of(dtype))
    return Value(name, data.fact, const=data)
