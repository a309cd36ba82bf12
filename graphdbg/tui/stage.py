"""From a view to the pictures that show it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from rich.text import Text
from textual.geometry import Size

from graphdbg.draw import (
    Box,
    Detail,
    Folding,
    Group,
    Key,
    Mark,
    Overlay,
    Picture,
    StepScene,
    nodes_picture,
    step_scene,
)
from graphdbg.graph import Node, Value
from graphdbg.trace import Cursor
from graphdbg.tui.debuggee import Debuggee
from graphdbg.tui.state import Area, Body, View
from graphdbg.tui.text import line

if TYPE_CHECKING:
    from graphdbg.axes import AxisPath
    from graphdbg.why import Miss

FRAME_CELLS = 2
# Of a pane that has no picture, but a few words.
NOTE_WIDTH = 19


@dataclass(frozen=True)
class Pane:
    title: Text
    picture: Picture | None


@dataclass(frozen=True)
class Stage:
    """One pane or two, and the boxes that a first look at them should be on."""

    panes: Mapping[Area, Pane]
    overlay: Overlay
    highlights: tuple[Box, ...]
    radius: int

    @property
    def pictures(self) -> list[Picture]:
        return [pane.picture for pane in self.panes.values() if pane.picture]

    @property
    def selected(self) -> Box | None:
        return box_in(self.pictures, self.overlay.selected)


def box_in(pictures: Iterable[Picture], key: Key | None) -> Box | None:
    return next(filter(None, (picture.box_of(key) for picture in pictures)), None) if key else None


def _inside(room: Size, panes: int = 1) -> Size:
    """What each of so many panes side by side has within its frame."""
    return Size(room.width // panes - FRAME_CELLS, room.height - FRAME_CELLS)


def _scene_in(
    room: Size, cursor: Cursor, since: int, step: int, radius: int, detail: Detail | None
) -> StepScene:
    width, height = _inside(room, 2)
    return step_scene(
        cursor, step, since=since, radius=radius, detail=detail, width=width, height=height
    )


class Director:
    """Stages the views of one debuggee. It keeps recent pictures, so most keys lay nothing out."""

    def __init__(self, debuggee: Debuggee) -> None:
        self._debuggee = debuggee
        self._overlay = Overlay()
        self._scene = lru_cache(maxsize=16)(self._lay_out_scene)
        self._whole = lru_cache(maxsize=4)(self._lay_out_whole)
        self._site = lru_cache(maxsize=4)(self._lay_out_miss)
        self.axis_path = lru_cache(maxsize=4)(self._follow_axis)

    def stage(self, view: View, room: Size, heat: Mapping[Key, float]) -> Stage:
        radius = self._radius(view, room)
        panes = self._panes(view, radius, room)
        pictures = [pane.picture for pane in panes.values() if pane.picture]
        marks, axes = self._marks(view), self._axes(view)
        overlay = Overlay(self._selected(view, pictures), marks, heat, axes)
        if vars(overlay) != vars(self._overlay):
            self._overlay = overlay
        if view.whole:
            site = self._debuggee.site(view.step)
            boxes = [box_in(pictures, site and self._debuggee.lineage.counterpart(site, view.step))]
        elif view.at_miss and view.miss and len(panes) == 1:
            miss = view.miss
            boxes = [box_in(pictures, node) for node in (*miss.matched, miss.node, *miss.blockers)]
        else:
            boxes = [box for p in pictures for box in p.boxes.values() if box.card.status.sign]
            boxes += [picture.focus for picture in pictures]
        return Stage(panes, self._overlay, tuple(filter(None, boxes)), radius)

    def _panes(self, view: View, radius: int, room: Size) -> dict[Area, Pane]:
        if view.whole:
            body = view.bodies[-1] if view.bodies else None
            picture = self._whole(view.step, body, view.folding, view.detail, _inside(room).width)
            path = [f" ▸ {body.title}" for body in view.bodies]
            title = line("Whole graph", *path, (self._module_of_selection(view, picture), "dim"))
            return {Area.AFTER: Pane(title, picture)}
        if view.at_miss and view.miss:
            return self._site(view.miss, radius, view.detail, room)
        since, step = view.span
        if step == 0:
            width = _inside(room).width - NOTE_WIDTH
            picture = self._whole(0, None, view.folding, view.detail, width)
            return {
                Area.BEFORE: Pane(line("Before"), picture),
                Area.AFTER: Pane(line("After"), None),
            }
        scene = self._scene(view.span, radius, view.detail, room)
        compared = view.since is not None
        return {
            Area.BEFORE: Pane(line("Before", f": step {since}" * compared), scene.before),
            Area.AFTER: Pane(line("After", f": step {step}" * compared), scene.after),
        }

    def _module_of_selection(self, view: View, picture: Picture) -> str:
        """An open module has no box any more, so the title says where the user is."""
        key = self._selected(view, [picture])
        box = picture.box_of(key)
        if box is None or not box.nodes:
            return ""
        if isinstance(box.key, Group):
            module = ".".join(box.key.paths[0][:-1])
        else:
            outline = view.bodies[-1].outline if view.bodies else self._debuggee.outline
            module = outline.module_of(box.nodes[0])
        return f"  in {module}" if module else ""

    def _lay_out_scene(
        self, span: tuple[int, int], radius: int, detail: Detail | None, room: Size
    ) -> StepScene:
        (since, step), cursor = span, self._debuggee.cursor
        return _scene_in(room, cursor, since, step, radius, detail)

    def _radius(self, view: View, room: Size) -> int:
        """Unless the user has chosen, a step is drawn without neighbours if they crowd it out."""
        if view.radius is not None:
            return view.radius
        if view.whole or view.at_miss or view.span[1] == 0:
            return 1

        def scene_width(radius: int) -> int:
            return self._scene(view.span, radius, view.detail, room).before.width

        is_crowded = scene_width(1) > _inside(room, 2).width and scene_width(0) < scene_width(1)
        return 0 if is_crowded else 1

    def _lay_out_whole(
        self, step: int, body: Body | None, folding: Folding, detail: Detail | None, width: int
    ) -> Picture:
        outline = body.outline if body else self._debuggee.outline
        graph = body.graph if body else self._debuggee.cursor.seek(step)
        return outline.picture(graph, folding, detail=detail, width=width)

    def _lay_out_miss(
        self, miss: Miss, radius: int, detail: Detail | None, room: Size
    ) -> dict[Area, Pane]:
        """The respelling that mends the miss, if there is one, or else the site as it is."""
        respelling = self._debuggee.respelling
        if respelling and (steps := respelling.steps_of(miss)):
            cursor = respelling.trace.cursor()
            before, after = _scene_in(room, cursor, steps[0] - 1, steps[-1], radius, detail)
            return {
                Area.BEFORE: Pane(line("Before: as written"), before),
                Area.AFTER: Pane(line("After: respelt"), after),
            }
        graph = respelling.graph if respelling else self._debuggee.cursor.seek(None)
        nodes, (width, height) = [*miss.matched, *miss.blockers, miss.node], _inside(room)
        picture = nodes_picture(
            graph, nodes, radius=radius, detail=detail, width=width, height=height
        )
        return {Area.AFTER: Pane(line("Missed: ", miss.rule), picture)}

    def _selected(self, view: View, pictures: list[Picture]) -> Key | None:
        key = view.selected
        if isinstance(key, Node) and not view.bodies and not box_in(pictures, key):
            key = self._debuggee.lineage.counterpart(key, view.step)
        return key if box_in(pictures, key) else None

    def _marks(self, view: View) -> dict[Key, Mark]:
        """Where a node has several marks, the later one stays."""
        debuggee = self._debuggee
        marks: dict[Key, Mark] = {}

        def mark(nodes: Iterable[Node | None], how: Mark) -> None:
            now = (debuggee.lineage.counterpart(node, view.step) for node in nodes if node)
            marks.update(dict.fromkeys(filter(None, now), how))

        if view.whole and not view.bodies:
            since, step = view.span
            for changed in debuggee.trace.steps[since:step]:
                mark([*changed.change.added, debuggee.site(changed.index)], Mark.CHANGED)
            misses = debuggee.explanation.misses if debuggee.explanation else ()
            mark((miss.node for miss in misses), Mark.MISSED)
            mark(map(debuggee.site, debuggee.bad), Mark.WRONG)
        if view.at_miss and view.miss:
            from graphdbg.why.text import miss_marks

            marks.update(miss_marks(view.miss).items())
        marks |= dict.fromkeys(view.found, Mark.FOUND)
        if view.axis:
            stops = self.axis_path(*view.axis, view.step).stops
            marks |= {stop.node: Mark.BLOCKER for stop in stops}
        elif debuggee.refusal and view.step == len(debuggee.trace) and debuggee.refusal.node:
            marks[debuggee.refusal.node] = Mark.BLOCKER
        return marks

    def _axes(self, view: View) -> Mapping[Value, tuple[int, ...]]:
        if view.axis:
            earlier = {} if view.whole else self.axis_path(*view.axis, view.span[0]).axes
            return earlier | self.axis_path(*view.axis, view.step).axes
        refusal = self._debuggee.refusal
        if refusal and view.step == len(self._debuggee.trace):
            return dict.fromkeys(refusal.reached, ())
        return {}

    def _follow_axis(self, value: Value, axis: int, step: int) -> AxisPath:
        """From `value`, or from what has its place and its shape after `step`."""
        from graphdbg.axes import AxisPath, follow_axis

        debuggee = self._debuggee
        heir = value.producer and debuggee.lineage.counterpart(value.producer, step)
        for start in (value, *(heir.outputs if heir else ())):
            if debuggee.has_value(start, step) and start.fact.shape == value.fact.shape:
                return follow_axis(debuggee.cursor.seek(step), start, axis)
        return AxisPath({})
