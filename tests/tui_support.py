"""Drives the terminal UI as a user does: by keys, clicks and what is on the screen."""

import asyncio
import functools
import time
from contextlib import asynccontextmanager

import pytest

from graphdbg.draw import make_look
from graphdbg.session import open_session
from graphdbg.tui.app import Debugger

SMALL, LARGE = (80, 24), (160, 48)
both_sizes = pytest.mark.parametrize("size", [SMALL, LARGE], ids=["80x24", "160x48"])

_PATIENCE_SECONDS = 120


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

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def answer(self, key, text=""):
        """Open a dialog with `key`, type `text` and take the first choice."""
        await self.press(key)
        self.app.screen.query_one("Input").value = text
        await self.press("enter")

    async def click(self, text, times=1):
        """Click where `text` is last on the screen."""
        rows = self.screen.splitlines()
        y = max(y for y, row in enumerate(rows) if text in row)
        await self.pilot.click(offset=(rows[y].rindex(text), y), times=times)

    async def until(self, condition):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.01)
        await self.pilot.pause()

    async def settle(self):
        """Wait for all work in the background."""
        await self.until(lambda: self.app.has_started and not self.app.jobs)


@asynccontextmanager
async def debugging(*models, size=SMALL, step=None, ascii=False, settled=True, **options):
    app = Debugger(open_session(*models, **options), make_look(ascii=ascii), step)
    async with app.run_test(size=size) as pilot:
        user = User(pilot)
        if settled:
            await user.settle()
        yield user
