"""Running one node. No kernel is written here: onnxruntime and `onnx.reference` have them.

Each backend stands in for the other where that one has no kernel, and never where it finds the
node at fault. A function runs as its body, node by node.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.evaluate.compare import identical
from graphdbg.evaluate.data import fact_of, type_of
from graphdbg.evaluate.failures import NodeError, OverLimit, Unsupported
from graphdbg.evaluate.limits import refuse_endless_calls, refuse_hazards
from graphdbg.graph import Array, Inputs, Node, Op, Value
from graphdbg.graph.functions import lower_call

__all__ = ["BACKENDS", "NodeError", "lowered_body", "run_node"]

BACKENDS = ("onnxruntime", "numpy")

_Kernel: TypeAlias = Callable[[Sequence[Any]], list[Any]]

_kernels: dict[Hashable, _Kernel] = {}
_MOST_KERNELS = 2048


def run_node(
    op: Op, inputs: Sequence[Array | None], outputs: int, backend: str = "onnxruntime"
) -> list[Array]:
    """The first `outputs` results of `op`. Raises NodeError, or one of its kinds.

    `inputs` ends with the values that the operator's bodies capture. A sequence is a list.
    """
    types = [(x.dtype, x.ndim) if type(x) is np.ndarray else _odd_type(x) for x in inputs]
    key = op, outputs, backend, *types
    kernel = _kernels.get(key)
    if kernel is None:
        refuse_endless_calls(op)
        kernel = (_Body if op.function else _Primitive)(op, inputs, outputs, backend)
        if len(_kernels) >= _MOST_KERNELS:
            _kernels.clear()
        # A session that is used again goes on with its random numbers, whatever the seed.
        if "seed" not in op.attrs:
            _kernels[key] = kernel
    return kernel(inputs)


def _odd_type(data: Any) -> bytes | None:
    return None if data is None else type_of(data).SerializeToString()


class _Primitive:
    def __init__(self, op: Op, inputs: Sequence[Any], outputs: int, backend: str) -> None:
        if backend not in BACKENDS:
            raise unknown_name("backend", backend, BACKENDS)
        self.op, self.outputs = op, outputs
        first = "numpy" if _is_weak_in_onnxruntime(op) else backend
        self.backends = sorted(BACKENDS, key=lambda name: name != first)
        self.loaded: dict[Hashable, _Kernel | NodeError] = {}
        self.refused: tuple[Sequence[Any], str] | None = None

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        refuse_hazards(self.op, inputs, self.outputs)
        if self.refused and all(map(identical, self.refused[0], inputs)):
            raise OverLimit(self.refused[1])
        gaps = []
        for backend in self.backends:
            try:
                return self._kernel(backend, inputs)(inputs)
            except Unsupported as gap:
                gaps.append(str(gap))
            except OverLimit as error:
                # Folding, a diff and a check would each wait for the same endless Loop.
                self.refused = inputs, str(error)
                raise
        raise Unsupported(gaps[0])

    def _kernel(self, backend: str, inputs: Sequence[Any]) -> _Kernel:
        """One that takes any sizes; or, as Resize will not load so, one for these very shapes."""
        kernel = self.loaded.get(backend) or self._load(backend, backend, inputs, sized=False)
        if type(kernel) is NodeError:
            key = backend, *(getattr(data, "shape", None) for data in inputs)
            kernel = self.loaded.get(key) or self._load(key, backend, inputs, sized=True)
        if isinstance(kernel, NodeError):
            raise type(kernel)(*kernel.args)
        return kernel

    def _load(
        self, key: Hashable, backend: str, inputs: Sequence[Any], *, sized: bool
    ) -> _Kernel | NodeError:
        try:
            self.loaded[key] = _kernel_class(backend)(self.op, inputs, self.outputs, sized)
        except NodeError as error:
            self.loaded[key] = type(error)(*error.args)
        return self.loaded[key]


def _kernel_class(backend: str) -> Callable[[Op, Sequence[Any], int, bool], _Kernel]:
    # Either import takes longer than many a whole check.
    if backend == "numpy":
        from graphdbg.evaluate.numpy_backend import NumpyKernel

        return NumpyKernel
    from graphdbg.evaluate.runtime_backend import RuntimeKernel

    return RuntimeKernel


def _is_weak_in_onnxruntime(op: Op) -> bool:
    """Its Fourier transforms miss ONNX's tolerance, and it pads a dilated average wrongly."""
    dilated = op.kind == "AveragePool" and max(op.attrs.get("dilations") or [1]) > 1
    return dilated or op.kind in ("DFT", "STFT")


def lowered_body(op: Op, inputs: Sequence[Value | None]) -> tuple[dict[Node, Inputs], list[Value]]:
    """`lower_call`, where a body that cannot be built is the fault of the node."""
    try:
        return lower_call(op, inputs)
    except GraphdbgError as error:
        raise NodeError(str(error)) from None


class _Body:
    def __init__(self, op: Op, inputs: Sequence[Any], outputs: int, backend: str) -> None:
        self.backend = backend
        self.formals = [
            None if data is None else Value("input", fact_of(data)._replace(shape=None))
            for data in inputs
        ]
        self.nodes, results = lowered_body(op, self.formals)
        if len(results) < outputs:
            raise NodeError(f"the function has only {len(results)} of {outputs} outputs")
        self.results = results[:outputs]
        read = {value for values in (results, *self.nodes.values()) for value in values}
        self.constants = {value: value.const.array for value in read if value and value.const}

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        known: dict[Value | None, Any] = {None: None}
        known.update(self.constants.items())
        known.update(zip(self.formals, inputs, strict=True))
        for node, operands in self.nodes.items():
            given = [known[value] for value in operands]
            try:
                results = run_node(node.op, given, len(node.outputs), self.backend)
            except NodeError as error:
                raise type(error)(f"in its {node.op.kind}: {error}") from None
            known.update(zip(node.outputs, results, strict=True))
        return [known[value] for value in self.results]
