"""Takes a lesson as a learner does."""

from contextlib import asynccontextmanager

import pytest
from tui_support import SMALL, User

from graphdbg.draw import make_look
from graphdbg.tui.learn.app import Tutor
from graphdbg.tui.learn.keys import KEY_OF


@pytest.fixture(autouse=True)
def own_workbooks(tmp_path_factory, monkeypatch):
    """No test reads or writes the work of whoever runs it."""
    folder = tmp_path_factory.mktemp("data")
    monkeypatch.setattr("graphdbg.learn.workbook.user_data_path", lambda name: folder / name)


class Learner(User):
    @property
    def attempt(self):
        return self.app.attempt

    @property
    def card(self):
        """What can be read of the lesson, as one line."""
        region = self.app.main.card.content_region
        rows = self.strips[region.y : region.bottom]
        return " ".join(" ".join(row.crop(region.x, region.right).text for row in rows).split())

    async def settle(self):
        await self.until(lambda: self.attempt.is_staged and not self.app.jobs)

    async def do(self, *actions):
        """An action is a command's name, (name, what to type in its dialog) or a function."""
        for action in actions:
            if callable(action):
                await action(self)
            elif isinstance(action, tuple):
                await self.answer(KEY_OF[action[0]], text=action[1])
            else:
                await self.press(KEY_OF[action])
            await self.settle()

    async def choose(self, index):
        await self.press(KEY_OF["Go on"], *["down"] * index, "enter")


def replacing(old, new):
    """The action of changing `old` to `new` in the editor, by keys."""

    async def edit(learner):
        await learner.press(KEY_OF["Edit the rule file"])
        area = learner.app.screen.query_one("TextArea")
        area.move_cursor(area.document.get_location_from_index(area.text.rindex(old)))
        await learner.press(*["delete"] * len(old), *new, "escape")

    return edit


@asynccontextmanager
async def learning(lesson, size=SMALL, page=1, ascii=False):
    async with Tutor(lesson, make_look(ascii=ascii)).run_test(size=size) as pilot:
        learner = Learner(pilot)
        await learner.settle()
        await learner.do(*["Skip the task"] * (page - 1))
        yield learner
