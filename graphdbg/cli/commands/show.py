"""`graphdbg show`"""

from __future__ import annotations

from argparse import Namespace

from rich.console import Console
from rich.segment import Segment
from rich.style import Style

from graphdbg.cli.common import progress_line, recorded
from graphdbg.draw import Folding, Outline, make_look
from graphdbg.draw.console import picture_lines, print_lines, step_lines
from graphdbg.draw.steps import step_heading
from graphdbg.errors import GraphdbgError
from graphdbg.text import printable


def run(args: Namespace) -> int:
    if args.radius < 0:
        raise GraphdbgError(f"--radius must be 0 or more, not {args.radius}")
    look, console = make_look(args.theme, args.ascii), Console()
    with progress_line() as progress:
        trace = recorded(args, progress).trace
    index = trace.resolve(args.step)
    whole = args.whole or args.unfold or index == 0
    lines = [[Segment(look.text(step_heading(trace, index, whole=whole)), Style(bold=True))]]
    if index and (fault := trace.step(index).fault):
        lines.append([Segment(look.text(f"✗ {printable(fault)}"), look.style("wrong"))])
    lines.append([])
    if whole:
        folding, graph = Folding(flat=args.unfold), trace.graph_at(index)
        picture = Outline(trace.first).picture(graph, folding, width=console.width)
        lines += picture_lines(picture, look)
    else:
        lines += step_lines(trace.cursor(), index, args.radius, look, console.width)
    print_lines(console, lines)
    return 0
