"""Diagrams in, pictures out."""

from __future__ import annotations

from collections.abc import Sequence

from graphdbg.draw.cells import caption
from graphdbg.draw.columns import thread
from graphdbg.draw.diagram import Detail, Diagram
from graphdbg.draw.layering import layers_of
from graphdbg.draw.picture import Picture
from graphdbg.draw.routing import route
from graphdbg.draw.spacing import space

# A larger diagram fits no screen at any level, and is not worth laying out more than once.
_MOST_CARDS_TO_FIT = 200


def lay_out(
    panes: Sequence[Diagram], detail: Detail | None = None, width: int | None = None
) -> list[Picture]:
    """A picture of each diagram, all of one size, with equal keys in equal places.

    Given a `width`, it tries to fit: by choosing the `detail` if that is left open, and then by
    putting fewer boxes side by side.
    """
    if width is None or max(map(len, panes)) > _MOST_CARDS_TO_FIT:
        return _lay_out(panes, Detail.FULL if detail is None else detail, width, None)
    attempts: list[tuple[Detail, int | None]] = [(Detail.FULL, None)] if detail is None else []
    detail = Detail.COMPACT if detail is None else detail
    tried = []
    for level, room in (*attempts, (detail, None), (detail, width), (detail, width // 2)):
        pictures = _lay_out(panes, level, width, room)
        if pictures[0].width <= width:
            return pictures
        tried.append(pictures)
    # Nothing fits, so it will be scrolled both ways: take the one with least to scroll through.
    return min(tried, key=lambda pictures: pictures[0].width ** 2 * pictures[0].height)


def _lay_out(
    panes: Sequence[Diagram], detail: Detail, limit: int | None, room: int | None
) -> list[Picture]:
    layers = layers_of(panes, detail, room)
    threading = thread(layers, len(panes))
    width = space(layers, threading, len(panes))
    geometries, height = route(layers, threading.lanes, len(panes), detail)
    if detail == Detail.COMPACT and limit is not None and width < limit:
        # Notes claim no room at this level, but may use what is spare.
        boxes = [box for geometry in geometries for box in geometry.boxes]
        ends = [box.x + box.width + 1 + caption(box.card, detail).note_width for box in boxes]
        width = max([width, *(end for end in ends if end <= limit)])
    return [Picture(geometry, width, height, detail) for geometry in geometries]
