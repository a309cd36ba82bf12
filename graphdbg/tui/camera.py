"""Where a window on a picture should stand. A position is the picture's cell at its top left."""

from __future__ import annotations

from collections.abc import Sequence

from textual.geometry import Offset, Region, Size, Spacing

from graphdbg.draw import Box, Picture

_MARGIN = Spacing(1, 1, 1, 1)


def region_of(box: Box) -> Region:
    return Region(box.x, box.y, box.width, box.height)


def confined(origin: Offset, window: Size, picture: Picture) -> Offset:
    """The nearest position that shows no more blank than it must. A small picture is centred."""

    def along(start: int, room: int, extent: int) -> int:
        return (extent - room) // 2 if extent <= room else max(min(start, extent - room), 0)

    return Offset(
        along(origin.x, window.width, picture.width), along(origin.y, window.height, picture.height)
    )


def revealing(box: Box, origin: Offset, window: Size) -> Offset:
    """The least move that shows `box`; a box that is far away is brought to the middle."""
    shift = Region.get_scroll_to_visible(Region(*origin, *window), region_of(box).grow(_MARGIN))
    if abs(shift.y) > window.height // 2:
        return Offset(origin.x + shift.x, box.center[1] - window.height // 2)
    return origin + shift


def framing(boxes: Sequence[Box], window: Size) -> Offset:
    """`boxes` in the middle. If they do not all fit, the last of them does."""
    if not boxes:
        return Offset()
    x, y = Region.from_union([region_of(box) for box in boxes]).center
    return revealing(
        boxes[-1], Offset(int(x - window.width / 2), int(y - window.height / 2)), window
    )
