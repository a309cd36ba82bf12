"""Element types: ONNX's codes, with short names and NumPy's equivalents."""

from __future__ import annotations

from enum import IntEnum
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np
from onnx import helper

from graphdbg.errors import unknown_name


class DType(IntEnum):
    """The value of each member is its `onnx.TensorProto` code."""

    UNKNOWN = 0
    F32 = 1
    U8 = 2
    I8 = 3
    U16 = 4
    I16 = 5
    I32 = 6
    I64 = 7
    STRING = 8
    BOOL = 9
    F16 = 10
    F64 = 11
    U32 = 12
    U64 = 13
    C64 = 14
    C128 = 15
    BF16 = 16
    F8E4M3FN = 17
    F8E4M3FNUZ = 18
    F8E5M2 = 19
    F8E5M2FNUZ = 20
    U4 = 21
    I4 = 22
    F4E2M1 = 23
    F8E8M0 = 24
    U2 = 25
    I2 = 26
    F6E2M3 = 27
    F6E3M2 = 28

    @classmethod
    def _missing_(cls, value: object) -> DType:
        return cls.UNKNOWN

    @classmethod
    def of(cls, spec: Any) -> DType:
        """From a short name ("f32"), an ONNX code, or anything that `numpy.dtype` takes."""
        if isinstance(spec, int):
            return cls(spec)
        if isinstance(spec, str) and spec.upper() in cls.__members__:
            return cls[spec.upper()]
        try:
            return cls(helper.np_dtype_to_tensor_dtype(np.dtype(spec)))
        except (TypeError, ValueError):
            raise unknown_name("dtype", str(spec), map(str, cls)) from None

    def __str__(self) -> str:
        return self.name.lower() if self else "?"

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        return helper.tensor_dtype_to_np_dtype(self)

    @cached_property
    def long_name(self) -> str:
        """NumPy's name ("float16"), for use in a sentence."""
        return str(self) if self in (DType.UNKNOWN, DType.STRING) else self.numpy.name

    @cached_property
    def is_float(self) -> bool:
        """One of the four float types that ONNX does arithmetic in."""
        return self in (DType.F16, DType.BF16, DType.F32, DType.F64)

    @cached_property
    def is_signed_int(self) -> bool:
        return self in (DType.I8, DType.I16, DType.I32, DType.I64)

    @cached_property
    def is_int(self) -> bool:
        return self.is_signed_int or self in (DType.U8, DType.U16, DType.U32, DType.U64)

    @cached_property
    def epsilon(self) -> float:
        """The gap between 1 and the next number of a float type; 0 for exact types."""
        return float(ml_dtypes.finfo(self.numpy).eps) if self.is_float else 0.0

    @cached_property
    def largest(self) -> float:
        """The largest finite number of a float or integer type."""
        if self.is_int:
            return int(np.iinfo(self.numpy).max)
        return float(ml_dtypes.finfo(self.numpy).max)

    def round(self, number: float) -> float:
        """The nearest number of a float type. Other types leave `number` as it is."""
        if not self.is_float:
            return number
        with np.errstate(over="ignore"):
            return float(self.numpy.type(number))
