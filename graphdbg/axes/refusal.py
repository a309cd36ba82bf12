"""Why a model cannot be batchified."""

from __future__ import annotations

from collections.abc import Iterable

from graphdbg.errors import GraphdbgError
from graphdbg.graph import Node, Value


class BatchifyRefused(GraphdbgError):
    """`node` stopped the batch axis, or else the inputs or outputs did.

    `reached` are the values that the axis got to before that.
    """

    def __init__(self, reason: str, node: Node | None = None, reached: Iterable[Value] = ()):
        place = f" at {node.name}" if node else ""
        super().__init__(f"cannot batchify{place}: {reason}")
        self.reason, self.node, self.reached = reason, node, tuple(reached)
