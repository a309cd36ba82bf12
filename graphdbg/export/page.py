"""A whole trace as one HTML file that steps offline.

The page gets the terminal's own layout as numbers, and draws it as SVG. Layers of a model repeat,
so equal pictures are stored once.
"""

from __future__ import annotations

import html
import json
from collections.abc import Collection, Iterable
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

from graphdbg.draw import Box, Detail, Outline, Picture, Theme, load_theme, step_scene
from graphdbg.draw.cells import caption, shorten
from graphdbg.formats.files import atomic_write
from graphdbg.graph import Node
from graphdbg.progress import Progress, silent
from graphdbg.text import counted, printable
from graphdbg.trace import Step, Trace

if TYPE_CHECKING:
    from graphdbg.evaluate import StepResult

_PANE_COLUMNS = 80
_MOST_NAMES = 8
_WIDEST_NAME = 120


def export_html(
    trace: Trace,
    path: Path | str,
    results: Iterable[StepResult] = (),
    *,
    outputs: StepResult | None = None,
    theme: Theme | str | Path | None = None,
    progress: Progress = silent,
) -> None:
    """`results` and `outputs` are a report's. A step that has no result is shown as unchecked."""
    theme, assets = load_theme(theme), files("graphdbg.export")
    data = _page_data(trace, {result.index: result for result in results}, outputs, progress)
    page = Template((assets / "page.html").read_text(encoding="utf-8")).substitute(
        title=html.escape(printable(trace.name)),
        scheme="dark" if theme.dark else "light",
        colors=" ".join(f"--{role}: {color};" for role, color in theme.colors.items()),
        style=(assets / "page.css").read_text(encoding="utf-8"),
        script=(assets / "page.js").read_text(encoding="utf-8"),
        # With no `<` in it, no name can end the element that holds the data.
        data=_compact(data).replace("<", "\\u003c"),
    )
    with atomic_write(Path(path), trace.files) as file:
        file.write(page.encode())


def _compact(data: Any) -> str:
    return json.dumps(data, separators=(",", ":"), allow_nan=False)


def _page_data(
    trace: Trace, results: dict[int, StepResult], outputs: StepResult | None, progress: Progress
) -> dict[str, Any]:
    numbers: dict[str, int] = {}

    def stored(*pictures: Picture) -> list[int]:
        return [numbers.setdefault(_compact(_picture_data(p)), len(numbers)) for p in pictures]

    cursor, outline = trace.cursor(), Outline(trace.first)
    ends = [outline.picture(cursor.graph)]
    steps = []
    for step in trace.steps[:]:
        progress("drawing steps", step.index, len(trace))
        scene = step_scene(cursor, step.index, detail=Detail.FULL, width=_PANE_COLUMNS)
        entry = _step_data(step) | _verdict_data(results.get(step.index), step.fault)
        steps.append(entry | {"nodes": trace.node_count(step.index), "panes": stored(*scene)})
    ends.append(outline.picture(cursor.graph))
    overview = {"nodes": trace.node_count(0), "panes": stored(*ends)}
    return {
        "overview": overview | _verdict_data(outputs, None),
        "notes": [printable(note) for note in trace.notes],
        "steps": steps,
        "rules": [[printable(rule.name), rule.doc, rule.formula] for rule in trace.rules.values()],
        "pictures": [json.loads(picture) for picture in numbers],
    }


def _step_data(step: Step) -> dict[str, Any]:
    return {
        "rule": printable(step.rule),
        "title": printable(step.title),
        "removed": _names(step.change.removed),
        "added": _names(step.change.added),
    }


def _names(nodes: Collection[Node]) -> str:
    names = [shorten(node.name, _WIDEST_NAME) for node in list(nodes)[-_MOST_NAMES:]]
    more = [counted(len(nodes) - len(names), "more node")] if len(nodes) > len(names) else []
    return ", ".join(more + names)


def _verdict_data(result: StepResult | None, fault: str | None) -> dict[str, Any]:
    from graphdbg.evaluate import Verdict

    verdict = result.verdict if result else Verdict.INVALID if fault else Verdict.UNCHECKED
    remarks = [(result.reason if result else fault) or ""]
    if result and result.error:
        remarks.insert(0, f"error {result.error:.2g} on the probe “{result.probe}”")
    remark = printable("; ".join(filter(None, remarks)))
    return {"verdict": [verdict.glyph, str(verdict), verdict.role, verdict.severity, remark]}


def _picture_data(picture: Picture) -> list[Any]:
    geometry, roles = picture.geometry, picture.wire_roles
    return [
        picture.width,
        picture.height,
        picture.focus.center if picture.focus else (0, 0),
        [_box_data(picture, box) for box in geometry.boxes],
        [(roles.get(d.wire, "edge"), d.x, d.top, d.end) for d in geometry.drops],
        [(roles.get(t.wire, "edge"), t.y, t.source, t.targets) for t in geometry.tracks],
    ]


def _box_data(picture: Picture, box: Box) -> list[Any]:
    card, text, roles = box.card, caption(box.card, picture.detail), picture.wire_roles
    inlets = [
        (x, wire and roles.get(wire, "edge"), position in card.rewired)
        for position, (x, wire) in enumerate(zip(box.inlets, card.inputs, strict=True))
    ]
    outlets = [
        (x, roles.get((box.key, outlet), "edge") if (box.key, outlet) in picture.wires else None)
        for outlet, x in enumerate(box.outlets)
    ]
    kind = type(box.key).__name__.lower()
    place = [box.x, box.y, box.width]
    return [*place, kind, card.role, text.title, text.arguments, text.note, inlets, outlets]
