"""What the inspector's keys do."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import Probe
from graphdbg.evaluate.blocks import Derived, Index, bin_of, bin_start
from graphdbg.evaluate.data import describe
from graphdbg.evaluate.difference import subtracted
from graphdbg.evaluate.measures import is_numeric
from graphdbg.formats.tensor_files import save_npy
from graphdbg.graph import Array
from graphdbg.progress import Progress
from graphdbg.tui.bars import subscript
from graphdbg.tui.commands.session import file_choice, typed_path
from graphdbg.tui.inspector.board import Tab
from graphdbg.tui.inspector.charts import charted_axis, long_axes
from graphdbg.tui.inspector.grid import listings
from graphdbg.tui.inspector.plane import Plane
from graphdbg.tui.inspector.reading import Reading
from graphdbg.tui.moves import beside, clamped, cycled
from graphdbg.tui.picker import MOST_CHOICES, Choice, Choices, among, has_words
from graphdbg.tui.tensor_panel import Pair, pairs_in_view
from graphdbg.tui.text import line, tail

if TYPE_CHECKING:
    from graphdbg.tui.inspector.screen import InspectorScreen

_LONGEST_NAME = 40


def pick(
    screen: InspectorScreen, title: str, choices: Choices, prompt: str, start: int = 0
) -> None:
    """The app's dialog, whose outcome is shown on this screen."""

    def obeyed(query: str) -> list[Choice]:
        return [replace(choice, act=partial(screen.obey, choice.act)) for choice in choices(query)]

    screen.app.pick(title, obeyed, prompt, start)


def show_tab(screen: InspectorScreen, tab: Tab) -> None:
    screen.tab = tab


def next_tab(screen: InspectorScreen, direction: int) -> None:
    screen.tab = cycled(list(Tab), screen.tab, direction)


def next_listing(screen: InspectorScreen) -> None:
    screen.show_listing(cycled(listings(_reading(screen)), screen.listing, 1))
    screen.tab = Tab.VALUES


def go_to(screen: InspectorScreen, index: Index) -> None:
    if len(index) == len(screen.plane.shape):
        screen.plane = screen.plane.at(index)


def move(screen: InspectorScreen, down: int, right: int) -> None:
    """By elements or, on a shrunk heat map, by its cells. By axis, up and down choose the axis."""
    plane = screen.plane
    if screen.side is None:
        return
    if screen.tab is Tab.AXES:
        if (axis := charted_axis(plane)) is not None:
            axis = beside(long_axes(plane), axis, down)
            screen.plane = replace(plane, charted=axis).placed(axis, plane.cursor[axis] + right)
        return
    bins: tuple[int, ...] = plane.size
    if screen.tab is Tab.MAPS:
        shown = [pane for pane in screen.board.maps if pane.display]
        bins = shown[-1].bins(plane)
    cell = (
        bin_start(clamped(bin_of(at, size, count) + by, count), size, count) if by else at
        for at, size, count, by in zip(plane.cell, plane.size, bins, (down, right), strict=True)
    )
    screen.plane = plane.on(*cell)


def page(screen: InspectorScreen, direction: int) -> None:
    move(screen, direction * screen.board.grid.page, 0)


def corner(screen: InspectorScreen, *, last: bool) -> None:
    screen.plane = screen.plane.on(*(screen.plane.size if last else (0, 0)))


def next_slice(screen: InspectorScreen, direction: int) -> None:
    plane = screen.plane
    if plane.sliced is None:
        raise GraphdbgError("The whole tensor is in view: it has no other slice.")
    index = (plane.cursor[plane.sliced] + direction) % plane.shape[plane.sliced]
    screen.plane = plane.placed(plane.sliced, index)


def turn(screen: InspectorScreen, change: Callable[[Plane], Plane]) -> None:
    screen.plane = change(screen.plane)


def worst(screen: InspectorScreen) -> None:
    reading = _reading(screen)
    if reading.worst is None:
        raise GraphdbgError("No element stands out.")
    if reading.difference is None:
        screen.show_listing(listings(reading)[0])
    go_to(screen, reading.worst)


def ask_index(screen: InspectorScreen) -> None:
    shape = screen.plane.shape
    if screen.side is None or not shape:
        raise GraphdbgError("There are no elements to choose from.")

    def choices(query: str) -> list[Choice]:
        """The numbers are for the last axes. A negative one counts from the end."""
        typed = [int(number) for number in re.findall(r"-?\d{1,20}", query)]
        if len(typed) > len(shape):
            return []
        index = [*screen.plane.cursor[: len(shape) - len(typed)], *typed]
        if not all(-size <= at < size for at, size in zip(index, shape, strict=True)):
            return []
        place = tuple(at % size for at, size in zip(index, shape, strict=True))
        return [Choice(subscript(place), partial(go_to, screen, place))]

    pick(screen, "Go to an element", choices, f"An index within {subscript(shape)}")


