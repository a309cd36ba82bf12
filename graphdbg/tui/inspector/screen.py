"""The inspector's screen: it holds what the user has chosen, and shows it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen

from graphdbg.draw.prose import wrapped
from graphdbg.errors import GraphdbgError, describe_error
from graphdbg.progress import Progress
from graphdbg.tui import status
from graphdbg.tui.inspector import commands, figures
from graphdbg.tui.inspector.board import Board, Tab
from graphdbg.tui.inspector.grid import Listing, listings
from graphdbg.tui.inspector.keys import COMMANDS, hints
from graphdbg.tui.inspector.pane import Pointed
from graphdbg.tui.inspector.plane import Plane
from graphdbg.tui.inspector.reading import Reading, Side, Subject, fetch, measure
from graphdbg.tui.keys import bindings
from graphdbg.tui.panel import tab_strip
from graphdbg.tui.rows import WHEEL_ROWS, Bar, Page, Rows
from graphdbg.tui.text import Part, line, spread

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger

_JOB = "inspect"
_PROGRESS_SECONDS = 0.2


class InspectorScreen(Screen[None]):
    """`reading` is None while its job runs. `plane` is that of the tensor that the cursor is in."""

    CSS_PATH = "inspector.tcss"
    AUTO_FOCUS = ""
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [*bindings(COMMANDS)]

    app: Debugger

    def __init__(self, app: Debugger, subject: Subject) -> None:
        super().__init__()
        self.debuggee, self.subject = app.debuggee, subject
        self.reading: Reading | None = None
        self.plane = Plane.of(())
        self.tab, self.listing = Tab.MAPS, Listing.BOTH
        self.board = Board()
        self._header, self._tabs, self._footer = Rows(id="header"), Rows(), Rows(id="footer")
        self._figures, self._element = Page(id="figures"), Bar()
        self._message: Part = ""

    def compose(self) -> ComposeResult:
        yield from (self._header, self._figures, self._tabs, self.board, self._element)
        yield self._footer

    def on_mount(self) -> None:
        self.set_interval(_PROGRESS_SECONDS, self._follow_app)
        self.look_at(to_worst=True)

    def on_unmount(self) -> None:
        self.app.jobs.abandon(_JOB)

    @property
    def side(self) -> Side | None:
        """The side that the cursor is in, if it has any element."""
        if self.reading is None:
            return None
        side = self.reading.listed(before=self.listing is Listing.BEFORE)
        return side if side.array is not None and side.array.size else None

    def look_at(self, *, to_worst: bool = False, **changes: Any) -> None:
        """Change the subject, and measure it in the background."""
        self.subject = subject = replace(self.subject, **changes)
        self.reading, measurements = None, self.app.measurements

        def work(progress: Progress) -> Reading:
            sides = measurements.answer(fetch, subject.probe, (subject,), progress)
            return measure(sides, subject, progress)

        def done(reading: Reading) -> None:
            self.reading = reading
            array = reading.lead.array
            if array is not None and array.shape != self.plane.shape:
                self.plane = Plane.of(array.shape)
            self.show_listing(listings(reading)[0])
            if to_worst and reading.worst is not None:
                self.plane = self.plane.at(reading.worst)
            self.redraw()

        self.app.jobs.start(_JOB, work, done, self.complain)
        self.redraw()

    def show_listing(self, listing: Listing) -> None:
        self.listing = listing
        if self.side and self.side.array is not None:
            self.plane = self.plane.fitted(self.side.array.shape)

    def say(self, message: Part) -> None:
        """Show a message until the next key."""
        self._message = message
        self.redraw()

    def complain(self, error: Exception) -> None:
        if not isinstance(error, GraphdbgError):
            self.app.complain(error)
        self.say((describe_error(error), "warning"))

    def obey(self, order: Callable[[], object]) -> None:
        self._message = ""
        try:
            order()
            self.redraw()
        except Exception as error:  # As on the main screen, a fault must not end the session.
            self.complain(error)

    def action_command(self, key: str) -> None:
        self.obey(partial(COMMANDS[key].run, self))

    def redraw(self) -> None:
        if not self.is_attached or not self.size:
            return
        reading, side, width = self.reading, self.side, self.size.width
        self._header.show(1, lambda _, cells: figures.header(self.subject, reading, cells))
        if reading:
            room = max(width - self._figures.gutter.width, 1)
            table = figures.figure_lines(reading, room)
            rows = sum(len(wrapped(text, room)) for text in table)
            self._figures.styles.height = rows + self._figures.gutter.height
            self._figures.write(table)
        else:
            self._figures.write([line(("Working…" * (_JOB in self.app.jobs), "dim"))])
        where = figures.slice_of(self.plane) if side else ""
        self._tabs.show(1, lambda _, cells: spread(tab_strip(self.tab), line(where, " "), cells))
        self.board.show(reading, self.tab, self.listing, self.plane, self.size)
        element = figures.element(reading, side, self.plane) if reading and side else ""
        self._element.write([line(self._message or element)])
        self._draw_footer()

    def _draw_footer(self) -> None:
        self._footer.show(1, lambda _, width: status.footer(self.app, width, hints(self)))

    def _follow_app(self) -> None:
        if self.app.debuggee is self.debuggee:
            self._draw_footer()
        elif self.is_active:
            self.dismiss()

    def on_resize(self) -> None:
        self.redraw()

    def on_pointed(self, pointed: Pointed) -> None:
        self.obey(partial(commands.go_to, self, pointed.index))

    def on_click(self, event: events.Click) -> None:
        meta = event.style.meta
        if "element" in meta:
            self.on_pointed(Pointed(meta["element"]))
        elif meta.get("key") in COMMANDS and self.is_active:
            self.action_command(meta["key"])

    def on_mouse_scroll_down(self) -> None:
        self.obey(partial(commands.move, self, WHEEL_ROWS, 0))

    def on_mouse_scroll_up(self) -> None:
        self.obey(partial(commands.move, self, -WHEEL_ROWS, 0))
