"""Pictures as lines for a terminal, a pipe or a page, rather than for a scrolling pane."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from graphdbg.draw.look import Look
from graphdbg.draw.overlay import NO_OVERLAY, Overlay
from graphdbg.draw.picture import Picture
from graphdbg.draw.steps import PANE_TITLES, StepScene, step_scene
from graphdbg.trace import Cursor

Line = list[Segment]

_GUTTER = 4


def picture_lines(picture: Picture, look: Look, overlay: Overlay = NO_OVERLAY) -> Iterator[Line]:
    return (picture.line(y, look, overlay) for y in range(picture.height))


def step_lines(cursor: Cursor, index: int, radius: int, look: Look, width: int) -> Iterator[Line]:
    """Before and After side by side if they fit `width`, and else one above the other."""
    scene = step_scene(cursor, index, radius=radius, width=(width - _GUTTER) // 2)
    if 2 * scene.before.width + _GUTTER <= width:
        yield from _side_by_side(scene, look)
        return
    scene = step_scene(cursor, index, radius=radius, width=width)
    for title, picture in zip(PANE_TITLES, scene, strict=True):
        yield _heading(title, min(picture.width, width), look)
        yield from picture_lines(picture, look)


def _side_by_side(scene: StepScene, look: Look) -> Iterator[Line]:
    width, gutter = max(scene.before.width, 10), Segment(" " * _GUTTER)
    before, after = (_heading(title, width, look) for title in PANE_TITLES)
    yield [*before, gutter, *after]
    for y in range(scene.before.height):
        yield [*scene.before.line(y, look, width=width), gutter, *scene.after.line(y, look)]


def _heading(title: str, width: int, look: Look) -> Line:
    rule = Segment(look.text(" " + "═" * (width - len(title) - 1)), look.style("border"))
    return [Segment(title, look.style("accent") + Style(bold=True)), rule]


def _trimmed(line: Line) -> Line:
    """`line` without the blanks at its end."""
    line = list(line)
    while line and not line[-1].text.strip():
        line.pop()
    return [*line[:-1], *(Segment(last.text.rstrip(), last.style) for last in line[-1:])]


def print_lines(console: Console, lines: Iterable[Line]) -> None:
    """Prints lines whole, however wide: a wrapped or cropped picture would mislead."""
    segments = [segment for line in lines for segment in (*_trimmed(line), Segment.line())]
    with console.capture() as capture:
        console.print(Segments(segments), crop=False)
    # Rich would end the program on a closed pipe; that is the caller's to handle.
    print(capture.get(), end="")
