"""Lessons: their Markdown format, what they ask of a learner, and the built-in course."""

from graphdbg.learn.course import built_in, find_lesson
from graphdbg.learn.goals import Situation, objections, steps_named
from graphdbg.learn.lesson import Answer, Lesson, Page, Prose, Setup, Span
from graphdbg.learn.reader import read_lesson
from graphdbg.learn.workbook import Workbook

__all__ = [
    "Answer", "Lesson", "Page", "Prose", "Setup", "Situation", "Span", "Workbook", "built_in",
    "find_lesson", "objections", "read_lesson", "steps_named",
]  # fmt: skip
