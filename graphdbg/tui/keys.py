"""The one table of commands. The bindings, the palette, `?` and docs/keys.md all come from it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar, get_args

from rich.text import Text
from textual.binding import Binding, BindingType

from graphdbg.draw import Direction, Mark
from graphdbg.draw.glyphs import LOOSE_END, REWIRED
from graphdbg.tui.commands import breaking, exploring, finding, missing, numbers, session, stepping
from graphdbg.tui.help import Help
from graphdbg.tui.inspector import inspect
from graphdbg.tui.picker import Choice, Choices, among
from graphdbg.tui.state import Tab
from graphdbg.tui.text import line
from graphdbg.tui.verdicts import SIGNS

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger


# What a command acts on: the app, or a screen that has keys of its own.
Target = TypeVar("Target")


class Command(NamedTuple, Generic[Target]):
    """`key` is a character, or Textual's name for a key that has none."""

    key: str
    title: str
    run: Callable[[Target], object]


def _toggle(field: str) -> Callable[[Debugger], None]:
    return lambda app: app.show(**{field: not getattr(app.view, field)})


def _set(**changes: object) -> Callable[[Debugger], None]:
    return lambda app: app.show(**changes)


def by_key(sections: Mapping[str, Sequence[Command[Target]]]) -> dict[str, Command[Target]]:
    return {command.key: command for commands in sections.values() for command in commands}


def bindings(keys: Iterable[str]) -> list[BindingType]:
    """Each key runs `action_command(key)`, before the next is read: so typing ahead is safe."""
    # In a binding, a comma would part two keys.
    return [Binding(k.replace(",", "comma"), f"command({k!r})", priority=True) for k in keys]


def palette_choices(commands: Mapping[str, Command[Target]], target: Target) -> Choices:
    return among(
        [Choice(c.title, partial(c.run, target), (c.key, "key")) for c in commands.values()]
    )


def key_sections(sections: Mapping[str, Sequence[Command[Target]]]) -> list[list[Text]]:
    return [
        _section(title, [(c.key, "key", c.title) for c in commands])
        for title, commands in sections.items()
    ]


def _section(title: str, rows: list[tuple[str, str, str]]) -> list[Text]:
    return [
        line((title, "strong")),
        *(line((f"{key:>11}  ", role), what) for key, role, what in rows),
    ]


def _palette(app: Debugger) -> None:
    app.pick("Commands", palette_choices(app.commands, app), "What do you want to do?")


def _help(app: Debugger) -> None:
    verdicts = [(*sign, str(verdict or "pending")) for verdict, sign in SIGNS.items()]
    marks = [("−", "removed", "removed"), ("+", "added", "added")]
    marks += [(mark.glyph, mark.role, mark.name.lower()) for mark in Mark]
    marks += [(REWIRED, "edge", "an operand that the step rewires")]
    marks += [(LOOSE_END, "edge", "a wire that is not in the picture")]
    signs = [_section("Verdicts", verdicts), _section("Marks on nodes", marks)]
    app.push_screen(Help([*key_sections(app.sections), *signs]))


SECTIONS: dict[str, list[Command[Debugger]]] = {
    "Steps": [
        Command("n", "Next step", partial(stepping.step, direction=1)),
        Command("p", "Previous step", partial(stepping.step, direction=-1)),
        Command("f", "Next fusion: skip the clean-up", partial(stepping.fusion, direction=1)),
        Command("F", "Previous fusion", partial(stepping.fusion, direction=-1)),
        Command("N", "Next step of this rule", partial(stepping.same_rule, direction=1)),
        Command("P", "Previous step of this rule", partial(stepping.same_rule, direction=-1)),
        Command("b", "First bad step, then the next", stepping.first_bad),
        Command(":", "Go to a step", stepping.ask_step),
        Command("home", "The graph as loaded", stepping.first),
        Command("end", "The last step", stepping.last),
        Command("space", "Play or pause", stepping.toggle_playing),
        Command("=", "Compare with any step, or stop", stepping.compare),
        Command("o", "Overview of the passes", stepping.overview),
        Command("B", "Set or remove a breakpoint", breaking.edit),
        Command("c", "Continue to a breakpoint", partial(breaking.proceed, direction=1)),
        Command("C", "Continue backwards", partial(breaking.proceed, direction=-1)),
    ],
    "Graph": [
        Command("g", "Whole graph, or back to the step", exploring.toggle_whole),
        Command("/", "Search by name, operator or shape", finding.find),
        Command("h", "History of the node", finding.history),
        Command("enter", "Open a run, a group or a body", exploring.enter),
        Command("backspace", "Close it again", exploring.leave),
        Command(">", "More neighbours", partial(exploring.widen, by=1)),
        Command("<", "Fewer neighbours", partial(exploring.widen, by=-1)),
        Command("+", "Zoom in", partial(exploring.zoom, by=1)),
        Command("-", "Zoom out", partial(exploring.zoom, by=-1)),
        Command("0", "Fit zoom and neighbours to the room", _set(detail=None, radius=None)),
        Command(
            "a", "Hide or show shape arithmetic", partial(exploring.refold, option="hide_shapes")
        ),
        Command("u", "Unfold all groups, or fold them", partial(exploring.refold, option="flat")),
    ],
    "Moving about": [
        Command("tab", "Next pane", partial(exploring.next_area, direction=1)),
        Command("shift+tab", "Previous pane", partial(exploring.next_area, direction=-1)),
        Command("up", "Up a list or an edge", partial(exploring.arrow, direction="up")),
        Command("down", "Down a list or an edge", partial(exploring.arrow, direction="down")),
        Command(
            "left", "Select to the left; fold a run", partial(exploring.arrow, direction="left")
        ),
        Command(
            "right",
            "Select to the right; unfold a run",
            partial(exploring.arrow, direction="right"),
        ),
        *(
            Command(f"shift+{way}", f"Pan {way}", partial(exploring.pan, direction=way))
            for way in get_args(Direction)
        ),
        Command("pageup", "Scroll up a page", partial(exploring.page, direction=-1)),
        Command("pagedown", "Scroll down a page", partial(exploring.page, direction=1)),
        Command("escape", "Back out, or clear the marks", exploring.back),
    ],
    "Finding faults": [
        Command("w", "Why not: the next missed fusion", missing.next_miss),
        Command("W", "The step that broke the pattern", missing.breaking_step),
        Command("y", "Why a rule does not fire at the node", missing.ask_here),
        Command("i", "Inspect the tensors", inspect),
        Command("d", "Tint by inherited error", numbers.toggle_tint),
        Command("!", "First node that makes a NaN or inf", numbers.first_nonfinite),
        Command("x", "Follow an axis, or stop", numbers.follow_axis),
    ],
    "Screen": [
        *(Command(str(n), f"Show the {tab} tab", _set(tab=tab)) for n, tab in enumerate(Tab, 1)),
        Command("z", "Enlarge the panel, or shrink it", _toggle("tall_panel")),
        Command("s", "Hide or show the list of steps", _toggle("step_list")),
        Command("m", "Hide or show the minimap", _toggle("minimap")),
        Command("t", "Choose a theme", session.choose_theme),
    ],
    "Session": [
        Command("r", "Reload the rule files and the model", session.reload),
        Command("R", "Switch a rule off or on", session.switch_rules),
        Command("e", "Export what is shown", session.export),
        Command("ctrl+p", "Command palette", _palette),
        Command("?", "Help", _help),
        Command("ctrl+z", "Suspend", lambda app: app.action_suspend_process()),
        Command("q", "Quit", lambda app: app.exit()),
    ],
}

COMMANDS = by_key(SECTIONS)
