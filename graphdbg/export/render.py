"""Runs the Graphviz that pygraphviz carries, in a process of its own so that it can be stopped."""

from __future__ import annotations

import subprocess
import sys

from graphdbg.errors import GraphdbgError
from graphdbg.text import printable

_SECONDS_ALLOWED = 30

_PROGRAM = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
if sys.argv[1] == "png":
    # Sharp on a dense screen, and scaled down before it passes 16,000 pixels.
    graph.graph_attr.update(dpi=144, size=110)
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog="dot"))
"""


def render(dot: str, file_format: str) -> bytes:
    """The contents of an "svg", "png" or "pdf" file."""
    command = [sys.executable, "-P", "-c", _PROGRAM, file_format]
    try:
        result = subprocess.run(
            command, input=dot.encode(), capture_output=True, timeout=_SECONDS_ALLOWED, check=False
        )
    except subprocess.TimeoutExpired:
        raise GraphdbgError(
            f"Graphviz had not finished after {_SECONDS_ALLOWED} s: export to .dot or .html"
        ) from None
    if result.returncode:
        complaints = result.stderr.decode(errors="replace").strip().splitlines()
        cause = complaints[-1] if complaints else f"exit code {result.returncode}"
        raise GraphdbgError(f"Graphviz failed: {printable(cause)}")
    return result.stdout
