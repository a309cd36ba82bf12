"""A debugger for neural-network graph rewrites. docs/python.md describes this interface.

Names are imported on first use, so that `graphdbg --help` does not wait for ONNX.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphdbg.diff import Recording
    from graphdbg.errors import GraphdbgError
    from graphdbg.evaluate import Report, Verdict
    from graphdbg.graph import (
        DType,
        Expr,
        Graph,
        Patch,
        build,
        call,
        constant,
        erf,
        exp,
        log,
        op,
        relu,
        sigmoid,
        sqrt,
        tanh,
        value,
    )  # fmt: skip
    from graphdbg.ops import fused
    from graphdbg.rewrite import Match, about, const, either, number, optional, rule, var, variables
    from graphdbg.session import Session, open
    from graphdbg.sources import load
    from graphdbg.trace import Trace

__all__ = [
    "DType", "Expr", "Graph", "GraphdbgError", "Match", "Patch", "Recording", "Report", "Session",
    "Trace", "Verdict", "about", "build", "call", "const", "constant", "either", "erf", "exp",
    "fused", "load", "log", "number", "op", "open", "optional", "relu", "rule", "sigmoid", "sqrt",
    "tanh", "value", "var", "variables",
]  # fmt: skip

__version__ = "0.1.0"

# Lowest layer first, so that a name loads no more than it needs.
_HOMES = ("errors", "graph", "trace", "ops", "rewrite", "evaluate", "sources", "session", "diff")


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        module = importlib.import_module(f"graphdbg.{home}")
        if hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(f"module 'graphdbg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
