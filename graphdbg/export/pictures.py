"""A step or a whole graph as DOT, SVG, PNG or PDF."""

from __future__ import annotations

from pathlib import Path

from graphdbg.draw import Detail, Folding, Outline, Theme, load_theme
from graphdbg.draw.diagram import Diagram
from graphdbg.draw.layering import layers_of
from graphdbg.draw.steps import PANE_TITLES, step_diagrams, step_heading
from graphdbg.errors import GraphdbgError
from graphdbg.formats.files import atomic_write
from graphdbg.trace import Trace

_SUFFIXES = (".dot", ".svg", ".png", ".pdf")

# Graphviz's time grows with the boxes, and faster with the layers that long edges pass.
_MOST_BOXES = 500
_MOST_LAYERS_PASSED = 5000


def export_picture(
    trace: Trace,
    path: Path | str,
    step: int | None = None,
    *,
    whole: bool = False,
    theme: Theme | str | Path | None = None,
    radius: int = 1,
    since: int | None = None,
    folding: Folding | None = None,
) -> None:
    """Writes a step before and after, or the `whole` graph after it, as the suffix says.

    A whole graph is folded as `folding` says; by default, only if it is too large otherwise.
    """
    from graphdbg.export.dot import to_dot
    from graphdbg.export.render import render

    path, index, theme = Path(path), trace.resolve(step), load_theme(theme)
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise GraphdbgError(f"{path} is no picture's name: end it in {', '.join(_SUFFIXES)}")
    whole = whole or (index == 0 and since is None)
    if whole:
        panes = {"": _whole_diagram(trace, index, folding)}
    else:
        diagrams = step_diagrams(trace.cursor(), index, since=since, radius=radius)
        panes = dict(zip(PANE_TITLES, diagrams, strict=True))
    if suffix != ".dot" and not all(map(_suits_graphviz, panes.values())):
        boxes = sum(map(len, panes.values()))
        raise GraphdbgError(
            f"a picture of {boxes:,} boxes with these edges is too large for Graphviz: "
            "export a single step, or to .dot or .html"
        )
    dot = to_dot(step_heading(trace, index, since, whole=whole), panes, theme)
    contents = dot.encode() if suffix == ".dot" else render(dot, suffix[1:])
    with atomic_write(path, trace.files) as file:
        file.write(contents)


def _whole_diagram(trace: Trace, index: int, folding: Folding | None) -> Diagram:
    graph, outline = trace.graph_at(index), Outline(trace.first)
    if folding is None and len(graph) <= _MOST_BOXES:
        flat = outline.diagram(graph, Folding(flat=True))
        if _suits_graphviz(flat):
            return flat
    return outline.diagram(graph, folding or Folding())


def _suits_graphviz(diagram: Diagram) -> bool:
    if len(diagram) > _MOST_BOXES:
        return False
    vertices = [vertex for layer in layers_of([diagram], Detail.TINY, None) for vertex in layer]
    passed = sum(reader.layer - vertex.layer for vertex in vertices for reader in vertex.readers)
    return passed <= _MOST_LAYERS_PASSED
