"""Seeded runs of keys, clicks and resizes. `debugging` fails on any error that the app meets."""

import random

import pytest
from tui_support import SMALL, debugging, driven

from graphdbg.tui.keys import COMMANDS

KEYS = [key for key in COMMANDS if key != "q"] + ["enter", "enter", "down", "escape", "tab"] * 3
TYPED = ["", "", "", "1", "mul", "rope", "[b]x[/", "1e-7", "~nobody", "9" * 30]
SIZES = [(80, 24), (160, 48), (100, 30), (40, 12), (12, 5)]


async def use_at_random(user, seed, actions):
    chance = random.Random(seed)
    for _ in range(actions):
        roll, (width, height) = chance.random(), user.app.size
        if roll < 0.04:
            await user.resize(*chance.choice(SIZES))
        elif roll < 0.2:
            await user.click_at(chance.randrange(width), chance.randrange(height))
        elif user.app.screen is user.app.main:
            await user.press(chance.choice(KEYS))
        elif user.app.screen.query("Input"):
            await user.answer(*["down"] * chance.randrange(4), text=chance.choice(TYPED))
        else:
            await user.press(chance.choice(["down", "right", "pagedown", "escape"]))


@pytest.mark.parametrize(("seed", "model"), [(0, "llama"), (1, "resnet"), (2, "apply_rope")])
@driven
async def test_random_use_meets_no_error(seed, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with debugging(model, size=SMALL, settled=False) as user:
        await use_at_random(user, seed, 90)
