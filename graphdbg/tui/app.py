"""The application: one view, one debuggee, and the loop from keys to the screen."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.filter import LineFilter
from textual.reactive import var

from graphdbg.draw import Key, Look, Outline
from graphdbg.errors import GraphdbgError, describe_error
from graphdbg.graph import Node
from graphdbg.session import Session
from graphdbg.tui import work
from graphdbg.tui.commands import numbers, stepping
from graphdbg.tui.debuggee import Debuggee
from graphdbg.tui.jobs import Jobs
from graphdbg.tui.keys import COMMANDS, SECTIONS, Command, bindings, by_key
from graphdbg.tui.looks import AsciiFilter, Ink, textual_theme
from graphdbg.tui.main_screen import MainScreen
from graphdbg.tui.measurements import Measurements
from graphdbg.tui.picker import Choice, Choices, Picker
from graphdbg.tui.stage import Director, Stage
from graphdbg.tui.state import View
from graphdbg.tui.text import Part, line

_PROGRESS_SECONDS = 0.2
_PLAY_SECONDS = 0.6


class Debugger(App[None]):
    """Opens at `step`. Without one it goes where the work leads, until the user moves."""

    CSS_PATH = "debugger.tcss"
    TITLE = "graphdbg"
    ENABLE_COMMAND_PALETTE = False

    BINDINGS: ClassVar[list[BindingType]] = [
        *bindings(COMMANDS),
        Binding("q", "quit"),
        Binding("ctrl+c", "quit", priority=True),
    ]

    sections: ClassVar[Mapping[str, Sequence[Command[Any]]]] = SECTIONS

    view: var[View] = var(View, init=False)

    def __init__(self, session: Session, look: Look, step: int | None = None) -> None:
        # Textual drops all colour for NO_COLOR only if it is told to leave colours alone.
        super().__init__(ansi_color=None if look.color else True)
        self.jobs = Jobs(self.call_later, self.complain)
        self.commands = by_key(self.sections)
        self.main = MainScreen()
        self.message: Text | None = None
        self.wanted_step = step
        self.steered = self.has_started = False
        self._ascii = [AsciiFilter(look)] if look.ascii else []
        self.wear(look)
        self.adopt(Debuggee(session), View())

    def get_default_screen(self) -> MainScreen:
        return self.main

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    def on_mount(self) -> None:
        self._player = self.set_interval(_PLAY_SECONDS, self._play, pause=True)
        self.set_interval(_PROGRESS_SECONDS, self._follow_progress)

    def on_ready(self) -> None:
        """The first picture is painted before any work starts."""
        self.main.call_after_refresh(self._start)

    def _start(self) -> None:
        work.start(self)
        self.has_started = True

    def on_unmount(self) -> None:
        self.jobs.close()

    def wear(self, look: Look) -> None:
        self.look, self.ink = look, Ink(look)
        theme = textual_theme(look)
        self.register_theme(theme)
        self.theme = theme.name

    def adopt(self, debuggee: Debuggee, view: View) -> None:
        self.debuggee, self.director = debuggee, Director(debuggee)
        self.measurements = Measurements(debuggee.trace, self.jobs, self.redraw)
        self.problem: str | None = None
        self._stage: Stage | None = None
        self.view = view

    @property
    def stage(self) -> Stage:
        if self._stage is None:
            self._stage = self.director.stage(self.view, self.main.make_room(), numbers.heat(self))
        return self._stage

    @property
    def outline(self) -> Outline:
        """That of the graph in view, which may be a body."""
        return self.view.bodies[-1].outline if self.view.bodies else self.debuggee.outline

    @property
    def node(self) -> Node | None:
        """The node that commands act on: the selected one, or else the step's own."""
        view, box = self.view, self.stage.selected
        key: Key | None = None
        if box:
            key = box.key
        elif not view.bodies:
            key = view.miss.node if view.at_miss and view.miss else self.debuggee.site(view.step)
        return key if isinstance(key, Node) and (view.bodies or self.debuggee.knows(key)) else None

    def show(self, **changes: Any) -> None:
        """Change the view. The screen follows."""
        self.view = replace(self.view, **changes)

    def watch_view(self, old: View, new: View) -> None:
        if new.playing != old.playing:
            (self._player.reset if new.playing else self._player.pause)()
        self.redraw()

    def redraw(self) -> None:
        self._stage = None
        if self.main.workspace.size:
            self.main.redraw()

    def say(self, *parts: Part) -> None:
        """Show a message until the next key."""
        self.message = line(*parts)
        self.main.message.write([self.message])

    def complain(self, error: Exception) -> None:
        """Show an error until the user hides it."""
        self.problem = describe_error(error)
        self.debuggee.problems.append(self.problem)
        self.redraw()

    def pick(self, title: str, choices: Choices, prompt: str, start: int = 0) -> None:
        def chosen(choice: Choice | None) -> None:
            if choice:
                self.obey(choice.act)

        self.push_screen(Picker(title, choices, prompt, start), chosen)

    def obey(self, order: Callable[[], object]) -> None:
        """Do what the user asked for. If it cannot be done, say why."""
        before = self.view
        if self.message:
            self.message = None
            self.main.message.write([])
        try:
            order()
        except GraphdbgError as error:
            self.say((str(error), "warning"))
        except Exception as error:  # A fault of ours must not cost the user a long recording.
            self.view = before
            self.complain(error)
        self.steered |= self.view.place != before.place

    def action_command(self, key: str) -> None:
        self.obey(partial(self.commands[key].run, self))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "command" or self.screen is self.main

    async def on_event(self, event: events.Event) -> None:
        hovering = isinstance(event, events.MouseMove) and not event.button
        if not isinstance(event, events.InputEvent) or event.is_forwarded or hovering:
            await super().on_event(event)
            return
        self.jobs.pause()
        await super().on_event(event)
        if isinstance(self.screen, Picker):
            await self.screen.caught_up()
        self.call_after_refresh(self.jobs.resume)

    def _follow_progress(self) -> None:
        if self.jobs.activity:
            work.catch_up(self)

    def _play(self) -> None:
        self.obey(partial(stepping.play_on, self))
