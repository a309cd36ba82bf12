import re

import onnx
from support import SHARED, needs_shared
from textual.geometry import Offset
from tui_support import LARGE, both_sizes, debugging, driven

from graphdbg.draw import Detail, Group
from graphdbg.graph import build, op, value

BRANCHES = """
<ir_version: 8, opset_import: ["" : 17]>
branches (float[4] x, bool flag) => (float[4] y) {
    y = If(flag) <
        then_branch = yes () => (float[4] a) { a = Softplus(x) },
        else_branch = no () => (float[4] b) { b = Softsign(x) }
    >
}
"""


@both_sizes
@driven
async def test_groups_open_and_close(size):
    async with debugging("llama", size=size) as user:
        await user.press("g")
        assert "Whole graph" in user.screen
        assert "×2" in user.screen
        await user.press("down")
        opened = 0
        while isinstance(user.app.stage.selected.key, Group):
            await user.press("enter")
            opened += 1
        assert user.app.stage.selected.key in user.app.stage.overlay.marks
        await user.press(*["backspace"] * opened)
        assert "×2" in user.screen


@needs_shared
@driven
async def test_four_keys_lead_to_the_history_of_the_rope_in_layer_17():
    async with debugging(SHARED / "models/llama_32layers_ts.onnx", settled=False) as user:
        await user.until(lambda: user.app.debuggee.trace.stop)
        await user.press("g")
        assert "×32" in user.screen
        await user.answer("/", text="layers.17 rope")
        await user.press("h")
        assert re.search("History of ApplyRope .*layers.17", user.screen)
        assert re.search(r"made by +step \d+ +apply_rope", user.screen)


@driven
async def test_the_selection_keeps_its_place_across_steps():
    def place():
        box = user.app.stage.selected
        return Offset(box.x, box.y) - user.app.main.after.origin

    async with debugging("llama", size=LARGE) as user:
        await user.answer("/", text="layers.1 rope")
        rope, start = user.app.node, place()
        assert rope.op.type == "ApplyRope"
        await user.press("p")
        assert (user.app.node.op.type, place().y) == ("Add", start.y)
        await user.press("n")
        assert user.app.node is rope
        await user.press("up")
        assert rope in [
            box.key for box in user.app.stage.pictures[0].targets(user.app.stage.selected)
        ]


@driven
async def test_zoom_shapes_and_the_minimap():
    async with debugging("llama", step=0) as user:
        await user.press("u")
        canvas = user.app.main.after
        boxes = len(canvas.picture.boxes)
        assert boxes > len(user.app.debuggee.trace.first)
        await user.press("a", "-", "-", "-")
        assert len(canvas.picture.boxes) < boxes
        assert canvas.picture.detail is Detail.TINY
        map_region = user.app.main.minimap.content_region
        await user.click_at(map_region.x + 2, map_region.bottom - 1)
        assert canvas.window.bottom > canvas.picture.height * 0.8


@both_sizes
@driven
async def test_bodies_are_entered_and_left(size):
    async with debugging(onnx.parser.parse_model(BRANCHES), size=size) as user:
        await user.answer("/", text="if")
        await user.answer("enter", text="else")
        assert "Softsign" in user.screen
        await user.press("escape")
        assert user.app.node.op.type == "If"
    async with debugging("silu", size=size) as user:
        await user.click("+ Silu", times=2)
        assert "Sigmoid" in user.screen
        assert "Before" not in user.screen
        await user.press("backspace")
        assert "+ Silu" in user.screen


@driven
async def test_an_axis_is_followed_until_it_is_reduced():
    x = value("x", "f32", ["B", 3, 5])
    graph = build(op.ReduceSum(op.Transpose(op.Relu(x), perm=[2, 0, 1]), axes=[0]))
    async with debugging(graph, size=LARGE, rules="none") as user:
        await user.answer("/", text="relu")
        await user.answer("x", text="axis 2")
        axes = {
            v.producer and v.producer.op.type: a for v, a in user.app.stage.overlay.axes.items()
        }
        assert axes == {None: (2,), "Relu": (2,), "Transpose": (0,)}
        assert "ReduceSum reduces it" in user.screen


@driven
async def test_the_title_says_where_the_selection_is():
    async with debugging("llama") as user:
        await user.press("g")
        await user.answer("/", text="layers.1 rope")
        assert "layers.1.self_attn ─" in user.screen.splitlines()[1]
        await user.press("enter")
        assert "Whole graph ▸ ApplyRope ─" in user.screen


@driven
async def test_a_huge_graph_is_not_unfolded_at_once(monkeypatch):
    monkeypatch.setattr("graphdbg.tui.commands.exploring._MOST_UNFOLDED", 100)
    async with debugging("llama", step=0) as user:
        await user.press("u")
        assert "over 100 nodes" in user.screen
        assert not user.view.folding.flat
