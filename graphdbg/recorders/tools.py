"""The optimisers that can be recorded. Importing this loads none of them."""

from __future__ import annotations

import importlib.util
from dataclasses import dataclass

from graphdbg.errors import GraphdbgError, unknown_name


@dataclass(frozen=True)
class Tool:
    """`name` is also its package, and `levels` go from the least that it does to the most."""

    name: str
    recorder: str
    requirement: str
    levels: tuple[str, ...] = ()
    default_level: str | None = None
    reads_nnef: bool = False


TOOLS = {
    tool.name: tool
    for tool in (
        Tool(
            "onnxruntime",
            "graphdbg.recorders.onnxruntime",
            "onnxruntime",
            levels=("basic", "extended", "all"),
            default_level="extended",
        ),
        Tool(
            "onnxscript",
            "graphdbg.recorders.onnxscript",
            "onnxscript>=0.7.2,<0.8",
            levels=("optimizer", "fusions", "all"),
            default_level="all",
        ),
        Tool("onnxslim", "graphdbg.recorders.onnxslim", "onnxslim>=0.1.99,<0.2"),
        Tool("onnxoptimizer", "graphdbg.recorders.onnxoptimizer", "onnxoptimizer>=0.4.2"),
        Tool("onnxsim", "graphdbg.recorders.onnxsim", "onnxsim>=0.8.1"),
        Tool("tract", "graphdbg.recorders.tract", "tract>=0.23.9,<0.24", reads_nnef=True),
    )
}


def tool_named(name: str, level: str | None = None) -> Tool:
    """The tool of that name, if it is installed and has such a level."""
    if name not in TOOLS:
        raise unknown_name("tool", name, TOOLS)
    tool = TOOLS[name]
    if level is not None and not tool.levels:
        raise GraphdbgError(f"{name} has no levels: leave out --level")
    if level is not None and level not in tool.levels:
        raise unknown_name(f"level of {name}", level, tool.levels)
    if importlib.util.find_spec(name) is None:
        raise GraphdbgError(f'{name} is not installed: run pip install "{tool.requirement}"')
    return tool
