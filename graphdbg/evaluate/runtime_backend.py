"""One node in an onnxruntime session of its own, with one thread and no optimisation."""

from __future__ import annotations

import re
import threading
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import onnx
import onnxruntime

from graphdbg.evaluate import limits
from graphdbg.evaluate.failures import NodeError, Unsupported
from graphdbg.evaluate.one_node import one_node_model
from graphdbg.formats.sequences import TensorList
from graphdbg.graph import DType, Op

_FATAL_ONLY = 4
# Given none, onnxruntime makes options for each run, which is a tenth of a small one.
_PLAIN_RUN = onnxruntime.RunOptions()

_NO_KERNEL = re.compile(
    "NOT_IMPLEMENTED|not a registered function/op|No Op registered|under development"
)
_PARTIAL_KERNEL = re.compile(
    r"not (yet |currently )?(supported|implemented)|unsupported|only supports?\b|is deprecated"
    "|not defined for empty|construct locale|Subgraph must have the shape",
    re.IGNORECASE,
)
_OUT_OF_MEMORY = re.compile("Available memory of|Failed to allocate|bad_alloc|overflow in size")

# What surrounds the cause in a message: status codes, our own node's name, C++ source locations.
_NOISE = re.compile(
    r"^\[ONNXRuntimeError\] : \d+ : \w+ : |Non-zero status code returned .*?Status Message: "
    r"|\S*\w\.(?:cc|h|cpp):\d+ (?:.*?\)(?: const)?(?: \[with .*?\])? (?=[^)]*$|.* was false\.))?"
    r"|This is an invalid model\. |Exception during initialization: |Node \(\) Op \(\w+\) "
    r"|\[(Shape|Type)InferenceError\] | in \.$|Load model from .*?\.onnx (?:failed:)?"
)


class RuntimeKernel:
    """Runs `op` on tensors of the dtypes and ranks of `inputs`; if `sized`, of their shapes."""

    def __init__(self, op: Op, inputs: Sequence[Any], outputs: int, sized: bool) -> None:
        model = one_node_model(op, inputs, outputs, sized)
        self._has_bodies = op.has_bodies
        self._is_standard = op.schema is not None
        slots = [slot for slot, data in enumerate(inputs) if data is not None]
        self._inputs = list(zip([info.name for info in model.graph.input], slots, strict=True))
        self._outputs = [info.name for info in model.graph.output]
        try:
            self._session = _session(model, capped=op.has_bodies)
        except Exception as error:  # onnxruntime's exceptions share no narrower base.
            raise _translated(error, self._is_standard) from None
        results = self._session.get_outputs()
        for port in (*self._session.get_inputs(), *results):
            if "map" not in port.type and not _crosses_to_numpy(_element_type(port.type)):
                raise Unsupported(f"onnxruntime cannot exchange {port.type} with NumPy")
        self._sequences = {
            index: _element_type(port.type)
            for index, port in enumerate(results)
            if "seq(tensor" in port.type
        }

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        feeds = {name: inputs[slot] for name, slot in self._inputs}
        try:
            if self._has_bodies:
                results = _run_watched(self._session, self._outputs, feeds)
            else:
                results = self._session.run(self._outputs, feeds, _PLAIN_RUN)
        except Exception as error:
            raise _translated(error, self._is_standard) from None
        for index, dtype in self._sequences.items():
            if results[index] is not None:
                results[index] = TensorList(results[index], dtype)
        return results


def run_model(model: onnx.ModelProto, feeds: Mapping[str, Any]) -> list[Any]:
    """The outputs of a whole model, from one session. Raises NodeError."""
    try:
        return _run_watched(_session(model, capped=True), None, dict(feeds))
    except Exception as error:
        raise _translated(error, is_standard=False) from None


class _Session(onnxruntime.InferenceSession):  # type: ignore[misc]
    def _validate_input(self, names: list[str]) -> None:
        """The run itself refuses a missing input. This check costs the square of their number."""


def _session(model: onnx.ModelProto, capped: bool) -> Any:
    providers = ["CPUExecutionProvider"]
    return _Session(model.SerializeToString(), _options(capped), providers, enable_fallback=False)


def _run_watched(session: Any, outputs: list[str] | None, feeds: dict[str, Any]) -> list[Any]:
    options = onnxruntime.RunOptions()
    options.log_severity_level = _FATAL_ONLY
    timer = threading.Timer(limits.LONGEST_BODY_SECONDS, setattr, (options, "terminate", True))
    timer.daemon = True
    timer.start()
    try:
        return list(session.run(outputs, feeds, options))
    finally:
        timer.cancel()


def plain_message(error: Exception) -> str:
    """What onnxruntime says, without its status codes and C++ signatures."""
    text = " ".join(str(error).split())
    return _NOISE.sub("", text).strip() or text


def _translated(error: Exception, is_standard: bool) -> NodeError:
    text = " ".join(str(error).split())
    if "terminate flag" in text:
        return limits.too_long()
    if _OUT_OF_MEMORY.search(text):
        return limits.out_of_memory()
    # What onnxruntime refuses of an operator of its own is not part of that operator.
    lacking = _NO_KERNEL.search(text) or (is_standard and _PARTIAL_KERNEL.search(text))
    return (Unsupported if lacking else NodeError)(plain_message(error))


def _element_type(spelt: str) -> DType:
    """The dtype in a type such as "seq(tensor(float))"."""
    return DType(onnx.TensorProto.DataType.Value(spelt.rpartition("(")[2].rstrip(")").upper()))


def _crosses_to_numpy(dtype: DType) -> bool:
    return dtype.is_int or dtype in (DType.F16, DType.F32, DType.F64, DType.BOOL, DType.STRING)


@cache
def _options(capped: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    # An arena for each session would keep the largest tensor that it ever made.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    if capped:
        # The sizes inside a body are not known beforehand, so its allocator holds the limit.
        memory = onnxruntime.OrtMemoryInfo(
            "Cpu",
            onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR,
            0,
            onnxruntime.OrtMemType.DEFAULT,
        )
        arena = onnxruntime.OrtArenaCfg({"max_mem": limits.LARGEST_BODY_BYTES})
        onnxruntime.create_and_register_allocator(memory, arena)
        options.add_session_config_entry("session.use_env_allocators", "1")
    return options