def choose_value(screen: InspectorScreen) -> None:
    """The values in view on the main screen come first, then all others of the graph."""
    graph = screen.debuggee.cursor.seek(screen.subject.span[1])
    pairs = pairs_in_view(screen.app)
    listed = {new for _, new in pairs}
    others = dict.fromkeys([*graph.named_outputs.values(), *graph.values()])
    pairs += [(None, value) for value in others if value.name and value not in listed]

    def words(pair: Pair) -> tuple[str, str, str]:
        value = pair[1] or pair[0]
        assert value is not None
        origin = "constant" if value.const else "input"
        return value.name, value.producer.op.type if value.producer else origin, str(value.fact)

    def choice(pair: Pair) -> Choice:
        name, origin, fact = words(pair)
        act = partial(screen.look_at, pair=pair, item=0, to_worst=True)
        return Choice(line(tail(name, _LONGEST_NAME), (f"  {origin}", "dim")), act, (fact, "shape"))

    def choices(query: str) -> list[Choice]:
        found = (pair for pair in pairs if has_words(" ".join(words(pair)), query))
        return [choice(pair) for pair in islice(found, MOST_CHOICES)]

    pick(screen, "Inspect a value", choices, "A name, an operator or a shape")


def choose_probe(screen: InspectorScreen) -> None:
    report, subject = screen.debuggee.report, screen.subject
    assert report is not None
    result = screen.debuggee.results.get(subject.span[1])

    def choice(probe: Probe) -> Choice:
        exposes = result is not None and probe.name in result.exposed_by
        aside = ("✗ exposes this step", "wrong") if exposes else ""
        return Choice(probe.name, partial(screen.look_at, probe=probe, to_worst=True), aside)

    probes: Sequence[Probe] = report.probes
    start = probes.index(subject.probe)
    pick(screen, "Probe", among([*map(choice, probes)]), "Which inputs", start)


def toggle_first(screen: InspectorScreen) -> None:
    if screen.subject.span[0] == 0:
        raise GraphdbgError("No graph is earlier than the one that this is compared with.")
    screen.look_at(against_first=not screen.subject.against_first)


def toggle_real(screen: InspectorScreen) -> None:
    if not _reading(screen).is_quantised:
        raise GraphdbgError("No node gives this value a scale and a zero point.")
    screen.look_at(real=not screen.subject.real)


def next_item(screen: InspectorScreen, direction: int) -> None:
    if not (items := _reading(screen).items):
        raise GraphdbgError("This value is no sequence with items.")
    screen.look_at(item=(screen.subject.item + direction) % items, to_worst=True)


def save(screen: InspectorScreen) -> None:
    reading = _reading(screen)
    tensors: dict[str, Array | Derived] = {
        side.label: side.array for side in reading.sides[::-1] if side.array is not None
    }
    if reading.difference and all(map(is_numeric, reading.arrays)):
        tensors["difference"] = Derived(subtracted, *reading.arrays)
    if not (tensors and reading.lead.value):
        raise GraphdbgError("There is no tensor to save.")
    stem = re.sub(r"[^\w.]+", "_", reading.lead.value.name)[-_LONGEST_NAME:].strip("._") or "tensor"

    def choices(query: str) -> list[Choice]:
        found = []
        for label, tensor in tensors.items():
            name = query.strip() or f"{stem}-step{reading.after.step}"
            name = name if name.lower().endswith(".npy") else f"{name}-{label}.npy"
            what = (
                "after − before" if isinstance(tensor, Derived) else f"{label}, {describe(tensor)}"
            )
            found.append(file_choice(name, what, partial(_save, screen, name, tensor)))
        return found

    pick(screen, "Save as .npy", choices, "A file name")


def _save(screen: InspectorScreen, name: str, tensor: Array | Derived) -> None:
    path, protected = typed_path(name), screen.debuggee.trace.files

    def write(progress: Progress) -> None:
        progress("Saving", 0, None)
        save_npy(path, tensor.whole(progress) if isinstance(tensor, Derived) else tensor, protected)

    def report(message: tuple[str, str]) -> None:
        """On the main screen, if the user has gone back to it meanwhile."""
        (screen.say if screen.is_attached else app.say)(message)

    app = screen.app
    app.jobs.start(
        f"export {path}",
        write,
        lambda _: report((f"Wrote {path}.", "text")),
        lambda error: report((str(error), "wrong")),
    )


def _reading(screen: InspectorScreen) -> Reading:
    if screen.reading is None:
        raise GraphdbgError("The tensors are not there yet.")
    return screen.reading
