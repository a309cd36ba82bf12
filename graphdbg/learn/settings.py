"""The TOML block of a page: which trace it has, how it opens, and what it asks for."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.learn.lesson import Page, Setup, mistake
from graphdbg.rules.selection import is_rule_file
from graphdbg.samples import SAMPLES
from graphdbg.trace.breakpoints import Breakpoint, Kind, error_breakpoint

_Convert = Callable[[Any], Any]


def _typed(what: str, *kinds: type) -> _Convert:
    def convert(value: Any) -> Any:
        if type(value) not in kinds:
            raise GraphdbgError(f"expected {what}, not {value!r}")
        return value

    return convert


_name, _number = _typed("a name in quotes", str), _typed("a whole number", int)
_flag, _table = _typed("true or false", bool), _typed("a table", dict)


def _names(value: Any) -> tuple[str, ...]:
    return tuple(map(_name, value if isinstance(value, list) else [value]))


def _breakpoint(value: Any) -> Breakpoint:
    kind, _, subject = _name(value).partition(" ")
    if kind in (Kind.RULE, Kind.OP, Kind.NODE) and subject:
        return Breakpoint(Kind(kind), subject)
    if point := error_breakpoint(value):
        return point
    raise GraphdbgError('expected "rule NAME", "op TYPE", "node NAME" or "error > SIZE"')


_SHOW: dict[str, _Convert] = {
    "step": _typed("a number or a rule's name", int, str),
    "since": _number,
    "tab": _name,
    "whole": _flag,
    "select": _name,
    "miss": _name,
    "breakpoint": _breakpoint,
}
_GOAL = _SHOW | {
    "inside": _name,
    "off": _name,
    "fires": lambda value: {rule: _number(times) for rule, times in _table(value).items()},
    "sound": _flag,
}


class Settings:
    """One block, whose opening fence is on `line` of the lesson at `path`."""

    def __init__(self, path: Path, line: int, text: str) -> None:
        self._path, self._line, self._text = path, line, text

    def apply(self, page: Page) -> Page:
        given = self._convert(
            self._parse(),
            {
                "model": lambda value: tuple(map(self._model, _names(value))),
                "rules": lambda value: tuple(map(self._rules, _names(value))),
                "skip": _names,
                "inputs": self._file,
                "edit": self._file,
                "show": _table,
                "goal": _table,
            },
        )
        show = self._convert(given.pop("show", {}), _SHOW, "show")
        goal = self._convert(given.pop("goal", {}), _GOAL, "goal")
        setup = Setup(given.pop("model")) if "model" in given else page.setup
        setup = replace(setup, **given)
        if setup.edit and setup.edit not in (setup.rules or ()):
            raise self._mistake("edit", f"{setup.edit.name} is to be edited, but is not in `rules`")
        return replace(page, setup=setup, show=show, goal=goal)

    def _parse(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self._text)
        except tomllib.TOMLDecodeError as error:
            # Before Python 3.14, only the message tells the line.
            what, _, place = str(error).rpartition(" (at ")
            row = re.match(r"line (\d+)", place)
            offset = int(row[1]) if row else self._text.count("\n")
            raise mistake(self._path, self._line + offset, f"bad TOML: {what}") from None

    def _convert(
        self, given: Mapping[str, Any], known: Mapping[str, _Convert], table: str = ""
    ) -> dict[str, Any]:
        converted = {}
        for key, value in given.items():
            if key not in known:
                raise self._mistake(
                    key, unknown_name(f"{table} setting".strip(), key, known), table
                )
            try:
                converted[key] = known[key](value)
            except GraphdbgError as error:
                raise self._mistake(key, f"{key}: {error}", table) from None
        return converted

    def _mistake(self, key: str, what: object, table: str = "") -> GraphdbgError:
        """tomllib keeps no positions, so this names the first line that sets `key` in `table`."""
        found = re.search(rf"{table}.*?\b{re.escape(key)}\b\s*[=.\]]", self._text, re.DOTALL)
        offset = self._text.count("\n", 0, found.end()) + 1 if found else 0
        return mistake(self._path, self._line + offset, what)

    def _file(self, value: Any) -> Path:
        path: Path = self._path.absolute().parent / _name(value)
        # Unlike pathlib, this does not raise on a name that no file can have.
        if not os.path.exists(path):  # noqa: PTH110
            raise GraphdbgError(f"there is no {value} beside the lesson")
        return path

    def _model(self, name: str) -> str | Path:
        if name in SAMPLES:
            return name
        if name.isidentifier() and not (self._path.parent / name).is_dir():
            raise unknown_name("sample", name, SAMPLES)
        return self._file(name)

    def _rules(self, name: str) -> str | Path:
        return self._file(name) if is_rule_file(name) else name
