"""The one dialog: type to narrow a list, Enter to choose. The palette and all prompts use it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input

from graphdbg.tui.moves import clamped
from graphdbg.tui.rows import Bar, Rows
from graphdbg.tui.text import Part, line, spread

# Of a longer list, only so many are offered: typing narrows it.
MOST_CHOICES = 300

# The size of the list at most, and what the dialog needs around it.
_MOST_ROWS, _MOST_COLUMNS = 24, 115
_OTHER_ROWS, _OTHER_COLUMNS = 8, 9
_LONGEST_WAIT = 1.0


@dataclass(frozen=True)
class Choice:
    """A row of a picker, with an `aside` at its right end, and what choosing it does."""

    text: Part
    act: Callable[[], object]
    aside: Part = ""


Choices: TypeAlias = Callable[[str], Sequence[Choice]]


def has_words(text: str, query: str) -> bool:
    return all(word in text.lower() for word in query.lower().split())


def among(choices: Sequence[Choice]) -> Choices:
    """Those of `choices` that have every word typed. Those that have them in a row come first."""
    texts = [(line(choice.text, " ", choice.aside).plain.lower(), choice) for choice in choices]

    def matching(query: str) -> list[Choice]:
        found = [pair for pair in texts if has_words(pair[0], query)]
        return [choice for _, choice in sorted(found, key=lambda p: query.lower() not in p[0])]

    return matching


class Picker(ModalScreen[Choice | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", priority=True),
        Binding("enter", "choose", priority=True),
        Binding("up,shift+tab", "move(-1)", priority=True),
        Binding("down,tab", "move(1)", priority=True),
        Binding("pageup", "move(-10)", priority=True),
        Binding("pagedown", "move(10)", priority=True),
    ]

    def __init__(self, title: str, choices: Choices, prompt: str, start: int = 0) -> None:
        super().__init__()
        self._title, self._choices = title, choices
        self._input = Input(placeholder=prompt, compact=True)
        self._input.cursor_blink = False
        self._rows, self._in_full = Rows(), Bar()
        self._query = ""
        self._shown = choices("")
        self._index = start
        self._has_focus = asyncio.Event()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = line(self._title)
            dialog.border_subtitle = "↑↓ move · enter choose · esc close"
            yield self._input
            yield self._rows
            yield self._in_full

    def on_mount(self) -> None:
        self.set_focus(self._input)
        self._has_focus.set()

    async def caught_up(self) -> None:
        """Wait until all that was typed is in the input, so that typing ahead loses nothing."""
        taken = asyncio.Event()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT):
                await self._has_focus.wait()
                self._input.call_later(taken.set)
                await taken.wait()

    def on_resize(self) -> None:
        self.action_move(0)

    def on_input_changed(self) -> None:
        if self._input.value != self._query:
            self._query = self._input.value
            self._shown, self._index = self._choices(self._query), 0
            self.action_move(0)

    def action_move(self, rows: int) -> None:
        shown = self._shown
        self._index = clamped(self._index + rows, len(shown))

        def row(index: int, width: int) -> Text:
            mark = ("▶ " if index == self._index else "  ", "accent")
            aside = line(" ", shown[index].aside, " ")
            aside.truncate(width * 2 // 3, overflow="ellipsis")
            return spread(line(mark, shown[index].text), aside, width)

        if shown:
            self._rows.show(len(shown), row, self._index)
        else:
            self._rows.show(bool(self._query), lambda *_: line(("  Nothing matches.", "dim")))
        room = max(min(self.size.height - _OTHER_ROWS, _MOST_ROWS), 1)
        self._rows.styles.height = min(self._rows.count, room)
        chosen = [line(c.text, " ", c.aside) for c in shown[self._index : self._index + 1]]
        width = min(self.size.width - _OTHER_COLUMNS, _MOST_COLUMNS)
        self._in_full.write([text for text in chosen if text.cell_len > width])

    def action_choose(self) -> None:
        self.on_input_changed()
        if self._shown and self.is_active:
            self.dismiss(self._shown[self._index])

    def on_rows_clicked(self, clicked: Rows.Clicked) -> None:
        self.action_move(clicked.index - self._index)
        self.action_choose()

    def on_click(self, event: events.Click) -> None:
        if event.widget is self and self.is_active:
            self.dismiss()
