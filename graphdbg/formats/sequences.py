"""ONNX's sequences, in memory."""

from __future__ import annotations

from collections.abc import Iterable

from graphdbg.graph import Array, DType


class TensorList(list[Array]):
    """A sequence of tensors. It knows their dtype even while it has none."""

    def __init__(self, tensors: Iterable[Array], dtype: DType) -> None:
        super().__init__(tensors)
        self.dtype = dtype
