"""Why a node did not run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import onnx

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate.data import describe
from graphdbg.graph import Node


class NodeError(GraphdbgError):
    """A node cannot run on the tensors that it was given."""


class Unsupported(NodeError):
    """No backend has a kernel for the node, which says nothing against the node itself."""


class OverLimit(NodeError):
    """Running the node would take more memory or time than is allowed."""


@dataclass(frozen=True, eq=False)
class Failure:
    """Stands in for each tensor that `node` did not make, and for all that depend on those."""

    node: Node
    inputs: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]
    kind: type[NodeError]
    message: str

    @staticmethod
    def of(node: Node, operands: Sequence[Any], error: NodeError) -> Failure:
        inputs = tuple(describe(data) for data in operands if data is not None)
        shapes = tuple(data.shape for data in operands if hasattr(data, "shape"))
        return Failure(node, inputs, shapes, type(error), str(error))

    def __str__(self) -> str:
        given = f" on {', '.join(self.inputs)}" if self.inputs else ""
        return f"{self.node.op.kind} {self.node.name!r} cannot run{given}: {self.message}"

    @property
    def is_fault(self) -> bool:
        """Whether the model is to blame, and not a gap or a limit of the evaluator."""
        return self.kind is NodeError

    @property
    def is_unsupported(self) -> bool:
        return self.kind is Unsupported

    @property
    def is_unheard_of(self) -> bool:
        """Whether the node claims to be one of ONNX's operators, which its opset does not have."""
        op = self.node.op
        known_opset = not op.domain and op.version <= onnx.defs.onnx_opset_version()
        return self.is_unsupported and known_opset and op.schema is None and op.function is None

    def as_json(self) -> dict[str, Any]:
        return {
            "node": self.node.name,
            "operator": self.node.op.kind,
            "inputs": list(self.inputs),
            "message": self.message,
        }
