"""Picks the writer for a file by its extension."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from graphdbg.errors import GraphdbgError
from graphdbg.formats.files import refuse_overwrite
from graphdbg.formats.input_fitting import symbol_sizes
from graphdbg.formats.nnef import save_nnef
from graphdbg.formats.onnx_file import text_format_of
from graphdbg.formats.onnx_writer import save_onnx
from graphdbg.progress import Progress

if TYPE_CHECKING:
    from graphdbg.draw import Theme
    from graphdbg.session import Session

_KINDS = {
    ".onnx": "onnx",
    ".nnef.tgz": "nnef",
    ".nnef.tar": "nnef",
    ".nnef.tar.gz": "nnef",
    ".dot": "picture",
    ".svg": "picture",
    ".png": "picture",
    ".pdf": "picture",
    ".html": "html",
    ".gdbg": "trace",
}


def kind_of(path: Path) -> str:
    for ending, kind in _KINDS.items():
        if path.name.lower().endswith(ending):
            return kind
    if text_format_of(path):
        return "onnx"
    raise GraphdbgError(f"cannot tell what to write to {path}: end it in {', '.join(_KINDS)}")


def export(
    session: Session,
    path: Path,
    step: int | None,
    whole: bool,
    theme: Theme | str | Path | None,
    progress: Progress,
) -> None:
    trace, kind = session.trace, kind_of(path)
    refuse_overwrite(path, trace.files)
    if kind in ("onnx", "nnef") and step is None and trace.steps and trace.steps[-1].fault:
        raise GraphdbgError(
            f"{trace.steps[-1].fault}; to export the graph before that, add --step {len(trace) - 1}"
        )
    if kind == "onnx":
        save_onnx(trace.graph_at(step), path, trace.files)
    elif kind == "nnef":
        sizes = symbol_sizes(trace.first, session.feeds or {}) | session.dims
        save_nnef(trace.graph_at(step), path, sizes, trace.files)
    elif kind == "picture":
        from graphdbg.export import export_picture

        export_picture(trace, path, step, whole=whole, theme=theme)
    elif kind == "html":
        from graphdbg.export import export_html

        report = None if trace.first.header.missing_data else session.check(progress)
        results, outputs = (report.results, report.outputs) if report else ((), None)
        export_html(trace, path, results, outputs=outputs, theme=theme, progress=progress)
    else:
        from graphdbg.formats.gdbg import save_trace

        save_trace(trace.up_to(step), path, session.feeds, session.dims)
