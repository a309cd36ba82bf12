"""NNEF, as tract and torch-to-nnef write it. Where tract and the standard differ, tract decides."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from graphdbg.formats.nnef.archive import is_nnef
from graphdbg.graph import Graph

__all__ = ["is_nnef", "load_nnef", "save_nnef"]


def load_nnef(path: Path | str) -> Graph:
    """The model in a folder, a .tar or a .tgz, as ONNX's operators and the fused ones."""
    from graphdbg.formats.nnef.reader import read

    return read(Path(path))


def save_nnef(
    graph: Graph,
    path: Path | str,
    dims: Mapping[str, int] | None = None,
    protected: Iterable[Path] = (),
) -> None:
    """Write `graph` as an archive, gzipped unless it is a .tar. `dims` sizes its symbols."""
    from graphdbg.formats.nnef.writer import write

    write(graph, Path(path), dims or {}, protected)
