"""An explanation as lines of styled text, for the command line and the panel alike."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

from graphdbg.draw import Look, Mark
from graphdbg.draw.prose import Labelled
from graphdbg.graph import Node
from graphdbg.text import counted, printable
from graphdbg.why.misses import Explanation, Fit, Group, Miss, Part, Tally
from graphdbg.why.phrases import listed

_MARKS = {Fit.MATCHED: Mark.MATCHED, Fit.FOREIGN: Mark.BLOCKER, Fit.MISMATCHED: Mark.WRONG}
_MOST_IN_FULL = 3


def miss_marks(miss: Miss) -> dict[Node, Mark]:
    """The nodes to draw for a miss, with a mark for each."""
    marks = dict.fromkeys(miss.matched, Mark.MATCHED) | {miss.node: Mark.MISSED}
    return marks | dict.fromkeys(miss.blockers, Mark.BLOCKER)


def report(explanation: Explanation, look: Look, *, in_full: bool = False) -> list[Text]:
    """The nearest few kinds of miss in full and the others in a line each, or else every miss."""
    groups = [Group((miss,)) for miss in explanation.misses] if in_full else explanation.groups
    shown = len(groups) if in_full else _MOST_IN_FULL
    blocks = [[_line(look, (note, "text")) for note in explanation.notes]]
    blocks += [describe(group.first, look, group.size) for group in groups[:shown]]
    blocks.append([_brief(group, look) for group in groups[shown:]])
    if not groups and not explanation.notes:
        blocks.append([_line(look, ("No near misses.", "good"))])
    blocks.append(list(_census(explanation.census, look)))
    return [line for block in blocks if block for line in (Text(), *block)][1:]


def describe(miss: Miss, look: Look, count: int = 1) -> list[Text]:
    """One miss in full. `count` is how many there are like it."""
    lines = [_heading(miss, look, count), _fact(look, "", (miss.reason, "blocker"))]
    if miss.parts:
        lines += [Text(), *_tree(miss.parts, look), Text()]
    facts = [
        ("pattern", miss.formula),
        ("in the way", ", ".join(miss.blocker_names)),
        ("broken by", f"step {miss.broken_by}" if miss.broken_by else ""),
        ("it fuses if", miss.respelling) if miss.respelling else ("to fix it", miss.hint),
        ("holds up", listed(f"{other.rule} at {other.name}" for other in miss.held_up())),
    ]
    return lines + [_fact(look, f"{label:<13}", (text, "text")) for label, text in facts if text]


def _fact(look: Look, label: str, text: tuple[str, str]) -> Text:
    return Labelled(_line(look, (f"  {label}", "dim")), _line(look, text))


def _heading(miss: Miss, look: Look, count: int) -> Text:
    others = f", and in {counted(count - 1, 'more place')}" if count > 1 else ""
    title = miss.rule + (f" ×{count}" if count > 1 else "")
    return _line(look, (title, "missed"), (f" at {miss.name}", "text"), (others, "dim"))


def _brief(group: Group, look: Look) -> Text:
    return _heading(group.first, look, group.size) + _line(
        look, (f": {group.first.reason}", "text")
    )


def _tree(parts: Sequence[Part], look: Look) -> Iterator[Text]:
    """The pattern on the left, and what is there on the right."""
    branches = list(_branches([part.depth for part in parts]))
    labels = [printable(part.pattern or "(not in the pattern)") for part in parts]
    width = max(cell_len(branch + label) for branch, label in zip(branches, labels, strict=True))
    founds = _without_scope([part.found for part in parts])
    for part, branch, label, found in zip(parts, branches, labels, founds, strict=True):
        mark = _MARKS[part.fit]
        padding = " " * (width - cell_len(branch + label) + 3)
        yield Labelled(
            _line(look, (f"  {branch}", "edge"), (f"{mark.glyph} {label}{padding}", mark.role)),
            _line(look, (found, "dim" if part.fit is Fit.MATCHED else mark.role)),
        )


def _without_scope(texts: list[str]) -> list[str]:
    """Names such as /model/layers.0/mlp/Mul, less the start that they all share."""
    names = [text.partition(" ")[0] for text in texts if text.startswith("/")]
    scope = posixpath.commonpath(map(posixpath.dirname, names)) if names else "/"
    return texts if scope == "/" else [text.replace(f"{scope}/", "…/") for text in texts]


def _branches(depths: list[int]) -> Iterator[str]:
    """The lines in front of each row of a tree."""
    trunk: list[str] = []
    for row, depth in enumerate(depths):
        has_sibling = next((d for d in depths[row + 1 :] if d <= depth), -1) == depth
        yield "".join(trunk[1:depth]) + ("├─ " if has_sibling else "╰─ ") if depth else ""
        trunk[depth:] = ["│  " if has_sibling else "   "]


def _census(census: Sequence[Tally], look: Look) -> Iterator[Text]:
    tallies = [tally for tally in census if tally.fired or tally.missed or len(census) == 1]
    if not tallies:
        return
    width = max(len("rule"), *(len(tally.rule) for tally in tallies))
    yield _line(look, (f"{'rule':<{width}}  fired  missed", "dim"))
    for rule, fired, missed in tallies:
        counts = f"{rule:<{width}}  {fired:>5,}  {missed:>6,}"
        yield _line(look, (counts, "missed" if missed else "text"))


def _line(look: Look, *pieces: tuple[str, str]) -> Text:
    return Text.assemble(*((look.text(printable(text)), look.style(role)) for text, role in pieces))
