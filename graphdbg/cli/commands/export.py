"""`graphdbg export`"""

from __future__ import annotations

from argparse import Namespace

from graphdbg.cli.common import progress_line, recorded, tell
from graphdbg.exporting import kind_of


def run(args: Namespace) -> int:
    kind_of(args.output)  # Refuses an unknown extension before the work is done.
    with progress_line() as progress:
        session = recorded(args, progress)
        session.export(
            args.output, args.step, whole=args.whole, theme=args.theme, progress=progress
        )
    tell(f"wrote {args.output}")
    return 0
