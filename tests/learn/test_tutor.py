"""Moving through a lesson, and keeping the learner's work."""

import random

from learn_support import learning, replacing
from tui_support import LARGE, SMALL, driven

from graphdbg.learn import Workbook, find_lesson, read_lesson
from graphdbg.tui import keys
from graphdbg.tui.learn.keys import KEY_OF, LESSON_COMMANDS, SECTIONS

HUNT = find_lesson("hunt")
ORIGINAL = HUNT.code[0]


def test_no_key_and_no_name_is_taken_twice():
    assert not {command.key for command in LESSON_COMMANDS} & keys.COMMANDS.keys()
    assert len(KEY_OF) == sum(map(len, SECTIONS.values()))


@driven
async def test_an_open_task_holds_the_learner_until_it_is_skipped():
    async with learning(find_lesson("rope")) as learner:
        await learner.do("Show the Node tab", "Whole graph")
        assert learner.attempt.objection is None
        await learner.do("Go on", "Go on")
        assert learner.attempt.index == 0
        await learner.do("Skip the task")
        assert (learner.attempt.index, learner.view.step, learner.view.whole) == (1, 1, False)


@driven
async def test_a_page_opens_the_same_whatever_was_done_before():
    async with learning(find_lesson("rope"), page=4) as learner:
        await learner.do(("Switch a rule off or on", "rotate_half"))
        assert len(learner.app.debuggee.trace) == 0
        await learner.do("Previous page")
        assert (learner.attempt.index, learner.rule) == (2, "apply_rope")


@driven
async def test_the_lessons_keys_are_in_the_help_and_can_be_clicked():
    async with learning(find_lesson("patch")) as learner:
        await learner.click("[n]")
        assert learner.attempt.is_passed
        await learner.click("[.] go on")
        await learner.settle()
        assert learner.attempt.index == 1
        await learner.do(("Choose a lesson", "miscompile"))
        assert learner.attempt.lesson is HUNT
        await learner.do("Help")
        assert "Skip the task" in learner.screen


@driven
async def test_the_panel_opens_on_request_on_a_small_screen():
    async with learning(find_lesson("patch"), page=2, ascii=True) as learner:
        assert "bit for bit" not in learner.screen
        await learner.do("Show the Tensors tab")
        assert "bit for bit" in learner.screen and learner.screen.isascii()


@driven
async def test_work_is_kept_and_the_lesson_is_not_changed():
    shipped = ORIGINAL.read_bytes()
    async with learning(HUNT, page=3) as learner:
        await learner.do(replacing("(b)", "(a)"))
    async with learning(HUNT) as learner:
        assert learner.app.debuggee.bad == [3]
        await learner.do("Skip the task", "Skip the task")
        assert learner.attempt.is_passed
    assert ORIGINAL.read_bytes() == shipped


@driven
async def test_quitting_from_the_editor_saves():
    async with learning(HUNT, page=3) as learner:
        await learner.do("Edit the rule file")
        await learner.press(*"#q.", "enter", "ctrl+c")
    assert Workbook(HUNT).copy_of(ORIGINAL).read_text().startswith("#q.\nfrom")


@driven
async def test_a_change_from_another_editor_is_not_overwritten():
    async with learning(HUNT, page=3) as learner:
        await learner.do("Edit the rule file")
        copy = Workbook(HUNT).copy_of(ORIGINAL)
        copy.write_text("# theirs")
        await learner.press("#", "enter", "escape")
        await learner.settle()
    assert copy.read_text().startswith("#\nfrom")
    assert copy.with_name("rotate-1.py").read_text() == "# theirs"


@driven
async def test_a_copy_that_does_not_load_can_still_be_mended():
    copy = Workbook(HUNT).copy_of(ORIGINAL)
    copy.write_text(ORIGINAL.read_text().replace("Slice(b)", "Slice(?)"))
    async with learning(HUNT, page=3) as learner:
        assert "rotate.py:6: syntax error" in learner.app.problem
        assert learner.attempt.is_open
        await learner.do(replacing("?", "a"))
        assert learner.attempt.is_passed and learner.app.problem is None


def test_lessons_of_one_name_keep_their_work_apart(tmp_path):
    path = tmp_path / "hunt.md"
    path.write_text("# T\n## P\n~~~toml\nmodel = 'silu'\n~~~")
    assert Workbook(read_lesson(path)).folder != Workbook(HUNT).folder


@driven
async def test_random_keys_and_sizes_break_nothing():
    dice = random.Random(0)
    # The others quit, write files or start a timer.
    offered = [key for key in KEY_OF.values() if key not in ("q", "e", "t", "space", "E")]
    offered += ["S", ";", ".", "enter", "escape", "escape"] * 4
    async with learning(find_lesson("silu")) as learner:
        for _ in range(4):
            await learner.press(*dice.choices(offered, k=25))
            await learner.resize(*dice.choice([SMALL, LARGE, (40, 10), (140, 20)]))
            await learner.settle()
            assert learner.app.debuggee.problems == []
