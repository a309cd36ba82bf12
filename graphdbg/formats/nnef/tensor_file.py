"""NNEF's .dat files: a header of 128 bytes, then the elements."""

from __future__ import annotations

import math
import struct

import numpy as np

from graphdbg.errors import GraphdbgError
from graphdbg.formats.nnef.archive import Member
from graphdbg.graph import Array, DType, Tensor

# The dtypes that tract has, which it calls by the same short names.
DTYPES = frozenset(dtype for dtype in DType if dtype.is_int) | {
    DType.BOOL, DType.F16, DType.F32, DType.F64,
}  # fmt: skip

_MOST_AXES = 8
_MAGIC = b"\x4e\xef"
# Magic, version, bytes of data, rank, sizes, bits per element, element code, vendor.
_HEADER = struct.Struct(f"<2s2sII{_MOST_AXES}IIHH76x")
_CODES = {"f": 0, "u": 1, "i": 4, "b": 5}
# tract marks plain integers with the codes for quantised ones, 2 and 3.
_KINDS = {code: kind for kind, code in _CODES.items()} | {2: "u", 3: "i"}
_BY_KIND_AND_BITS = {(dtype.numpy.kind, 8 * dtype.numpy.itemsize): dtype for dtype in DTYPES} | {
    ("b", 1): DType.BOOL
}


def decode(member: Member, name: str) -> Tensor:
    """The tensor in a file. Only the header is read now."""
    if member.size < _HEADER.size or member.read(0, len(_MAGIC)) != _MAGIC:
        raise GraphdbgError(f"{name!r} is not an NNEF tensor file")
    _, _, length, rank, *sizes, bits, code, vendor = _HEADER.unpack(member.read(0, _HEADER.size))
    dtype = None if vendor else _BY_KIND_AND_BITS.get((_KINDS.get(code, ""), bits))
    if dtype is None:
        raise GraphdbgError(
            f"{name!r} has the element type {code:#x}, which is not supported: "
            "strings, complex numbers and block-quantised weights are not read"
        )
    shape = tuple(sizes[:rank])
    count = math.prod(shape)
    if rank > _MOST_AXES or length != -(-count * bits // 8) or member.size < _HEADER.size + length:
        raise GraphdbgError(f"{name!r} is truncated or damaged")

    def read() -> Array:
        data = np.frombuffer(member.read(_HEADER.size, length), np.uint8)
        if dtype == DType.BOOL:
            data = (np.unpackbits(data, count=count) if bits == 1 else data).astype(bool)
        return data.view(dtype.numpy).reshape(shape)

    return Tensor(dtype, shape, read)


def encode(tensor: Tensor, name: str) -> bytes:
    if len(tensor.shape) > _MOST_AXES or tensor.nbytes >> 32:
        raise GraphdbgError(
            f"the constant {name!r} is {tensor.fact}, and an NNEF tensor file holds at most "
            f"{_MOST_AXES} axes and 4 GiB"
        )
    sizes = (*tensor.shape, *[0] * _MOST_AXES)[:_MOST_AXES]
    element = tensor.dtype.numpy
    layout = tensor.nbytes, len(tensor.shape), *sizes, 8 * element.itemsize, _CODES[element.kind]
    return _HEADER.pack(_MAGIC, b"\x01\x00", *layout, 0) + tensor.array.tobytes()
