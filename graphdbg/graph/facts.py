"""What is known about a value without running the graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import onnx

from graphdbg.graph.dims import Dim, Shape, is_known, static_size, substitute, symbol, unknown
from graphdbg.graph.dtypes import DType

# Integer tensors up to this size carry their elements, which is what resolves shape arithmetic.
MOST_ELEMENTS = 64


class Fact(NamedTuple):
    """A dtype and a shape (None if even the rank is unknown).

    `elements` lists a small tensor in row-major order; an integer element may be symbolic.
    `container` is the serialised `TypeProto` of a value that is no tensor, such as a sequence.
    """

    dtype: DType = DType.UNKNOWN
    shape: Shape | None = None
    elements: tuple[Any, ...] | None = None
    container: bytes | None = None

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def size(self) -> int | None:
        """The number of elements, if it does not depend on the inputs."""
        return static_size(self.shape)

    @property
    def shape_text(self) -> str:
        return "[...]" if self.shape is None else f"[{','.join(map(str, self.shape))}]"

    def __str__(self) -> str:
        if self.container is not None:
            return str(self.to_proto().WhichOneof("value")).removesuffix("_type")
        return f"{self.dtype}{self.shape_text}"

    def at_sizes(self, sizes: Mapping[str, Dim]) -> Fact:
        """The dtype and the shape, with the named symbols replaced."""
        return Fact(self.dtype, self.shape and tuple(substitute(dim, sizes) for dim in self.shape))

    def contradicts(self, other: Fact) -> bool:
        """Whether no tensor can fit both facts."""
        if self.dtype and other.dtype and self.dtype != other.dtype:
            return True
        if self.shape is None or other.shape is None or self.shape == other.shape:
            return False
        return len(self.shape) != len(other.shape) or any(
            a != b and isinstance(a - b, int) for a, b in zip(self.shape, other.shape, strict=True)
        )

    def completed_by(self, other: Fact) -> Fact:
        """This fact, with its gaps filled from another fact about the same tensor."""
        if self.contradicts(other):
            return self
        shape = other.shape if self.shape is None else self.shape
        if shape is not None and other.shape is not None and shape != other.shape:
            shape = tuple(a if is_known(a) else b for a, b in zip(shape, other.shape, strict=True))
        return Fact(self.dtype or other.dtype, shape, self.elements, self.container)

    def to_proto(self, name_of: Callable[[Dim], str | None] | None = None) -> onnx.TypeProto:
        """As an ONNX type. `name_of` spells a symbolic size; by default, as its own text."""
        if self.container is not None:
            return onnx.TypeProto.FromString(self.container)
        spell = name_of or (lambda dim: str(dim) if is_known(dim) else None)
        dims = [dim if isinstance(dim, int) else spell(dim) for dim in self.shape or ()]
        return onnx.helper.make_tensor_type_proto(self.dtype, None if self.shape is None else dims)

    @staticmethod
    def from_proto(proto: onnx.TypeProto, dim_named: Callable[[str], Dim] = symbol) -> Fact:
        kind = proto.WhichOneof("value")
        if kind != "tensor_type":
            return Fact(container=proto.SerializeToString() if kind else None)

        def read(dim: onnx.TensorShapeProto.Dimension) -> Dim:
            if dim.HasField("dim_value") and dim.dim_value >= 0:
                return int(dim.dim_value)
            # Converters write these for "any size"; two such axes need not be equal.
            if dim.dim_param in ("", "?", "None", "-1", "*"):
                return unknown()
            return dim_named(dim.dim_param)

        tensor = proto.tensor_type
        shape = tuple(map(read, tensor.shape.dim)) if tensor.HasField("shape") else None
        return Fact(DType(tensor.elem_type), shape)
