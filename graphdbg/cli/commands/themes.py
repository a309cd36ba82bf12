"""`graphdbg themes`"""

from __future__ import annotations

from argparse import Namespace

from rich.console import Console
from rich.segment import Segment
from rich.style import Style

from graphdbg.cli.common import tell
from graphdbg.draw import Look, Mark, Status, load_theme, make_look, remember_theme, theme_names
from graphdbg.draw.console import Line, print_lines
from graphdbg.text import printable

_SAMPLES = [
    *((status.sign.strip(), status.role) for status in Status if status.sign),
    *((mark.glyph, mark.role) for mark in (Mark.MATCHED, Mark.MISSED, Mark.WRONG)),
]


def run(args: Namespace) -> int:
    if args.theme:
        remember_theme(args.theme)
        tell(f"the theme is now {load_theme().name}")
        return 0
    current = load_theme()
    themes = [load_theme(name) for name in theme_names()]
    chosen = [(t.name, t.colors) == (current.name, current.colors) for t in themes]
    rows = [*zip(themes, chosen, strict=True), *([] if any(chosen) else [(current, True)])]
    width = max(len(theme.name) for theme, _ in rows)
    print_lines(Console(), [_row(make_look(theme), in_use, width) for theme, in_use in rows])
    return 0


def _row(look: Look, in_use: bool, width: int) -> Line:
    theme = look.theme
    paper = Style(bgcolor=theme.colors["background"]) if look.color else None
    name = f"{'*' if in_use else ' '} {printable(theme.name):<{width}}  "
    samples = [Segment(look.text(f" {sign} "), look.style(role) + paper) for sign, role in _SAMPLES]
    description = Segment(look.text(f"  {printable(theme.description)}"))
    return [Segment(look.text(name), Style(bold=in_use)), *samples, description]
