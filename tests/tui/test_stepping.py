from textual import events
from tui_support import LARGE, SMALL, both_sizes, debugging, driven

from graphdbg.tui.camera import region_of
from graphdbg.tui.runs import Run


@both_sizes
@driven
async def test_it_opens_on_the_first_fusion_and_steps(size):
    async with debugging("llama", size=size) as user:
        trace, start = user.app.debuggee.trace, user.view.step
        assert start == next(s.index for s in trace.steps if not trace.rules[s.rule].cleanup)
        for text in ("Before", "After", f"step {start} of {len(trace)}", "clean-up ×", "all good"):
            assert text in user.screen
        await user.press("n", "n", "p")
        assert f"step {start + 1} of" in user.screen
        await user.press("end", "n")
        assert "No more steps (fixed point)" in user.screen
        await user.press("home")
        assert "step 0 of" in user.screen
        for text in ("│ input_ids │", "│ attention_mask │", "f first fusion", "After"):
            assert text in user.screen
        await user.press("f")
        assert user.view.step == start
        await user.press("q")
        assert user.app.return_code == 0


@both_sizes
@driven
async def test_the_panes_and_tabs_of_one_step(size):
    async with debugging("silu", size=size) as user:
        for text in ("− Sigmoid", "− Mul", "+ Silu", "✓ same", "identical", "both", "reads"):
            assert text in user.screen
        await user.press("2", "z")
        assert "x * sigmoid(x)" in user.screen.lower()
        assert "def silu(" in user.screen
        await user.press("3")
        assert "made by step 1 (silu) from" in user.screen
        await user.press("4")
        assert "silu 1" in user.screen


@driven
async def test_commands_that_jump():
    async with debugging("llama", size=LARGE) as user:
        steps = user.app.debuggee.trace.steps
        ropes = [step.index for step in steps if step.rule == "apply_rope"]
        await user.answer("o", text="apply_rope")
        assert user.view.step == ropes[0]
        await user.press("N", "N", "P")
        assert user.view.step == ropes[1]
        await user.press("P", "P")
        assert "no earlier step of apply_rope" in user.screen
        await user.press(":", "7", "enter")
        assert user.view.step == 7
        await user.press("b")
        assert "No bad step was found" in user.screen

        await user.answer("B", text="silu")
        await user.answer("B", text="op ApplyRope")
        stops = []
        for _ in range(7):
            await user.press("c")
            stops.append(user.view.step)
        silus = [step.index for step in steps if step.rule == "silu"]
        assert stops == [*sorted(ropes + silus), len(steps)]
        await user.answer("B", text="rule silu")
        await user.press("C")
        assert user.view.step == ropes[-1]


@driven
async def test_playing_stops_at_a_breakpoint():
    async with debugging("apply_rope", step=0) as user:
        await user.answer("B", text="rule apply_rope")
        await user.press("space")
        assert "playing" in user.screen
        await user.until(lambda: not user.view.playing)
        assert user.rule == "apply_rope"


@driven
async def test_any_two_steps_compare():
    async with debugging("apply_rope", size=LARGE) as user:
        await user.answer("end", "=", text="0")
        await user.settle()
        for text in ("Before: step 0", "− Neg", "+ ApplyRope", "from 0 to 2", "identical"):
            assert text in user.screen
        assert "RotateHalf │" not in user.screen
        await user.press("=")
        assert "− RotateHalf" in user.screen


@driven
async def test_a_step_that_does_not_exist_is_named():
    async with debugging("silu", step=9) as user:
        assert "there is no step 9" in user.screen


@driven
async def test_the_list_folds_runs_and_takes_keys_and_clicks():
    async with debugging("llama", size=SMALL, step=0) as user:
        run = next(entry for entry in user.app.main.steps.entries if isinstance(entry, Run))
        await user.press("down", "down")
        assert user.view.step == run.steps.stop
        await user.press("up", "right", "down")
        assert user.view.step == 2
        await user.click("clean-up ×")
        assert 3 not in user.app.main.steps.entries
        await user.click("as loaded")
        assert user.view.step == 0
        await user.click("n next")
        assert user.view.step == 1


@driven
async def test_the_mouse_selects_and_the_panes_move_together():
    async with debugging("apply_rope", size=SMALL) as user:
        before, after = user.app.main.before, user.app.main.after
        await user.click("− Concat")
        await user.click("3 Node")
        assert "removed by step 1 (rotate_half)" in user.screen
        await user.press("+")
        start = after.origin
        await user.mouse(30, 5, events.MouseScrollUp)
        assert before.origin == after.origin != start
        await user.mouse(30, 5, events.MouseDown, events.MouseMove, by=(0, -1))
        assert before.origin == after.origin
        boxes = len(after.picture.boxes)
        await user.press(">")
        assert len(after.picture.boxes) > boxes
        await user.press("end")
        await user.click("step 2")
        assert user.app.node.op.type == "ApplyRope"


@driven
async def test_every_fusion_of_the_llama_is_whole_on_a_small_screen():
    async with debugging("llama", step=0) as user:
        debuggee, main = user.app.debuggee, user.app.main
        firsts = {step.rule: step for step in reversed(debuggee.trace.steps)}
        for step in (step for step in firsts.values() if debuggee.is_fusion(step.index)):
            await user.answer(":", text=str(step.index))
            for canvas, nodes in (
                (main.before, step.change.removed),
                (main.after, step.change.added),
            ):
                regions = [region_of(canvas.picture.box_of(node)) for node in nodes]
                assert all(map(canvas.window.contains_region, regions)), user.screen


@driven
async def test_more_room_is_offered_by_the_width_that_a_pane_has_now():
    async with debugging("llama", size=(130, 40)) as user:
        await user.press("home")
        assert user.app.stage.pictures[0].width <= user.app.main.window.width
        assert "more room" not in user.screen
