"""Bad steps, missed fusions, and errors in the background."""

import threading

import numpy as np
import onnx
from support import LLAMA
from tui_support import LARGE, both_sizes, debugging, driven

from graphdbg.draw import Mark
from graphdbg.graph import build, erf, exp, log, op, relu, sigmoid, tanh, value
from graphdbg.rewrite import rule

X = value("x", "f32", ["B", 8])


@rule("Tanh")
def tanh_is_linear(m):
    """Not so."""
    return m.inputs[0]


@rule("Exp")
def broken(m):
    raise ValueError("no such luck")


@both_sizes
@driven
async def test_it_lands_on_the_first_bad_step(size):
    graph = build(relu(tanh(X * sigmoid(X))))
    async with debugging(graph, size=size, rules=["default", tanh_is_linear]) as user:
        assert user.rule == "tanh_is_linear"
        assert "✗ differs" in user.screen
        assert "1 bad step" in user.screen
        await user.answer("home", "B", text="1e-3")
        await user.press("c")
        assert user.rule == "tanh_is_linear"
        await user.press("home", "b", "d")
        await user.settle()
        overlay = user.app.stage.overlay
        assert [node.op.type for node in overlay.heat] == ["Relu"]
        assert Mark.WRONG in overlay.marks.values()


@driven
async def test_the_first_picture_and_the_keys_do_not_wait_for_the_work():
    may_go_on = threading.Event()

    @rule("Exp")
    def slow(m):
        may_go_on.wait()

    graph = build(exp(X * sigmoid(X)))
    async with debugging(graph, rules=[slow, "silu"], settled=False) as user:
        await user.until(lambda: "record" in user.app.jobs)
        assert "Sigmoid" in user.screen
        await user.press("g")
        may_go_on.set()
        await user.settle()
        assert "step 0 of 1" in user.screen
        assert "Whole graph" in user.screen


@driven
async def test_a_rule_that_raises_is_a_bad_step():
    async with debugging(build(exp(X)), rules=broken) as user:
        assert "no such luck" in user.screen
        await user.press("g")
        assert "Exp" in user.screen


@driven
async def test_missing_weights_are_named_and_the_graph_stays_usable(tmp_path):
    path = tmp_path / "m.onnx"
    onnx.save(onnx.load(LLAMA), path, save_as_external_data=True, location="weights.bin")
    (tmp_path / "weights.bin").unlink()
    async with debugging(path, size=LARGE, troubled=True) as user:
        assert "weights.bin" in user.screen
        assert "not checked" in user.screen
        assert "pending" not in user.screen
        await user.press("i")
        assert "weights.bin" in user.app.message.plain
        await user.press("escape", "g")
        assert "weights.bin" not in user.screen
        assert "layers" in user.screen


@driven
async def test_a_refused_batchify_shows_how_far_it_got():
    graph = build(op.NonZero(relu(value("x", "f32", [4]))))
    async with debugging(graph, batchify="B", troubled=True) as user:
        overlay = user.app.stage.overlay
        assert overlay.selected.op.type == "NonZero"
        assert [(n.op.type, mark) for n, mark in overlay.marks.items()] == [
            ("NonZero", Mark.BLOCKER)
        ]
        assert any(v.producer and v.producer.op.type == "Relu" for v in overlay.axes)
        assert "all good" not in user.screen


@driven
async def test_the_first_nan_is_found():
    inputs = {"x": np.full((2, 8), -1, np.float32)}
    async with debugging(build(exp(log(tanh(X)))), inputs=inputs) as user:
        await user.press("!")
        await user.settle()
        assert user.app.node.op.type == "Log"
        assert "16 NaN" in user.screen


@both_sizes
@driven
async def test_a_miss_is_drawn_with_its_blocker_and_reason(size):
    async with debugging(build(X * relu(sigmoid(X))), size=size) as user:
        assert "Missed (1)" in user.screen
        await user.press("w")
        marks = {node.op.type: mark for node, mark in user.app.stage.overlay.marks.items()}
        assert (marks["Relu"], marks["Sigmoid"]) == (Mark.BLOCKER, Mark.MATCHED)
        assert "Missed: silu" in user.screen
        assert "stands between Sigmoid and Mul" in user.screen
        await user.press("escape")
        assert "Before" in user.screen
        await user.answer("/", text="Mul")
        await user.answer("y", text="gelu_tanh")
        await user.settle()
        assert user.view.miss.rule == "gelu_tanh"


@driven
async def test_the_step_that_broke_a_pattern_is_one_key_away():
    @rule("Mul")
    def rectify(m):
        m.producer(m.inputs[1], "Sigmoid")
        return m.inputs[0] * relu(m.inputs[1])

    async with debugging(build(X * sigmoid(X)), size=LARGE, rules=[rectify, "default"]) as user:
        await user.press("w", "W")
        assert (user.rule, user.view.at_miss) == ("rectify", False)
        await user.press("w")
        assert "Missed: silu" in user.screen


@driven
async def test_a_respelling_is_drawn_as_a_patch():
    gelu = X * (erf(X * 2**-0.5) + 1) * 0.5
    async with debugging(build(gelu, opset=17), size=LARGE, tool="onnxruntime") as user:
        await user.press("w")
        for text in ("After: respelt", "− Mul", "+ Div"):
            assert text in user.screen


@driven
async def test_two_models_open_on_the_guilty_patch():
    models = (build({"y": relu(X * sigmoid(X * alpha))}) for alpha in (1.5, 1.7))
    async with debugging(*models) as user:
        assert "✗ differs" in user.screen
        assert "+ Mul 1.7" in user.screen
        assert "Missed" not in user.screen


@driven
async def test_stepping_away_from_a_miss_leaves_its_explanation_behind():
    graph = build(X * relu(sigmoid(X)) + tanh(X) * sigmoid(tanh(X)))
    async with debugging(graph) as user:
        await user.press("w")
        assert "stands between" in user.screen
        await user.press("home")
        assert "stands between" not in user.screen


@driven
async def test_a_long_name_gives_way_to_the_verdict():
    async with debugging("gelu", "gelu_tanh", size=(60, 24)) as user:
        assert "✗ differs" in user.screen.splitlines()[0]
