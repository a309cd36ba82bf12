"""What a learner keeps of a lesson: copies of the files that they edit, and having finished."""

from __future__ import annotations

import hashlib
import itertools
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from graphdbg.errors import GraphdbgError
from graphdbg.formats.files import write_own_file
from graphdbg.learn.course import built_in
from graphdbg.learn.lesson import Lesson, Setup

if TYPE_CHECKING:
    from graphdbg.session import Session


class Workbook:
    def __init__(self, lesson: Lesson) -> None:
        # Two teachers may give their lessons one name.
        place = hashlib.sha256(os.fsencode(lesson.path.resolve())).hexdigest()[:8]
        name = lesson.name if lesson in built_in() else f"{lesson.name}-{place}"
        self.folder = user_data_path("graphdbg") / "lessons" / name

    @property
    def is_finished(self) -> bool:
        return (self.folder / "finished").exists()

    def finish(self) -> None:
        if not self.is_finished:
            write_own_file(self.folder / "finished", b"")

    def copy_of(self, original: Path) -> Path:
        """The learner's own copy. It is made once, and never made again over their work."""
        copy = self.folder / original.name
        if not copy.exists():
            write_own_file(copy, original.read_bytes())
        return copy

    def save(self, copy: Path, text: str, was: str) -> Path | None:
        """Write `text` over what `was` there. If that has changed since, say where it is kept."""
        kept = None
        if copy.exists() and copy.read_text(encoding="utf-8", errors="replace") != was:
            names = (copy.with_stem(f"{copy.stem}-{number}") for number in itertools.count(1))
            kept = next(name for name in names if not name.exists())
            write_own_file(kept, copy.read_bytes())
        write_own_file(copy, text.encode())
        return kept

    def open(self, setup: Setup) -> tuple[Session, GraphdbgError | None]:
        """The session of a page, not yet recorded, and what is wrong with the learner's copy.

        A copy that does not load must not lock the learner out of the page on which to mend it.
        The original stands in for it until the next reload.
        """
        from graphdbg.session import open_session

        start = partial(open_session, *setup.models, skip=setup.skip, inputs=setup.inputs)
        if not (setup.edit and setup.rules):
            return start(rules=setup.rules), None
        copy = self.copy_of(setup.edit)
        rules = tuple(copy if spec == setup.edit else spec for spec in setup.rules)
        try:
            return start(rules=rules), None
        except GraphdbgError as error:
            session = start(rules=setup.rules)
            session.source = replace(session.source, rules=rules)
            return session, error
