"""Every built-in lesson is played to its end, with a wrong try before each right one."""

import pytest
from learn_support import learning, replacing
from tui_support import SMALL, both_sizes, driven

from graphdbg.learn import Workbook, built_in

NEXT, BACK, PANE, SWITCH = "Next step", "Previous step", "Next pane", "Switch a rule off or on"
UP, BREAK = "Up a list or an edge", "Set or remove a breakpoint"

# For each page with a goal: what does not meet it, and what then does.
PLAYS = {
    "A graph": (["Go on"], [NEXT]),
    "What it adds": ([PANE], [PANE]),
    "Two passes, or one": (["Show the Node tab"], ["Show the Rule tab"]),
    "Inside the new node": ([PANE, PANE, "Go on"], ["Open a run"]),
    "The shuffle": (["The last step"], [BACK]),
    "The rotation": ([PANE], [UP, UP]),
    "Take the stone away": ([(SWITCH, "apply_rope")], [(SWITCH, "rotate_half")]),
    "A greedy rule": ([NEXT], ["The last step"]),
    "Hold it back": (
        [(SWITCH, "mean_of_squares")],
        [(SWITCH, "mean_of_squares"), (SWITCH, "rms_norm")],
    ),
    "One of two": (["Go on"], ["Why not"]),
    "The blocker": (["Go on"], [PANE]),
    "A harmless blocker": ([(SWITCH, "silu")], [(SWITCH, "silu"), (SWITCH, "noop_identity")]),
    "Break on an error": ([(BREAK, "silu")], [(BREAK, "0")]),
    "Run to it": ([NEXT], ["Continue to a breakpoint"]),
    "A small fault": ([BACK], ["First bad step"]),
    "The symptom": ([BACK], ["First bad step"]),
    "The fix": (
        [replacing("-upper", "upper")],
        [replacing("(upper", "(-upper"), replacing("(b)", "(a)")],
    ),
    "The site": ([("Search by name", "make_z")], [("Search by name", "make_y")]),
    "Make it fire": ([replacing("2", "3")], [replacing("3", "1")]),
    "Make it sound": ([replacing("Tanh", "Sin")], [replacing("Sin", "Softsign")]),
    "From above": (["Go on"], ["Whole graph"]),
    "Past the clean-up": ([NEXT], ["Next fusion"]),
    "Search": ([("Search by name", "silu")], [("Search by name", "attention")]),
    "History": ([("History of the node", "made by")], [("History of the node", "scaled_masked")]),
    "No rules, no names": ([NEXT], [NEXT]),
    "All at once": (
        [("Compare with any step", "1")],
        ["Compare with any step", ("Compare with any step", "0")],
    ),
}


def assert_readable(learner):
    card = learner.app.main.card
    assert card.count <= card.size.height, learner.screen
    assert learner.app.main.after.size.height >= 6, learner.screen


async def play_page(learner):
    page, card = learner.attempt.page, learner.app.main.card
    assert card.styled(page.task).plain in learner.card
    assert not learner.attempt.is_passed and learner.attempt.objection is None
    assert_readable(learner)
    if page.goal:
        wrong, right = PLAYS[page.title]
        await learner.do(*wrong)
        assert not learner.attempt.is_passed
        assert card.styled(page.hint).plain in learner.card, learner.screen
        assert_readable(learner)
        await learner.do(*right)
    answers = sorted(enumerate(page.answers), key=lambda pair: pair[1].is_right)
    # Every reply must fit the small screen. On the large one, one wrong answer is enough.
    for index, answer in answers if learner.app.size == SMALL else answers[-2:]:
        assert not learner.attempt.is_passed
        await learner.choose(index)
        assert card.styled(answer.reply).plain in learner.card
        assert_readable(learner)
    assert not learner.attempt.is_open, learner.screen
    assert card.styled(page.done).plain in learner.card
    assert_readable(learner)
    assert learner.app.debuggee.problems == []


@both_sizes
@pytest.mark.parametrize("lesson", built_in(), ids=lambda lesson: lesson.name)
@driven
async def test_a_lesson_is_played_to_its_end(lesson, size):
    async with learning(lesson, size) as learner:
        assert not Workbook(lesson).is_finished
        for page in lesson.pages:
            assert learner.attempt.page is page
            await play_page(learner)
            await learner.do("Go on")
        assert Workbook(lesson).is_finished
        if lesson is built_in()[-1]:
            assert "Lessons" in learner.screen
        else:
            assert learner.attempt.lesson is built_in()[built_in().index(lesson) + 1]
