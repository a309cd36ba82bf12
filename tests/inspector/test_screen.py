"""The inspector, driven by keys and clicks."""

import random
import threading

import ml_dtypes
import numpy as np
import pytest
from inspector_support import (
    QUANTISED,
    SEQUENCE,
    X,
    comparing,
    inspecting,
    one_bad_head,
    saved,
    settled,
)
from tui_support import LARGE, both_sizes, driven

from graphdbg.tui.inspector import screen
from graphdbg.tui.inspector.keys import COMMANDS, SECTIONS


@both_sizes
@driven
async def test_it_finds_the_bad_head_and_its_worst_element(size, tmp_path):
    async with comparing(tmp_path, *one_bad_head(), size=size) as user:
        assert "[1,2,9,4]  0.25 → 2.5" in user.screen
        assert "156 of 1,152 elements differ" in user.screen
        assert "absolute 2.25  relative " in user.screen
        assert " mask" in user.screen
        await user.press("4")
        assert "axis 1 of 4  wrong only at 2" in user.screen
        await user.press("down", "right")
        assert "[1,3,9,4]" in user.screen
        await user.press("2", "home", "]", "a", "]", "right")
        assert "[0,0,0,1]  -3.4028235e38  on both sides" in user.screen
        await user.press("w", "s", "s", "s")
        assert "2.25✗" in user.screen
        await user.press("1", "]", "2")
        assert "2.25✗" not in user.screen
        assert "0.125✗" in user.screen
        await user.press("w", "x")
        assert "[→2, 2/4, ↓12, 4/12]" in user.screen
        await user.answer(":", text="0 1 -1 3")
        assert "[0,1,11,3]" in user.screen
        await user.press("escape")
        assert user.app.screen is user.app.main


@driven
async def test_it_starts_on_the_probe_that_exposed_the_step(tmp_path):
    model = "model (float[8] x) => (float[8] y) { y = %s }"
    pair = [saved(tmp_path / f"{n}.onnx", model % f) for n, f in enumerate(["Relu(x)", "Abs(x)"])]
    async with inspecting(*pair) as user:
        assert f"probe {user.app.debuggee.results[1].probe}" in user.screen
        assert "differ" in user.screen
        await user.answer("p", text="positive")
        await settled(user)
        assert "probe positive" in user.screen
        assert "all elements are equal" in user.screen


@driven
async def test_the_first_graph_shows_inherited_error(tmp_path):
    model = "model (float[2,3] x) => (float[2,3] y) <float k = {%d}> { y = Mul(x, k) }"
    files = [saved(tmp_path / f"{k}.onnx", model % k) for k in (1, 2, 5)]
    async with inspecting(*files, inputs=X) as user:
        await user.answer("v", text="mul")
        await user.answer("p", text="given")
        await settled(user)
        assert "60 → 150" in user.screen
        await user.press("f")
        await settled(user)
        assert "against the first graph" in user.screen
        assert "30 → 150" in user.screen


@both_sizes
@driven
async def test_a_quantised_tensor_is_integers_and_real_values(size, tmp_path):
    model = saved(tmp_path / "q.onnx", QUANTISED)
    async with inspecting(model, keys=["home"], inputs=X, size=size) as user:
        await user.answer("v", text="q quantizelinear i8")
        await settled(user)
        await user.press("2")
        assert "scale 0.5, zero point 10" in user.screen
        assert "[1,2]  70 = 30" in user.screen
        assert ["1", "2", "20", "70"] in rows(user)
        await user.press("r")
        await settled(user)
        assert ["1", "-4", "5", "30"] in rows(user)


def rows(user):
    return [row.strip("│ ").split() for row in user.screen.splitlines()]


@driven
async def test_a_sequence_is_seen_item_by_item(tmp_path):
    async with inspecting(saved(tmp_path / "s.onnx", SEQUENCE), keys=["home"], inputs=X) as user:
        await user.answer("v", text="both")
        await settled(user)
        assert "[1,2]  30" in user.screen
        await user.press("}")
        await settled(user)
        assert "item 1 of 2" in user.screen
        assert "[1,2]  60" in user.screen
        assert "nothing comes before the first graph" in user.screen


ODD_PAIRS = {
    "scalar": (np.array(1, np.float32), np.array(3, np.float32), "[]  1 → 3"),
    "empty": (np.zeros((0, 3), np.float32), np.zeros((0, 2), np.float32), "f32[0,2]"),
    "bool": (np.array([True, False]), np.array([True, True]), "[1]  False → True"),
    "int64": (np.int64([5, 2**62]), np.int64([5, 2**62 + 1]), f"{2**62} → {2**62 + 1}  off by 1"),
    "float16": (np.float16([1, 2]), np.float16([1, 2.002]), "ULPs 1"),
    "bfloat16": (*(np.array([1, x], ml_dtypes.bfloat16) for x in (2, 3)), "ULPs 64"),
    "strings": (*(np.array(["a", x], object) for x in ("b", "[b]\x1b")), r"'b' → '[b]\x1b'"),
    "nan": (np.float32([1, np.inf, 2]), np.float32([1, np.inf, np.nan]), "[2]  2 → NaN"),
    "widest": (np.float64([1.7e308, 0]), np.float64([-1.7e308, 5e-324]), "2 of 2 elements"),
    "shapes": (np.ones((2, 3), np.float32), np.ones(6, np.float32), "the shapes differ"),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("before", "after", "words"), ODD_PAIRS.values(), ids=ODD_PAIRS)
