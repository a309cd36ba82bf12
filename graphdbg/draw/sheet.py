"""A pane's geometry, indexed by row and by key."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property

from graphdbg.draw.diagram import Detail, Key, Wire, wire_roles
from graphdbg.draw.geometry import Box, Drop, Geometry, Track

# Boxes and vertical strokes are filed under each band of this many rows that they touch.
# Long strokes go under tall bands, so that filing them costs little.
_BAND, _TALL_BAND = 8, 512


class Sheet:
    def __init__(self, geometry: Geometry, width: int, height: int, detail: Detail) -> None:
        self.geometry, self.width, self.height, self.detail = geometry, width, height, detail
        self.boxes: dict[Key, Box] = {box.card.key: box for box in geometry.boxes}

    def box_at(self, x: int, y: int) -> Box | None:
        for box in self.boxes_on(y):
            if box.x <= x < box.x + box.width and y < box.y + box.height:
                return box
        return None

    def box_of(self, key: Key | None) -> Box | None:
        """The box of `key`, or of the group or summary that hides it."""
        return None if key is None else self.boxes.get(key) or self._hidden.get(key)

    def boxes_on(self, y: int) -> list[Box]:
        """The boxes that reach row `y`, or end just above it."""
        return [box for box in self._boxes.get(y // _BAND, ()) if 0 <= y - box.y <= box.height]

    def drops_on(self, y: int) -> list[Drop]:
        bands = [self._drops.get((rows, y // rows), ()) for rows in (_BAND, _TALL_BAND)]
        return [drop for band in bands for drop in band if drop.top <= y < drop.end]

    def tracks_on(self, y: int) -> list[Track]:
        return self._tracks.get(y, [])

    @cached_property
    def wires(self) -> set[Wire | None]:
        """The wires that some box reads."""
        return {wire for box in self.geometry.boxes for wire in box.card.inputs}

    @cached_property
    def wire_roles(self) -> dict[Wire, str]:
        cards = {key: box.card for key, box in self.boxes.items()}
        touched = any(card.status.sign or card.rewired for card in cards.values())
        return wire_roles(cards) if touched else {}

    @cached_property
    def _hidden(self) -> dict[Key, Box]:
        return {key: box for box in self.geometry.boxes for key in box.card.members}

    @cached_property
    def _boxes(self) -> dict[int, list[Box]]:
        bands = defaultdict(list)
        for box in self.geometry.boxes:
            for band in {box.y // _BAND, (box.y + box.height) // _BAND}:
                bands[band].append(box)
        return bands

    @cached_property
    def _drops(self) -> dict[tuple[int, int], list[Drop]]:
        bands = defaultdict(list)
        for drop in self.geometry.drops:
            rows = _BAND if drop.end - drop.top < _TALL_BAND // 4 else _TALL_BAND
            for band in range(drop.top // rows, (drop.end - 1) // rows + 1):
                bands[rows, band].append(drop)
        return bands

    @cached_property
    def _tracks(self) -> dict[int, list[Track]]:
        rows = defaultdict(list)
        for track in self.geometry.tracks:
            rows[track.y].append(track)
        return rows
