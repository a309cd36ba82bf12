"""The debugger, with a teacher looking on."""

from __future__ import annotations

from typing import Any, ClassVar

from textual.binding import BindingType

from graphdbg.draw import Look
from graphdbg.errors import GraphdbgError
from graphdbg.learn import Lesson, Workbook, built_in
from graphdbg.learn.lesson import mistake
from graphdbg.session import Session
from graphdbg.tui import work
from graphdbg.tui.app import Debugger
from graphdbg.tui.debuggee import Debuggee
from graphdbg.tui.keys import bindings
from graphdbg.tui.learn.attempt import Attempt
from graphdbg.tui.learn.keys import LESSON_COMMANDS, SECTIONS, check_names
from graphdbg.tui.learn.scenes import set_scene, situation
from graphdbg.tui.learn.screen import LessonScreen
from graphdbg.tui.state import View

# While one of these runs, the trace or what is known of it is about to change.
_TRACE_JOBS = ("record", "check", "why", "reload")


class Tutor(Debugger):
    """A page opens the same way whatever the learner did before, so its text is always true."""

    CSS_PATH: ClassVar[list[str]] = ["../debugger.tcss", "learn.tcss"]  # type: ignore[assignment]
    BINDINGS: ClassVar[list[BindingType]] = [*bindings(command.key for command in LESSON_COMMANDS)]

    sections = SECTIONS
    main: LessonScreen

    def __init__(self, lesson: Lesson, look: Look) -> None:
        check_names(lesson)
        self.attempt = Attempt(lesson)
        self.lessons = built_in() if lesson in built_in() else (*built_in(), lesson)
        session, self._broken_copy = _open(self.attempt)
        super().__init__(session, look)
        self.main = LessonScreen()
        self.steered = True

    def turn_to(self, lesson: Lesson, index: int = 0) -> None:
        attempt, setup = Attempt(lesson, index), self.attempt.page.setup
        is_intact = self.debuggee.session.source.skip == setup.skip and "reload" not in self.jobs
        if not is_intact or attempt.page.setup != setup:
            session, self._broken_copy = _open(attempt)
            self.jobs.abandon_all()
            self.adopt(Debuggee(session), View())
            work.start(self)
        self.attempt = attempt
        self.review()

    def show(self, **changes: Any) -> None:
        if changes.keys() == {"tab"}:
            self.main.wants_panel = True
            self.redraw()
        super().show(**changes)

    def redraw(self) -> None:
        super().redraw()
        if self.has_started:
            self.call_later(self.review)

    def review(self) -> None:
        """Set the page's scene once its trace is there, and from then on judge what is done."""
        attempt = self.attempt
        if self.has_started and not any(job in self.jobs for job in _TRACE_JOBS):
            try:
                self._judge(attempt)
            except GraphdbgError as error:
                self._object(mistake(attempt.lesson.path, attempt.page.line, error))
        self.main.card.redraw()

    def _judge(self, attempt: Attempt) -> None:
        if not attempt.is_staged:
            attempt.is_staged = True
            self.main.wants_panel = "tab" in attempt.page.show
            set_scene(self, attempt.page.show)
            self.redraw()
            if self._broken_copy:
                self._object(self._broken_copy)
                self._broken_copy = None
        attempt.watch(situation(self))
        if attempt.is_last and not attempt.is_open:
            Workbook(attempt.lesson).finish()

    def _object(self, error: GraphdbgError) -> None:
        """Once only: showing a problem redraws, which would find it again."""
        if str(error) not in self.debuggee.problems:
            self.complain(error)


def _open(attempt: Attempt) -> tuple[Session, GraphdbgError | None]:
    try:
        return Workbook(attempt.lesson).open(attempt.page.setup)
    except GraphdbgError as error:
        raise mistake(attempt.lesson.path, attempt.page.line, error) from None
