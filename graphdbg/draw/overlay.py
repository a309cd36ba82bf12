"""What a caller paints over a picture without laying it out again."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum

from graphdbg.draw.diagram import Key
from graphdbg.graph import Value


class Mark(Enum):
    """A glyph on a box's corner, and a tint. A group shows the first that any member has."""

    WRONG = "✗", "wrong"
    BLOCKER = "!", "blocker"
    MISSED = "?", "missed"
    FOUND = "»", "accent"
    CHANGED = "~", "changed"
    MATCHED = "✓", "matched"
    AXIS = "↕", "axis"

    def __init__(self, glyph: str, role: str) -> None:
        self.glyph, self.role = glyph, role


@dataclass(frozen=True, eq=False)
class Overlay:
    """`heat` runs from 0 to 1. `axes` has the axes of each value to pick out in its shape.

    A picture works out what an overlay means for its boxes once, so make a new one to change it.
    """

    selected: Key | None = None
    marks: Mapping[Key, Mark] = field(default_factory=dict)
    heat: Mapping[Key, float] = field(default_factory=dict)
    axes: Mapping[Value, Collection[int]] = field(default_factory=dict)


NO_OVERLAY = Overlay()
