"""Diagrams in, pictures out."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from graphdbg.draw.cells import caption
from graphdbg.draw.columns import thread
from graphdbg.draw.diagram import Card, Detail, Diagram, Group, Status
from graphdbg.draw.layering import layers_of
from graphdbg.draw.picture import Picture
from graphdbg.draw.routing import route
from graphdbg.draw.spacing import space

# A larger diagram fits no screen at any level, and is not worth laying out more than once.
_MOST_CARDS_TO_FIT = 100
_JOINING_ROWS = 2
_LEADING_CONSTANT = re.compile(r"(→ \w+|[-\[:\d]\S{0,7})(?= |$)")


def lay_out(
    panes: Sequence[Diagram],
    detail: Detail | None = None,
    width: int | None = None,
    height: int | None = None,
) -> list[Picture]:
    """A picture of each diagram, all of one size, with equal keys in equal places.

    Given a `width`, it tries to fit: by putting fewer boxes side by side and, if `detail` is
    left open, by showing less. A `height` is for all but the context, which may be scrolled to.
    """
    if width is None or max(map(len, panes)) > _MOST_CARDS_TO_FIT:
        return _lay_out(panes, Detail.FULL if detail is None else detail, width, None)
    tried = []
    for wording, level, rooms in _attempts(panes, detail, width, may_flatten=height is not None):
        for room in rooms:
            tried.append(pictures := _lay_out(wording, level, width, room))
            is_low = height is None or _core_height(pictures) <= height
            if pictures[0].width <= width and is_low:
                return pictures
            # Less room makes a picture higher still. Only the last resorts are worth that.
            if pictures[0].width <= width or (not is_low and detail is None and level.has_frames):
                break

    def scrolling(pictures: list[Picture]) -> tuple[bool, int]:
        first = pictures[0]
        return first.width > width, max(first.width, width) ** 2 * first.height

    return min(tried, key=scrolling)


def _attempts(
    panes: Sequence[Diagram], detail: Detail | None, width: int, *, may_flatten: bool
) -> Iterator[tuple[Sequence[Diagram], Detail, Sequence[int | None]]]:
    """From the richest down: what the cards say, the level, and the rooms to try for a layer."""
    rooms = None, width, width // 2
    if detail is not None:
        yield panes, detail, rooms
        return
    yield panes, Detail.FULL, [None]
    # An operator that is changed in both panes may differ in nothing but its arguments.
    touched = [{card.title for card in pane.values() if card.status.sign} for pane in panes]
    swapped = set.intersection(*touched)
    terse = [{key: _terse(card, swapped) for key, card in pane.items()} for pane in panes]
    yield from ((wording, Detail.COMPACT, rooms) for wording in (panes, terse))
    if may_flatten:
        yield from ((wording, Detail.SLIM, rooms) for wording in (panes, terse))
        if not swapped:
            bare = [{k: replace(card, arguments="") for k, card in p.items()} for p in panes]
            yield bare, Detail.SLIM, rooms


def _core_height(pictures: Sequence[Picture]) -> int:
    """The rows of all boxes but those of context, with room for the wires that join the two."""
    boxes = [box for picture in pictures for box in picture.geometry.boxes]
    core = [box for box in boxes if box.card.status is not Status.CONTEXT] or boxes
    top = min((box.y for box in core), default=0)
    bottom = max((box.y + box.height for box in core), default=0)
    return min(bottom - top + _JOINING_ROWS * pictures[0].detail.has_frames, pictures[0].height)


def _terse(card: Card, swapped: set[str]) -> Card:
    """With little but its title, unless the step is about the rest."""
    if card.status.sign and card.title in swapped:
        return card
    constant = _LEADING_CONSTANT.match(card.arguments)
    keeps = card.status is not Status.CONTEXT and not isinstance(card.key, Group)
    return replace(card, arguments=constant[0] if constant and keeps else "")


def _lay_out(
    panes: Sequence[Diagram], detail: Detail, limit: int | None, room: int | None
) -> list[Picture]:
    layers = layers_of(panes, detail, room)
    threading = thread(layers, len(panes))
    width = space(layers, threading, len(panes))
    geometries, height = route(layers, threading.lanes, len(panes), detail)
    if detail.has_notes_beside and limit is not None and width < limit:
        boxes = [box for geometry in geometries for box in geometry.boxes]
        ends = [box.x + box.width + 1 + caption(box.card, detail).note_width for box in boxes]
        width = max([width, *(end for end in ends if end <= limit)])
    return [Picture(geometry, width, height, detail) for geometry in geometries]
