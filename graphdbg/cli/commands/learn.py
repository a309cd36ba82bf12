"""`graphdbg learn`"""

from __future__ import annotations

import sys
from argparse import Namespace

from graphdbg.cli.common import tell
from graphdbg.errors import GraphdbgError
from graphdbg.learn import Lesson, Workbook, built_in, find_lesson
from graphdbg.text import printable
from graphdbg.tui import learn


def run(args: Namespace) -> int:
    lesson = find_lesson(args.lesson) if args.lesson else None
    if not args.list and sys.stdin.isatty() and sys.stdout.isatty():
        unfinished = (each for each in built_in() if not Workbook(each).is_finished)
        lesson = lesson or next(unfinished, built_in()[0])
        _ask_about_code(lesson)
        learn.run(lesson, args.theme, args.ascii)
    elif lesson:
        _list_pages(lesson)
    else:
        _list_lessons()
    return 0


def _ask_about_code(lesson: Lesson) -> None:
    if not lesson.code or lesson in built_in():
        return
    tell("This lesson runs Python code, which can do all that you can:")
    for path in lesson.code:
        tell(f"  {path}")
    print("Do you trust it? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise GraphdbgError("the lesson was not opened, and nothing was run")


def _list_lessons() -> None:
    width = max(len(lesson.name) for lesson in built_in())
    for number, lesson in enumerate(built_in(), 1):
        finished = "  (finished)" * Workbook(lesson).is_finished
        print(f"{number:>2}  {lesson.name:<{width}}  {lesson.title}{finished}")
    print("\nTake one in a terminal with `graphdbg learn NAME`.")


def _list_pages(lesson: Lesson) -> None:
    from graphdbg.tui.learn.keys import check_names

    check_names(lesson)
    print(printable(lesson.title), printable(lesson.summary), sep="\n")
    for number, page in enumerate(lesson.pages, 1):
        print(f"{number:>2}  {printable(page.title)}")
    for path in lesson.code:
        print(printable(f"It runs {path}"))
