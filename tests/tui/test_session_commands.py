"""Reloading rules, themes, exports, and terminals without colour or Unicode."""

import onnx
from tui_support import LARGE, both_sizes, debugging, driven

from graphdbg.draw import load_theme
from graphdbg.graph import build, exp, relu, sigmoid, value

X = value("x", "f32", ["B", 8])
RULES = '''
from graphdbg.rewrite import rule
from graphdbg.graph import op

@rule("Relu")
def mine(m):
    """Relu is a maximum."""
    return op.Max(m.inputs[0], {floor})
'''


@driven
async def test_reloading_keeps_the_place_and_survives_a_syntax_error(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(RULES.format(floor=1.0))
    graph = build(relu(X * sigmoid(X)))
    async with debugging(graph, size=LARGE, rules=["default", path], troubled=True) as user:
        assert (user.rule, "✗ differs" in user.screen) == ("mine", True)
        path.write_text(RULES.format(floor=0.0))
        await user.press("r")
        await user.settle()
        assert (user.rule, "all good" in user.screen) == ("mine", True)

        for expected in (["mine"], ["silu", "mine"]):
            await user.answer("R", text="silu")
            await user.settle()
            assert [step.rule for step in user.app.debuggee.trace.steps] == expected
            assert user.rule == "mine"

        path.write_text("def (")
        await user.press("r")
        await user.settle()
        assert "syntax error" in user.screen
        assert "+ Max" in user.screen


@driven
async def test_a_theme_recolours_the_screen_and_is_remembered():
    async with debugging("silu") as user:
        await user.answer("t", text="light")
        colors = load_theme("light").colors
        assert load_theme().name == "light"
        added = next(s for strip in user.strips for s in strip if "Silu" in s.text)
        assert added.style.color.triplet.hex == colors["added"]
        assert added.style.bgcolor.triplet.hex == colors["background"]


@driven
async def test_exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with debugging("silu", size=LARGE) as user:
        for name in ("step.dot", "model.onnx", "nowhere/model.onnx"):
            await user.answer("e", text=name)
            await user.settle()
        assert "cannot write" in user.screen
    assert "Sigmoid" in (tmp_path / "step.dot").read_text()
    assert [node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node] == ["Silu"]


@both_sizes
@driven
async def test_ascii_and_no_color_cover_the_whole_screen(size, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with debugging("silu", size=size, ascii=True) as user:
        for key in ("1", "2", "g", "?", "escape", "o"):
            await user.press(key)
            assert user.screen.isascii()
            styles = [segment.style for strip in user.strips for segment in strip if segment.style]
            colors = [color for style in styles for color in (style.color, style.bgcolor) if color]
            assert all(color.is_default for color in colors)


@driven
async def test_names_stay_text():
    name = "[red]x[/]\x1b[2J"
    graph = build({name + "y": exp(relu(value(name, "f32", [2])))}, name=name)
    for node in graph.nodes:
        node.name = name + node.op.type
    async with debugging(graph, size=LARGE) as user:
        await user.answer("/", text="relu")
        for key in ("3", "1", "h"):
            await user.press(key)
            assert "[red]x[/]\\x1b[2J" in user.screen
            assert "\x1b" not in user.screen