@driven
async def test_any_tensor_has_a_screen(before, after, words, tmp_path):
    async with comparing(tmp_path, before, after) as user:
        assert words in user.screen
        await user.press("down", "right", "3", "4", "right", "s", "end", "s", "s", "1")
        assert "Heat maps" in user.screen


@driven
async def test_a_node_that_cannot_run_is_named(tmp_path):
    model = "model (float[n] x) => (float[1] y) <int64[1] at = {%d}> { y = Gather(x, at) }"
    pair = [saved(tmp_path / f"{at}.onnx", model % at) for at in (0, 10**9)]
    async with inspecting(*pair) as user:
        await user.answer("v", text="gather")
        await settled(user)
        assert "cannot run on f32[" in user.screen
        assert "f32[1]" in user.screen


@pytest.mark.parametrize(("plain", "hot"), [("ascii", "@"), ("no colour", "█")])
@driven
async def test_one_wrong_element_in_a_million_is_visible(plain, hot, tmp_path, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1" * (plain == "no colour"))
    before = np.ones((1000, 1000), np.float32)
    after = before.copy()
    after[777, 333], after[5, 5] = 2, np.nan
    async with comparing(tmp_path, before, after, ascii=plain == "ascii") as user:
        await settled(user)
        *_, first, third = user.app.screen.board.maps
        picture = user.screen.splitlines()[third.region.y + 2 : third.region.bottom - 3]
        errors = "".join(row[third.region.x :] for row in picture)
        assert (errors.count(hot), errors.count("I")) == (1, 1)
        assert "N NaN" in user.screen
        assert user.screen.isascii() == (plain == "ascii")
        await user.click_at(first.region.x + 2, first.region.y + 2)
        assert "[0,0]  1  on both sides" in user.screen


@driven
async def test_keys_are_answered_while_it_measures(tmp_path, monkeypatch):
    async with comparing(tmp_path, *one_bad_head()) as user:
        gate, measure = threading.Event(), screen.measure
        monkeypatch.setattr(screen, "measure", lambda *args: gate.wait() and measure(*args))
        await user.answer("p")
        await user.press("2", "down", "w")
        assert "not there yet" in user.screen
        await user.press("escape")
        gate.set()
        assert user.app.screen is user.app.main


@driven
async def test_saving_writes_npy_and_spares_the_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X["x"])
    model = "model (float[2,3] x) => (float[2,3] y) { y = %s(x) }"
    pair = [saved(tmp_path / f"{name}.onnx", model % name) for name in ("Relu", "Abs")]
    async with inspecting(*pair, inputs=["x.npy"]) as user:
        await user.answer("p", text="given")
        await settled(user)
        await user.answer("e", text="x.npy")
        await settled(user)
        assert "is an input of this run" in user.screen
        await user.answer("e", text="out")
        await user.answer("e", "down", "down")
        await settled(user)
    assert np.load("x.npy").tolist() == X["x"].tolist()
    assert np.load("out-after.npy").tolist() == np.abs(X["x"]).tolist()
    assert np.load("y-step1-difference.npy").tolist() == [[0, 0, 0], [4, 0, 0]]


@driven
async def test_help_and_the_palette_have_every_key():
    assert len(COMMANDS) == sum(map(len, SECTIONS.values()))
    async with inspecting("silu", size=LARGE) as user:
        await user.press("?")
        assert [c.title for c in COMMANDS.values() if c.title not in user.screen] == []
        await user.press("escape")
        await user.answer("ctrl+p", text="values tab")
        assert user.app.screen.board.grid.display


KEYS = [key for key in COMMANDS if key not in ("q", "escape")]
TYPED = ["", "", "", "1", "-1 2", "mask", "shape", "[b]x[/", "~nobody/x", "9" * 5000]
SIZES = [(80, 24), (160, 48), (100, 40), (40, 12), (12, 5)]


async def use_at_random(user, seed, actions):
    chance = random.Random(seed)
    for _ in range(actions):
        roll, (width, height) = chance.random(), user.app.size
        if user.app.screen is user.app.main:
            await user.press(chance.choice("np"), "i")
        elif roll < 0.06:
            await user.resize(*chance.choice(SIZES))
        elif roll < 0.2:
            await user.click_at(chance.randrange(width), chance.randrange(max(height - 1, 1)))
        elif isinstance(user.app.screen, screen.InspectorScreen):
            await user.press(chance.choice([*KEYS, "v", "v"]))
        elif user.app.screen.query("Input"):
            choosing = ["pagedown"] * chance.randrange(4) + ["down"] * chance.randrange(2)
            await user.answer(*choosing, text=chance.choice(TYPED))
        else:
            await user.press("escape")
        if chance.random() < 0.8:
            await user.settle()


@driven
async def test_random_use_meets_no_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with inspecting("llama") as user:
        await use_at_random(user, 0, 70)
        assert user.app.is_running
