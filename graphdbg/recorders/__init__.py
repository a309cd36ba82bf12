"""Recording what other optimisers do to a model.

The package itself imports nothing heavy: `--help` reads `tools`, and each tool's subprocess starts
here. The functions are loaded when they are first used.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from graphdbg.recorders.tools import TOOLS, Tool, tool_named

if TYPE_CHECKING:
    from graphdbg.recorders.avoidance import Avoidance, find_avoidance
    from graphdbg.recorders.recording import record

__all__ = ["TOOLS", "Avoidance", "Tool", "find_avoidance", "record", "tool_named"]

_HOMES = {"Avoidance": "avoidance", "find_avoidance": "avoidance", "record": "recording"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
