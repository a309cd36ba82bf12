"""A teacher's own lesson: its format, its mistakes, and the example in the docs."""

import re

import pytest
from learn_support import learning
from support import ROOT
from tui_support import both_sizes, driven

import graphdbg
from graphdbg.errors import GraphdbgError
from graphdbg.learn import built_in, read_lesson
from graphdbg.tui.learn.keys import LESSON_COMMANDS, check_names

DOCS = (ROOT / "docs" / "teach.md").read_text()
START = '# T\n\n~~~toml\nmodel = "silu"\n~~~\n\n## P\n\n'


def lesson_of(text, folder):
    path = folder / "mine.md"
    path.write_text(text)
    return read_lesson(path)


def asking(settings):
    """A lesson whose settings start on line 12."""
    return f"{START}Task: Do it.\n\n~~~toml\n{settings}\n~~~\n"


@both_sizes
@driven
async def test_the_example_in_the_docs_is_played_to_its_end(size, tmp_path):
    lesson = lesson_of(re.search(r"```markdown\n(.*?)```", DOCS, re.S)[1], tmp_path)
    async with learning(lesson, size) as learner:
        await learner.do("Go on")
        assert "Press [n]." in learner.card
        await learner.do("Next step")
        assert "Add now reads one Tanh twice." in learner.card
        await learner.do("Go on")
        await learner.choose(0)
        assert "No. The same inputs give them the same result." in learner.card
        await learner.choose(1)
        assert "Each draws numbers of its own." in learner.card
        await learner.do("Go on")
        assert "11  Never twice" in learner.screen


def test_the_docs_have_every_lesson_and_key():
    for number, lesson in enumerate(built_in(), 1):
        assert f"| {number} | `{lesson.name}` |" in DOCS
    for command in LESSON_COMMANDS:
        assert f"| `{command.key}` | {command.title} |" in DOCS


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("", 1, "starts with `# Its title`"),
        ("\nHello\n", 2, "starts with `# Its title`"),
        ("# T\n", 1, "needs pages"),
        ("# T\n\n## P\n", 3, "no model is named"),
        (START + "One\ntwo {Next stop}", 10, "did you mean 'Next step'"),
        (START + "### Deep", 9, "no heading"),
        (START + "Task: Do it.", 7, "nothing checks this task"),
        (START + "Task: A\n\nTask: B", 11, "has a `Task:` already"),
        (START + "- [x] Yes", 7, "does not say what to do"),
        (START + "Task: A?\n\n- [ ] No", 7, "no answer is right"),
        (START + "Task: A?\n\n- [x] Yes\n- No", 12, "an answer starts with"),
        (asking("goal.step = 1") + "- [x] Yes", 7, "not both"),
        (asking("goal.step = 1") + "~~~toml\n~~~", 14, "one toml block"),
        (asking("goal.step = 1\ngoal.tab = Rule"), 13, "bad TOML"),
        (asking("goal.step = [1,"), 12, "bad TOML"),
        (asking("goal.step = 1\ngoal.selct = 'Mul'"), 13, "did you mean 'select'"),
        (asking("show.step = 1\n[goal]\nstep = 1.5"), 14, "expected a number or a rule"),
        (asking("goal.step = true"), 12, "expected a number"),
        (asking("goal = 1"), 12, "expected a table"),
        (asking("show.sound = true"), 12, "unknown show setting"),
        (asking("goal.fires.silu = 'once'"), 12, "expected a whole number"),
        (asking("goal.breakpoint = 'silu'"), 12, 'expected "rule NAME"'),
        (asking("goal.tab = 'Rules'"), 7, "did you mean 'Rule'"),
        (asking("goal.step = 1\nmodel = 'silo'"), 13, "did you mean 'silu'"),
        (asking("goal.step = 1\nmodel = 'a.onnx'"), 13, "no a.onnx beside the lesson"),
        (asking("goal.step = 1\nrules = ['a.py']"), 13, "no a.py beside the lesson"),
        (asking("goal.step = 1\nedit = 'mine.md'"), 13, "not in `rules`"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, line, message, tmp_path):
    with pytest.raises(GraphdbgError, match=rf"mine\.md:{line}: .*{re.escape(message)}"):
        check_names(lesson_of(text, tmp_path))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("goal.step = 9", "there is no step 9"),
        ("goal.step = 'silo'", "did you mean 'silu'"),
        ("goal.step = 1\nshow.select = 'Conv'", "no node 'Conv'"),
        ("goal.step = 1\nshow.miss = 'silu'", "unknown miss"),
    ],
)
@driven
async def test_a_mistake_that_only_the_trace_shows(settings, message, tmp_path):
    async with learning(lesson_of(asking(settings), tmp_path)) as learner:
        (problem,) = learner.app.debuggee.problems
        assert "mine.md:7: " in problem and message in problem
        assert learner.attempt.is_open


@driven
async def test_paths_are_relative_to_the_lesson(tmp_path, monkeypatch):
    folder = tmp_path / "course"
    folder.mkdir()
    graphdbg.open("gelu", rules="none").export(folder / "model.onnx")
    (folder / "mine.md").write_text(asking("model = 'model.onnx'\ngoal.step = 'gelu'"))
    monkeypatch.chdir(tmp_path)
    async with learning(read_lesson((folder / "mine.md").relative_to(tmp_path))) as learner:
        await learner.do("The last step")
        assert learner.attempt.is_passed


@driven
async def test_text_stays_text(tmp_path):
    text = "# [b]T\n" + START[4:] + "<!-- unseen -->\n\n[red]a[/] \x1b[2J `{b}`\n\n- one\n"
    async with learning(lesson_of(text, tmp_path)) as learner:
        assert learner.card == r"[red]a[/] \x1b[2J {b} - one"
        assert "[b]T" in learner.screen


@driven
async def test_a_long_page_scrolls(tmp_path):
    rows = "".join(f"Line {number}.\n\n" for number in range(12))
    async with learning(lesson_of(START + rows, tmp_path)) as learner:
        assert "Line 11." not in learner.card and "[}] more" in learner.screen
        await learner.do(*["Scroll the lesson down"] * 5)
        assert "Line 11." in learner.card
