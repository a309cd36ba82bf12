"""Commands that reach outside the screen: rule files, themes and exports."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from graphdbg.draw import load_theme, remember_theme, theme_names
from graphdbg.errors import GraphdbgError, describe_error
from graphdbg.progress import Progress
from graphdbg.tui import work
from graphdbg.tui.picker import Choice, among
from graphdbg.tui.text import line

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger

_EXPORTS = {
    ".svg": "this picture",
    ".png": "this picture",
    ".pdf": "this picture",
    ".dot": "this picture, for Graphviz",
    ".onnx": "the model after this step",
    ".nnef.tgz": "the model after this step, for tract",
    ".html": "all steps, for a browser",
    ".gdbg": "all steps, for graphdbg",
}


def reload(app: Debugger) -> None:
    work.reload(app, app.debuggee.session.source.skip)


def switch_rules(app: Debugger) -> None:
    session = app.debuggee.session
    if not session.source.is_rewritten:
        raise GraphdbgError("These steps come from files, so there is no rule to switch off.")
    skipped, fired = session.source.skip, session.trace.rule_counts()
    idle = [] if session.source.tool else list(app.debuggee.own_rules)

    def choice(name: str) -> Choice:
        is_off = name in skipped
        skip = tuple(other for other in skipped if other != name) if is_off else (*skipped, name)
        text = line(("off  ", "warning") if is_off else ("on   ", "good"), name)
        count = f"×{fired[name]}" if name in fired else ""
        return Choice(text, partial(work.reload, app, skip), (count, "dim"))

    names = dict.fromkeys([*skipped, *fired, *idle])
    app.pick("Switch a rule off or on", among([choice(name) for name in names]), "Which rule")


def choose_theme(app: Debugger) -> None:
    def use(name: str) -> None:
        app.wear(replace(app.look, theme=load_theme(name)))
        app.redraw()
        remember_theme(name)

    names, current = theme_names(), app.look.theme.name
    built_in = among(
        [Choice(name, partial(use, name), (load_theme(name).description, "dim")) for name in names]
    )

    def choices(query: str) -> list[Choice]:
        own = [
            Choice(query, partial(use, str(typed_path(query).absolute())), ("your own file", "dim"))
        ]
        return list(built_in(query)) or own

    start = names.index(current) if current in names else 0
    app.pick("Theme", choices, "A name, or the path of a theme file", start)


def export(app: Debugger) -> None:
    trace, view = app.debuggee.trace, app.view
    stem = Path(trace.name.partition(" → ")[0]).name.partition(".")[0] or "graph"

    def choice(name: str, what: str) -> Choice:
        return file_choice(name, what, partial(_export, app, name))

    def choices(query: str) -> list[Choice]:
        name = query.strip() or f"{stem}-step{view.step}"
        if typed := [end for end in _EXPORTS if name.lower().endswith(end)]:
            return [choice(name, _EXPORTS[typed[0]])]
        return [choice(name + ending, what) for ending, what in _EXPORTS.items()]

    app.pick("Export", choices, "A file name")


def _export(app: Debugger, name: str) -> None:
    from graphdbg.exporting import kind_of

    session, view, theme = app.debuggee.session, app.view, app.look.theme
    path = typed_path(name)
    kind, radius = kind_of(path), app.stage.radius
    if kind == "picture" and (view.bodies or view.at_miss):
        raise GraphdbgError("Only a step or the whole graph can be exported as a picture.")
    if kind in ("html", "trace") and "record" in app.jobs:
        raise GraphdbgError("The steps are not all there yet.")

    def write(progress: Progress) -> None:
        progress("Exporting", 0, None)
        if kind == "picture":
            from graphdbg.export import export_picture

            since, step = view.span
            export_picture(
                session.trace,
                path,
                view.step if view.whole else step,
                whole=view.whole or step == 0,
                theme=theme,
                radius=radius,
                since=None if view.since is None or view.whole else since,
                folding=view.folding,
            )
        else:
            last = None if kind == "trace" else view.step
            session.export(path, last, theme=theme, progress=progress)

    app.jobs.start(
        f"export {path}",
        write,
        lambda _: app.say(f"Wrote {path}."),
        lambda error: app.say((describe_error(error), "wrong")),
    )


def file_choice(name: str, what: str, write: Callable[[], object]) -> Choice:
    aside = "replaces that file" * os.path.exists(typed_path(name)), "warning"  # noqa: PTH110
    return Choice(line(name, "  ", (what, "dim")), write, aside)


def typed_path(typed: str) -> Path:
    """Through os.path, here and above: pathlib raises on half-typed names such as "~a"."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111
