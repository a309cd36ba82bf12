"""The card that holds a page of the lesson: beside the debugger, or below it on a small screen."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.text import Text

from graphdbg.learn import Prose, Span
from graphdbg.tui.learn.keys import KEY_OF
from graphdbg.tui.rows import Page
from graphdbg.tui.stage import FRAME_CELLS
from graphdbg.tui.text import Part, joined, line

if TYPE_CHECKING:
    from graphdbg.tui.learn.app import Tutor

_ROLES = {"plain": "", "strong": "strong", "code": "constant"}


class Card(Page):
    app: Tutor

    def styled(self, prose: Prose) -> Text:
        return line(*map(_part, prose))

    def brief(self) -> list[Text]:
        """The task, and what came of the last try."""
        attempt = self.app.attempt
        page = attempt.page
        if attempt.is_passed:
            praise = joined(map(self.styled, (attempt.reply, page.done)), " ")
            return [line(("✓ ", "good"), praise or "Done.")]
        if not page.task:
            return []
        task = line(("▶ ", "accent"), self.styled(page.task))
        task.stylize("strong", 2)
        if attempt.objection is None:
            return [task]
        hint = self.styled(attempt.reply or page.hint)
        remark = joined([(attempt.objection, "warning"), hint], " ")
        sign = "✗ " if page.answers else "? "
        return [task, line((sign, "warning"), remark or "Not yet.")]

    def redraw(self) -> None:
        attempt, beside = self.app.attempt, self.has_class("beside")
        lesson, page = attempt.lesson, attempt.page
        paragraphs = [*map(self.styled, page.text), *self.brief()]
        place = (f" {attempt.index + 1}/{len(lesson.pages)}", "dim")
        if beside:
            self.set_title(line(lesson.title, place))
            self.write([*self._contents(), *self._spaced(paragraphs), Text(), *self._ways_on()])
        else:
            self.set_title(line(lesson.title, place, "  ", (page.title, "text")))
            self.write(paragraphs)

    def _contents(self) -> list[Text]:
        attempt = self.app.attempt
        return [
            line((f"{number}  {page.title}", "key" if page is attempt.page else "dim"))
            for number, page in enumerate(attempt.lesson.pages, 1)
        ]

    def _spaced(self, paragraphs: list[Text]) -> list[Text]:
        """With a blank line before each paragraph, but not within a block of code."""
        text = self.app.attempt.page.text
        starts = [prose[0].line if prose else None for prose in text]
        tight = {index for index in range(1, len(text)) if starts[index] == starts[index - 1]}
        return [
            row
            for index, paragraph in enumerate(paragraphs)
            for row in ([paragraph] if index in tight else [Text(), paragraph])
        ]

    def _wrap(self) -> None:
        super()._wrap()
        self.styles.height = "100%" if self.has_class("beside") else self.count + FRAME_CELLS

    def set_more(self, *, up: bool, down: bool, left: bool = False, right: bool = False) -> None:
        """The lower edge has the keys that the text has no room for."""
        keys = [line(_key("Scroll the lesson up"), " up")] * up
        keys += [line(_key("Scroll the lesson down"), " more")] * down
        keys += [] if self.has_class("beside") else self._ways_on()
        self.border_subtitle = self.ink.resolved(joined(keys)) if keys else None

    def _ways_on(self) -> list[Text]:
        attempt = self.app.attempt
        forward = "next lesson" if attempt.is_last else "go on"
        if attempt.is_open:
            forward = "answer" if attempt.page.answers else "hint"
        ways = {
            ("Go on", forward): True,
            ("Skip the task", "skip"): attempt.is_open,
            ("Previous page", "back"): attempt.index > 0,
            ("Choose a lesson", "lessons"): True,
        }
        return [
            line(_key(command), (f" {what}", "dim"))
            for (command, what), is_there in ways.items()
            if is_there
        ]


def _part(span: Span) -> Part:
    return _key(span.text) if span.kind == "key" else (span.text, _ROLES[span.kind])


def _key(command: str) -> Text:
    """A click presses it. The brackets set "." apart from punctuation, also without colour."""
    key = line((f"[{KEY_OF[command]}]", "key"))
    key.apply_meta({"key": KEY_OF[command]})
    return key
