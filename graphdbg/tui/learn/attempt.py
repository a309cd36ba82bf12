"""How the learner is getting on with one page."""

from __future__ import annotations

from dataclasses import dataclass

from graphdbg.learn import Answer, Lesson, Page, Prose, Situation, objections
from graphdbg.trace import Trace


@dataclass
class Attempt:
    """`objection` is None until a try fails. `reply` is what the lesson says to the last answer."""

    lesson: Lesson
    index: int = 0
    is_staged: bool = False
    is_passed: bool = False
    objection: str | None = None
    reply: Prose = ()
    _last_seen: tuple[Trace, list[str]] | None = None

    @property
    def page(self) -> Page:
        return self.lesson.pages[self.index]

    @property
    def is_last(self) -> bool:
        return self.index + 1 == len(self.lesson.pages)

    @property
    def is_open(self) -> bool:
        """Whether something is left to do."""
        return bool(self.page.task) and not self.is_passed

    def watch(self, now: Situation) -> None:
        """A change in what the goal is about counts as a try. Looking around does not."""
        if self.is_passed or not self.page.goal:
            return
        unmet = objections(self.page.goal, now)
        last, self._last_seen = self._last_seen, (now.trace, unmet)
        self.is_passed = not unmet
        if unmet and last not in (None, self._last_seen):
            self.refuse()

    def refuse(self) -> None:
        unmet = self._last_seen[1] if self._last_seen else []
        self.objection = next(filter(None, unmet), "")

    def answer(self, answer: Answer) -> None:
        self.is_passed, self.reply, self.objection = answer.is_right, answer.reply, "No."
