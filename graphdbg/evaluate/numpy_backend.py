"""One node in `onnx.reference`: for what onnxruntime lacks, and as a second opinion."""

from __future__ import annotations

import time
import warnings
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from graphdbg.evaluate import limits
from graphdbg.evaluate.failures import NodeError, Unsupported
from graphdbg.evaluate.one_node import one_node_model
from graphdbg.formats.sequences import TensorList
from graphdbg.graph import DType, Op, Tensor

_deadline: ContextVar[float] = ContextVar("deadline")


class _Watched(ReferenceEvaluator):
    """Bodies get an evaluator of their owner's class, so each turn of a Loop passes by here."""

    def run(self, output_names: Any, feed_inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if time.monotonic() > _deadline.get():
            raise limits.too_long()
        return super().run(output_names, feed_inputs, *args, **kwargs)


class NumpyKernel:
    """Runs `op` on tensors of the dtypes and ranks of `inputs`; if `sized`, of their shapes."""

    def __init__(self, op: Op, inputs: Sequence[Any], outputs: int, sized: bool) -> None:
        if op.schema is None:
            raise Unsupported(f"ONNX has no {op.kind} at opset {op.version}")
        # PyTorch exports one, and onnxruntime takes it.
        if op.kind == "STFT" and inputs and np.ndim(inputs[0]) == 2:
            raise Unsupported("onnx.reference takes no signal of rank 2")
        model = one_node_model(op, inputs, outputs, sized)
        self._inputs = [info.name for info in model.graph.input]
        self._dtypes = _result_dtypes(model, strict=not op.type.startswith("Optional"))
        try:
            self._evaluator = _Watched(model)
        except Exception as error:  # Its kernels raise whatever NumPy does.
            raise Unsupported(_first_line(error)) from None

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        given = [data for data in inputs if data is not None]
        _deadline.set(time.monotonic() + limits.LONGEST_BODY_SECONDS)
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                results = self._evaluator.run(None, dict(zip(self._inputs, given, strict=True)))
                return [_as_data(*pair) for pair in zip(results, self._dtypes, strict=True)]
        except Exception as error:
            raise _translated(error) from None


def _result_dtypes(model: onnx.ModelProto, strict: bool) -> list[DType]:
    """NumPy takes operands that ONNX forbids, and widens results, so ONNX has the last word."""
    try:
        typed = onnx.shape_inference.infer_shapes(model, check_type=strict)
    except onnx.shape_inference.InferenceError as error:
        raise NodeError(_first_line(error)) from None
    types = [info.type for info in typed.graph.output]
    tensors = [t.sequence_type.elem_type if t.HasField("sequence_type") else t for t in types]
    return [DType(tensor.tensor_type.elem_type) for tensor in tensors]


def _as_data(result: Any, dtype: DType) -> Any:
    if result is None:
        return None
    if isinstance(result, list):
        return TensorList((_as_data(item, dtype) for item in result), dtype)
    return Tensor.of(result, dtype or None).array


def _translated(error: BaseException) -> NodeError:
    while error.__cause__ and not isinstance(error, NodeError):
        error = error.__cause__
    if isinstance(error, NodeError):
        return error
    if isinstance(error, MemoryError):
        return limits.out_of_memory()
    lacking = isinstance(error, NotImplementedError | ImportError)
    return (Unsupported if lacking else NodeError)(_first_line(error))


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__
