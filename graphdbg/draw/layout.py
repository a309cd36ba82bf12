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
_LEADING_CONSTANT = re.compile(r"(→ \w+|[-\[:\d]\S{0,7})(?= |$)")


def lay_out(
    panes: Sequence[Diagram], detail: Detail | None = None, width: int | None = None
) -> list[Picture]:
    """A picture of each diagram, all of one size, with equal keys in equal places.

    Given a `width`, it tries to fit: by putting fewer boxes side by side and, if `detail` is
    left open, by showing less.
    """
    if width is None or max(map(len, panes)) > _MOST_CARDS_TO_FIT:
        return _lay_out(panes, Detail.FULL if detail is None else detail, width, None)
    tried = []
    for pictures in _attempts(panes, detail, width):
        if pictures[0].width <= width:
            return pictures
        tried.append(pictures)
    # Nothing fits, so it will be scrolled both ways: take the one with least to scroll through.
    return min(tried, key=lambda pictures: pictures[0].width ** 2 * pictures[0].height)


def _attempts(
    panes: Sequence[Diagram], detail: Detail | None, width: int
) -> Iterator[list[Picture]]:
    if detail is None:
        yield _lay_out(panes, Detail.FULL, width, None)
    level = Detail.COMPACT if detail is None else detail
    wordings = [panes]
    if detail is None:
        # An operator that is changed in both panes may differ in nothing but its arguments.
        touched = [{card.title for card in pane.values() if card.status.sign} for pane in panes]
        swapped = set.intersection(*touched)
        wordings.append([{k: _terse(card, swapped) for k, card in p.items()} for p in panes])
    for wording in wordings:
        for room in None, width, width // 2:
            yield _lay_out(wording, level, width, room)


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
    if detail == Detail.COMPACT and limit is not None and width < limit:
        # Notes claim no room at this level, but may use what is spare.
        boxes = [box for geometry in geometries for box in geometry.boxes]
        ends = [box.x + box.width + 1 + caption(box.card, detail).note_width for box in boxes]
        width = max([width, *(end for end in ends if end <= limit)])
    return [Picture(geometry, width, height, detail) for geometry in geometries]
