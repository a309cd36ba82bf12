"""What a lesson's keys do."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from graphdbg.errors import GraphdbgError
from graphdbg.learn import Answer, Workbook, built_in
from graphdbg.tui.commands import session
from graphdbg.tui.learn.editor import Editor
from graphdbg.tui.picker import Choice, among
from graphdbg.tui.text import joined

if TYPE_CHECKING:
    from graphdbg.tui.learn.app import Tutor


def go_on(app: Tutor) -> None:
    """While the task is open, this asks the question or gives the hint."""
    app.review()
    attempt = app.attempt
    if not attempt.is_open:
        advance(app)
    elif attempt.page.answers:
        _ask(app)
    elif attempt.is_staged:
        attempt.refuse()
        app.review()


def _ask(app: Tutor) -> None:
    attempt, render = app.attempt, app.main.card.styled

    def give(answer: Answer) -> None:
        attempt.answer(answer)
        app.review()

    choices = [Choice(render(each.text), partial(give, each)) for each in attempt.page.answers]
    app.pick(render(attempt.page.task).plain, among(choices), "Choose an answer")


def advance(app: Tutor) -> None:
    lesson = app.attempt.lesson
    if not app.attempt.is_last:
        app.turn_to(lesson, app.attempt.index + 1)
    elif lesson in built_in()[:-1]:
        app.turn_to(built_in()[built_in().index(lesson) + 1])
    else:
        choose_lesson(app)


def go_back(app: Tutor) -> None:
    if app.attempt.index == 0:
        raise GraphdbgError("This is the first page.")
    app.turn_to(app.attempt.lesson, app.attempt.index - 1)


def choose_lesson(app: Tutor) -> None:
    width = max(len(lesson.title) for lesson in built_in())
    choices = [
        Choice(
            joined([(f"{number:>2}", "dim"), lesson.title.ljust(width), (lesson.summary, "dim")]),
            partial(app.turn_to, lesson),
            ("✓" * Workbook(lesson).is_finished, "good"),
        )
        for number, lesson in enumerate(app.lessons, 1)
    ]
    start = app.lessons.index(app.attempt.lesson)
    app.pick("Lessons", among(choices), "A number or a word", start)


def edit(app: Tutor) -> None:
    original, workbook = app.attempt.page.setup.edit, Workbook(app.attempt.lesson)
    if original is None:
        raise GraphdbgError("This page has no file to edit.")

    def closed(_: object) -> None:
        app.obey(partial(session.reload, app))

    app.push_screen(Editor(workbook, workbook.copy_of(original), app.main.card.brief()), closed)


def scroll(app: Tutor, rows: int) -> None:
    app.main.card.scroll_by(rows)
