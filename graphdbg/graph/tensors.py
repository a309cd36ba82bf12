"""The contents of constants. Large ones are read only when something asks for their array."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import onnx
from onnx import numpy_helper

from graphdbg.errors import GraphdbgError
from graphdbg.graph.dtypes import DType
from graphdbg.graph.facts import MOST_ELEMENTS, Fact

Array: TypeAlias = npt.NDArray[Any]

# Enough for an epsilon or Resize's scales. More would make the facts of equal layers differ.
_MOST_FLOAT_ELEMENTS = 8
_LARGEST_KEPT_BYTES = 1 << 16
_LARGEST_EAGER_BYTES = 1 << 18
# Reading a derived tensor recurses through those that it waits for.
_LONGEST_WAIT = 16


class DamagedConstant(GraphdbgError):
    """The bytes of a constant do not fit its dtype and shape."""


class Tensor:
    """An immutable array, with its dtype and shape known before it is read.

    `identity` is set on tensors that are not in memory (external data, or computed from it):
    equal identities mean equal contents, and comparing them reads nothing.
    `proto` is the message that the tensor was loaded from, if any.
    """

    def __init__(
        self,
        dtype: DType,
        shape: tuple[int, ...],
        read: Callable[[], Array],
        *,
        identity: Hashable | None = None,
        proto: onnx.TensorProto | None = None,
    ) -> None:
        self.dtype, self.shape, self.identity, self.proto = dtype, shape, identity, proto
        self.size = math.prod(shape)
        self._read = read
        self._kept: Array | None = None
        self._waiting = 0

    @staticmethod
    def of(data: Any, dtype: DType | None = None) -> Tensor:
        """From an array, a list or a number. The caller must not change an array afterwards."""
        array = np.asarray(data, dtype.numpy if dtype else None)
        if array.dtype.kind in "US":
            array = array.astype(str).astype(object)
        return Tensor(dtype or DType.of(array.dtype), array.shape, lambda: array)

    @staticmethod
    def from_proto(proto: onnx.TensorProto) -> Tensor:
        """From a message that holds its own data."""

        def read() -> Array:
            if proto.data_location == onnx.TensorProto.EXTERNAL:
                # ONNX would look for the file in the working directory.
                raise GraphdbgError(f"the data of the constant {proto.name!r} is in another file")
            try:
                return numpy_helper.to_array(proto)
            except (ValueError, TypeError, KeyError):
                claim = Fact(DType(proto.data_type), tuple(proto.dims))
                raise DamagedConstant(
                    f"the constant {proto.name!r} is damaged: its data is no {claim}"
                ) from None

        if min(proto.dims, default=0) < 0:
            raise DamagedConstant(f"the constant {proto.name!r} has a negative size")
        return Tensor(DType(proto.data_type), tuple(proto.dims), read, proto=proto)

    @staticmethod
    def derived(
        dtype: DType, shape: tuple[int, ...], compute: Callable[..., Array], *sources: Tensor
    ) -> Tensor:
        """`compute` of the sources' arrays. If they are large, it waits until it is read."""

        def read() -> Array:
            return np.asarray(compute(*(source.array for source in sources)), dtype.numpy)

        waiting = 1 + max((source._waiting for source in sources), default=0)
        if waiting > _LONGEST_WAIT or all(s.nbytes <= _LARGEST_EAGER_BYTES for s in sources):
            return Tensor.of(read(), dtype)
        tensor = Tensor(dtype, shape, read, identity=object())
        tensor._waiting = waiting
        return tensor

    @property
    def nbytes(self) -> int:
        return self.size * (self.dtype.numpy.itemsize if self.dtype else 1)

    @property
    def array(self) -> Array:
        """The contents. Only small ones are kept, so hold on to the result while you need it."""
        if self._kept is not None:
            return self._kept
        array = self._read()
        if self.nbytes <= _LARGEST_KEPT_BYTES:
            self._kept = array
        return array

    def raw_bytes(self) -> memoryview:
        """The elements of a float or integer tensor, row by row, uncopied if they lie so."""
        return np.ascontiguousarray(self.array).reshape(-1).view(np.uint8).data

    @cached_property
    def fact(self) -> Fact:
        exact = self.dtype.is_int or self.dtype == DType.BOOL
        most = MOST_ELEMENTS if exact else _MOST_FLOAT_ELEMENTS if self.dtype.is_float else -1
        if self.size > most or self.identity is not None:
            return Fact(self.dtype, self.shape)
        return Fact(self.dtype, self.shape, tuple(self.array.ravel().tolist()))

    @cached_property
    def key(self) -> Hashable:
        """Equal keys mean bit-equal tensors. Tensors in memory that are bit-equal share a key."""
        if self.identity is not None:
            return self.identity
        array = self.array
        data = repr(array.tolist()).encode() if self.dtype == DType.STRING else array.tobytes()
        return self.dtype, self.shape, data if len(data) <= 256 else hashlib.sha256(data).digest()

    @cached_property
    def fingerprint(self) -> Hashable:
        """Like `key`, but quick for large tensors: equal ones may yet differ further in."""
        if self.identity is not None or self.size <= MOST_ELEMENTS or self.dtype == DType.STRING:
            return self.key
        return self.dtype, self.shape, self.array.flat[:MOST_ELEMENTS].tobytes()

    @cached_property
    def uniform(self) -> float | None:
        """The number that every element equals, if there is one. Large weights are not read."""
        numeric = self.dtype.is_float or self.dtype.is_int or self.dtype == DType.BOOL
        unread = self.identity is not None and self.nbytes > _LARGEST_KEPT_BYTES
        if not numeric or unread or self.size == 0:
            return None
        flat = self.array.ravel()
        if self.size > 1 and not (flat[0] == flat[-1] and (flat == flat[0]).all()):
            return None
        return float(flat[0]) if self.dtype.is_float else int(flat[0])

    def to_proto(self, name: str = "") -> onnx.TensorProto:
        """A message that holds the data itself."""
        if self.proto is None or self.proto.data_location == onnx.TensorProto.EXTERNAL:
            return numpy_helper.from_array(self.array, name)
        proto = onnx.TensorProto()
        proto.CopyFrom(self.proto)
        proto.name = name
        return proto

    def __repr__(self) -> str:
        return f"Tensor({Fact(self.dtype, self.shape)})"
