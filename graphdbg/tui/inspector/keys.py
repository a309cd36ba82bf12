"""The inspector's commands, from which its bindings, palette, `?` and part of docs/keys.md come."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from graphdbg.tui.help import Help
from graphdbg.tui.inspector import commands
from graphdbg.tui.inspector.board import Tab
from graphdbg.tui.inspector.plane import Plane
from graphdbg.tui.keys import Command, by_key, key_sections, palette_choices

if TYPE_CHECKING:
    from graphdbg.tui.inspector.screen import InspectorScreen


def _palette(screen: InspectorScreen) -> None:
    commands.pick(screen, "Commands", palette_choices(COMMANDS, screen), "What do you want to do?")


def _back(screen: InspectorScreen) -> None:
    if screen.is_active:
        screen.dismiss()


SECTIONS: dict[str, list[Command[InspectorScreen]]] = {
    "Inspector: what to look at": [
        Command("v", "Choose a value", commands.choose_value),
        Command("p", "Choose a probe", commands.choose_probe),
        Command("f", "Against the first graph, or back", commands.toggle_first),
        Command("r", "Real values, or the integers", commands.toggle_real),
        Command("}", "Next item of a sequence", partial(commands.next_item, direction=1)),
        Command("{", "Previous item", partial(commands.next_item, direction=-1)),
    ],
    "Inspector: moving about": [
        Command("w", "Go to the worst element", commands.worst),
        Command(":", "Go to an element", commands.ask_index),
        Command("up", "Up; by axis, the axis above", partial(commands.move, down=-1, right=0)),
        Command("down", "Down; by axis, the axis below", partial(commands.move, down=1, right=0)),
        Command("left", "Left", partial(commands.move, down=0, right=-1)),
        Command("right", "Right", partial(commands.move, down=0, right=1)),
        Command("pageup", "Up a page", partial(commands.page, direction=-1)),
        Command("pagedown", "Down a page", partial(commands.page, direction=1)),
        Command("home", "First element of the slice", partial(commands.corner, last=False)),
        Command("end", "Last element of the slice", partial(commands.corner, last=True)),
    ],
    "Inspector: axes and slices": [
        Command("]", "Next slice", partial(commands.next_slice, direction=1)),
        Command("[", "Previous slice", partial(commands.next_slice, direction=-1)),
        Command(
            "a", "Slice along another axis", partial(commands.turn, change=Plane.with_next_sliced)
        ),
        Command("x", "Another axis across", partial(commands.turn, change=Plane.with_next_across)),
        Command("y", "Another axis down", partial(commands.turn, change=Plane.with_next_down)),
        Command("t", "Swap down and across", partial(commands.turn, change=Plane.transposed)),
    ],
    "Inspector: screen": [
        *(
            Command(str(number), f"Show the {tab} tab", partial(commands.show_tab, tab=tab))
            for number, tab in enumerate(Tab, 1)
        ),
        Command("tab", "Next tab", partial(commands.next_tab, direction=1)),
        Command("shift+tab", "Previous tab", partial(commands.next_tab, direction=-1)),
        Command("s", "List both sides, one or their gap", commands.next_listing),
        Command("e", "Save a tensor as .npy", commands.save),
        Command("ctrl+p", "Command palette", _palette),
        Command("?", "Help", lambda screen: screen.app.push_screen(Help(key_sections(SECTIONS)))),
        Command("escape", "Back to the graph", _back),
        Command("q", "Quit", lambda screen: screen.app.exit()),
    ],
}

COMMANDS = by_key(SECTIONS)


def hints(screen: InspectorScreen) -> list[tuple[str, str]]:
    """The keys for the footer, the most useful first."""
    reading, subject, plane = screen.reading, screen.subject, screen.plane
    wanted = {
        ("escape", "back"): True,
        ("r", "integers" if subject.real else "real"): reading and reading.is_quantised,
        ("}", "next item"): reading and reading.items > 1,
        ("w", "worst"): screen.side,
        ("s", "side"): screen.tab is Tab.VALUES,
        ("]", "slice"): plane.sliceable,
        ("p", "probe"): True,
        ("f", f"step {subject.span[0]}" if subject.against_first else "first"): subject.span[0],
        ("v", "value"): True,
        ("x", "axis across"): plane.sliceable,
        ("y", "axis down"): plane.sliceable,
        ("a", "axis to slice"): len(plane.sliceable) > 1,
        ("e", "save"): screen.side,
    }
    return [hint for hint, fits in wanted.items() if fits]
