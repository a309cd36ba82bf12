"""Diagrams in Graphviz's language."""

from __future__ import annotations

import html
from collections.abc import Mapping

import graphviz

from graphdbg.draw import Group, Status, Summary, Theme
from graphdbg.draw.cells import shorten
from graphdbg.draw.diagram import Card, Diagram, wire_roles
from graphdbg.graph import Node
from graphdbg.text import printable

_FONT = "Helvetica"
_WIDEST_LINE, _WIDEST_HEADING = 60, 160
_TINT = 0.14
_OUTLINES = {Node: "rounded", Group: "bold", Summary: "rounded,dashed"}


def to_dot(heading: str, panes: Mapping[str, Diagram], theme: Theme) -> str:
    """`panes` side by side under their titles. A pane with an empty title gets no frame."""
    colors = theme.colors
    dot = graphviz.Digraph(
        "graphdbg",
        graph_attr={
            "label": f"<{_text(heading, colors['text'], 14, _WIDEST_HEADING)}>",
            "labelloc": "t",
            "bgcolor": colors["background"],
            "fontname": _FONT,
            "margin": "0",
            "pad": "0.3",
            "nodesep": "0.3",
            "ranksep": "0.35",
        },
        node_attr={"shape": "box", "fontname": _FONT, "margin": "0.14,0.04", "height": "0.35"},
        edge_attr={"fontname": _FONT, "fontsize": "9", "arrowsize": "0.6", "labeldistance": "1.4"},
    )
    for index, (title, diagram) in enumerate(panes.items()):
        with dot.subgraph(name=f"cluster_{index}" if title else None) as pane:
            if title:
                label = f"<<B>{_text(title, colors['accent'], 13)}</B>>"
                pane.attr(label=label, color=colors["border"], style="rounded", margin="16")
            _add_diagram(pane, f"p{index}n", diagram, theme)
    return str(dot.source)


def _add_diagram(pane: graphviz.Digraph, prefix: str, diagram: Diagram, theme: Theme) -> None:
    # Names from the model appear in labels and tooltips only, where they are escaped.
    ids = {key: f"{prefix}{number}" for number, key in enumerate(diagram)}
    roles = wire_roles(diagram)
    for key, card in diagram.items():
        role = card.role
        tinted = card.status.sign or isinstance(key, Group)
        pane.node(
            ids[key],
            _label(card, theme),
            style=",".join(filter(None, ["filled", _OUTLINES.get(type(key))])),
            tooltip=graphviz.escape(printable(key.name if isinstance(key, Node) else card.title)),
            color=theme.colors[role],
            fillcolor=theme.blend("background", role, _TINT) if tinted else theme.colors["surface"],
        )
    for key, card in diagram.items():
        for position, wire in enumerate(card.inputs):
            if wire is None:
                continue
            source, outlet = wire
            numbered = card.ordered and len(card.inputs) > 1
            has_outlets = isinstance(source, Node) and len(source.outputs) > 1
            pane.edge(
                ids[source],
                ids[key],
                color=theme.colors[roles.get(wire, "edge")],
                fontcolor=theme.colors["dim"],
                penwidth="2.2" if position in card.rewired else None,
                headlabel=f" {position} " if numbered else None,
                taillabel=f" {outlet} " if has_outlets else None,
            )


def _label(card: Card, theme: Theme) -> str:
    def color(role: str) -> str:
        return theme.colors["dim" if card.status is Status.CONTEXT else role]

    title = _text(card.status.sign + card.title, color(card.title_role), 12)
    lines = [f"<B>{title}</B>"]
    if card.arguments:
        lines.append(_text(card.arguments, color("constant"), 10))
    if card.note:
        lines.append(_text(card.note, color("shape"), 10))
    rows = "".join(f"<TR><TD>{line}</TD></TR>" for line in lines)
    return f'<<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="1">{rows}</TABLE>>'


def _text(text: str, color: str, size: int, width: int = _WIDEST_LINE) -> str:
    # Graphviz expands \N and the like even here, and refuses an element with no text.
    escaped = html.escape(shorten(text, width).replace("\\", "\\\\")) or " "
    return f'<FONT COLOR="{color}" POINT-SIZE="{size}">{escaped}</FONT>'
