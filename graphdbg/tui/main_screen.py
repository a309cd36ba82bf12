"""The screen: it shows the app's view, and turns the mouse into changes of that view."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.geometry import Offset, Size
from textual.screen import Screen

from graphdbg.tui import camera, status
from graphdbg.tui.canvas import Canvas, Minimap
from graphdbg.tui.commands import exploring, missing, stepping
from graphdbg.tui.panel import panel_text, tab_strip
from graphdbg.tui.rows import Bar, Framed, Page, Rows
from graphdbg.tui.runs import Run
from graphdbg.tui.stage import FRAME_CELLS, NOTE_WIDTH, Stage
from graphdbg.tui.state import Area, Tab
from graphdbg.tui.step_list import StepList
from graphdbg.tui.text import line
from graphdbg.tui.why_panel import miss_row

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger

# From this width on there is room for a wider list, and for the list beside the whole graph.
_WIDE = 120


class Workspace(Horizontal):
    """The lists and the pictures. Its size decides how the pictures are laid out."""

    def on_resize(self) -> None:
        assert isinstance(self.screen, MainScreen)
        self.screen.app.redraw()


class MainScreen(Screen[None]):
    AUTO_FOCUS = ""
    ALLOW_SELECT = False

    app: Debugger

    def __init__(self) -> None:
        super().__init__()
        self.header, self.footer = Rows(id="header"), Rows(id="footer")
        self.problem, self.message = Bar(id="problem"), Bar(id="message")
        self.steps, self.misses = StepList(id="steps"), Rows(id="misses")
        self.before, self.after = Canvas(id="before"), Canvas(id="after")
        self.minimap, self.panel = Minimap(self.after), Page(id="panel")
        self.lists = Vertical(self.steps, self.misses, id="lists")
        self.workspace = Workspace(self.lists, self.before, self.after, self.minimap)
        self.areas: dict[Area, Framed] = {
            Area.STEPS: self.steps,
            Area.MISSES: self.misses,
            Area.BEFORE: self.before,
            Area.AFTER: self.after,
            Area.PANEL: self.panel,
        }
        self._shown: Stage | None = None
        self._aimed_for, self._origin = Size(), Offset()

    def compose(self) -> ComposeResult:
        yield from (self.header, self.workspace, self.panel, self.problem, self.message)
        yield self.footer

    @property
    def visible_areas(self) -> list[Area]:
        return [
            area
            for area, widget in self.areas.items()
            if widget.display and (self.lists.display or widget.parent is not self.lists)
        ]

    @property
    def focus_area(self) -> Area:
        """The view's, unless that is hidden."""
        area = self.app.view.focus
        return area if area in self.visible_areas else Area.AFTER

    @property
    def window(self) -> Size:
        """How much of a picture a pane shows."""
        return (self.after if self.app.stage.panes[Area.AFTER].picture else self.before).size

    def make_room(self) -> Size:
        """Show what the view has room for. Returns what is left for pictures."""
        view, width = self.app.view, self.workspace.size.width or self.app.size.width
        wide = width >= _WIDE
        self.lists.display = view.step_list and (wide or not view.whole)
        self.lists.styles.width = list_width = 34 if wide else 22
        self.minimap.display = view.whole and view.minimap
        self.minimap.styles.width = map_width = 20 if wide else 12
        misses = len(self.app.debuggee.miss_groups)
        self.misses.display = misses > 0 and not view.tall_panel
        self.misses.styles.height = misses + FRAME_CELLS
        self.panel.set_class(view.tall_panel, "tall")
        # A message passes, so the pictures are not laid out anew for the rows that it takes.
        height = sum(part.size.height for part in (self.workspace, self.problem, self.message))
        width -= list_width * self.lists.display + map_width * self.minimap.display
        return Size(width, height or self.app.size.height)

    def redraw(self) -> None:
        app = self.app
        view, stage = app.view, app.stage
        self.before.display = Area.BEFORE in stage.panes
        self.after.styles.width = "1fr" if stage.panes[Area.AFTER].picture else NOTE_WIDTH
        focus = self.focus_area
        groups = app.debuggee.miss_groups
        titles = {
            Area.STEPS: line("Steps"),
            Area.MISSES: line(f"Missed ({sum(group.size for group in groups)})"),
            Area.PANEL: tab_strip(view.tab),
        } | {area: pane.title for area, pane in stage.panes.items()}
        for area, title in titles.items():
            self.areas[area].set_title(title)
            self.areas[area].set_class(area is focus, "active")
        self.minimap.set_title(line("Map"))
        self.steps.update(app.debuggee, view)
        current = app.debuggee.group_of(view.miss) if view.at_miss else None
        self.misses.show(len(groups), partial(miss_row, app), current)
        self.panel.write(panel_text(app))
        self.problem.write([line((f"✗ {app.problem}", "wrong"))] if app.problem else [])
        self.message.write([app.message] if app.message else [])
        self.header.show(1, lambda _, width: status.header(app, width))
        self.footer.show(1, lambda _, width: status.footer(app, width))
        self.aim()

    def aim(self) -> None:
        """Point the panes at what matters: the selection where it was, or else the patch."""
        stage, shown, window = self.app.stage, self._shown, self.window
        if not window or not stage.pictures:
            return
        origin, selected = self._origin, stage.selected
        was = shown.selected if shown else None
        same_picture = shown is not None and shown.pictures == stage.pictures
        if not same_picture or window != self._aimed_for:
            stays = self.app.view.whole and window == self._aimed_for
            if selected and was and stays:
                origin += Offset(selected.x - was.x, selected.y - was.y)
                origin = camera.revealing(selected, origin, window)
            else:
                around = () if selected and self.app.view.whole else stage.highlights
                origin = camera.framing([*around, *filter(None, [selected])], window)
        elif selected and selected is not was:
            origin = camera.revealing(selected, origin, window)
        self._shown, self._aimed_for = stage, window
        self._move_to(origin)

    def pan(self, by: Offset) -> None:
        self._move_to(self._origin + by)

    def _move_to(self, origin: Offset) -> None:
        stage = self.app.stage
        origin = self._origin = camera.confined(origin, self.window, stage.pictures[0])
        for area, canvas in ((Area.BEFORE, self.before), (Area.AFTER, self.after)):
            if area in stage.panes and (picture := stage.panes[area].picture):
                canvas.show(picture, stage.overlay, origin)
            elif area in stage.panes:
                canvas.show_note(status.opening_note(self.app))
        self.minimap.follow()

    def on_canvas_resized(self) -> None:
        """The footer's hints depend on the room that the pictures have, too."""
        self.redraw()

    def on_canvas_panned(self, panned: Canvas.Panned) -> None:
        self.pan(panned.by)

    def on_canvas_clicked(self, clicked: Canvas.Clicked) -> None:
        app, box = self.app, clicked.box
        area = Area.BEFORE if clicked.canvas is self.before else Area.AFTER
        tab = Tab.NODE if box and app.view.tab is Tab.RULE else app.view.tab
        app.obey(partial(app.show, selected=box.key if box else None, focus=area, tab=tab))
        if box and clicked.twice:
            app.obey(partial(exploring.enter, app))

    def on_rows_clicked(self, clicked: Rows.Clicked) -> None:
        app = self.app
        if clicked.rows is self.steps and clicked.index < len(self.steps.entries):
            entry = self.steps.entries[clicked.index]
            app.show(focus=Area.STEPS)
            if isinstance(entry, Run):
                app.obey(partial(exploring.fold_run, app, entry.steps.start))
            else:
                app.obey(partial(stepping.go, app, entry))
        elif clicked.rows is self.misses and clicked.index < len(app.debuggee.miss_groups):
            app.obey(partial(missing.show, app, app.debuggee.miss_groups[clicked.index].first))

    def on_click(self, event: events.Click) -> None:
        meta = event.style.meta
        if "step" in meta:
            self.app.obey(partial(stepping.go, self.app, meta["step"]))
        elif meta.get("key") in self.app.commands:
            self.app.action_command(meta["key"])
