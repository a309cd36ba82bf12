"""Drives the terminal UI as a user does: by keys, clicks and what is on the screen."""

import asyncio
import functools
import time
from contextlib import asynccontextmanager

import pytest
from textual import events
from textual.binding import BindingsMap

from graphdbg.draw import make_look
from graphdbg.session import open_session
from graphdbg.tui.app import Debugger

SMALL, LARGE = (80, 24), (160, 48)
both_sizes = pytest.mark.parametrize("size", [SMALL, LARGE], ids=["80x24", "160x48"])

_PATIENCE_SECONDS = 120
# A message that a widget is handling is in no queue, so one calm turn proves nothing.
_CALM_TURNS = 2


def driven(test):
    """Lets pytest run a test that is a coroutine."""

    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def view(self):
        return self.app.view

    @property
    def rule(self):
        return self.app.debuggee.trace.step(self.view.step).rule

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.strips)

    def type_ahead(self, *keys):
        for key in keys:
            (name,) = BindingsMap([(key, "press")]).key_to_bindings
            self.app.post_message(events.Key(name, key if len(key) == 1 else None))

    @property
    def _is_drawn(self):
        widgets = self.app.screen.walk_children(with_self=True)
        return not any(each.message_queue_size for each in (self.app, *widgets)) and not any(
            widget._layout_required for widget in widgets
        )

    async def look(self):
        """Wait until the screen shows the app's state: one layout may call for another.

        Pilot's own way is to wait for an idle processor, which takes many times as long.
        """
        calm_turns = 0
        while calm_turns < _CALM_TURNS:
            await self.pilot.pause(0)
            calm_turns = calm_turns + 1 if self._is_drawn else 0

    async def press(self, *keys):
        for key in keys:
            self.type_ahead(key)
            await self.pilot.pause(0)
        await self.look()

    async def answer(self, *keys, text=""):
        """Press `keys`, which leave a dialog open, type `text` and take the current choice."""
        await self.press(*keys)
        self.app.screen.query_one("Input").value = text
        await self.press("enter")

    async def click(self, text, times=1):
        """Click where `text` is last on the screen."""
        rows = self.screen.splitlines()
        y = max(y for y, row in enumerate(rows) if text in row)
        await self.click_at(rows[y].rindex(text), y, times)

    async def click_at(self, x, y, times=1):
        await self.mouse(x, y, *[events.MouseDown, events.MouseUp] * times)

    async def mouse(self, x, y, *kinds, by=(0, 0)):
        for kind in kinds:
            self.app.post_message(kind(None, x, y, *by, 1, False, False, False))
        await self.look()

    async def resize(self, width, height):
        await self.pilot.resize_terminal(width, height)
        await self.look()

    async def until(self, condition):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.01)
        await self.look()

    async def settle(self):
        """Wait for all work in the background."""
        await self.until(lambda: self.app.has_started and not self.app.jobs)


@asynccontextmanager
async def debugging(
    *models, size=SMALL, step=None, ascii=False, settled=True, troubled=False, **options
):
    app = Debugger(open_session(*models, **options), make_look(ascii=ascii), step)
    async with app.run_test(size=size) as pilot:
        user = User(pilot)
        if settled:
            await user.settle()
        yield user
        assert bool(app.debuggee.problems) == troubled, app.debuggee.problems
