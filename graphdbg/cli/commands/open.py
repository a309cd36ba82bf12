"""The bare command: the terminal UI, or the summary of `check` where there is no terminal."""

from __future__ import annotations

import sys
from argparse import Namespace

from graphdbg.cli.common import open_source


def run(args: Namespace) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        from graphdbg.cli.commands import check

        return check.run(Namespace(**vars(args), json=False))
    open_source(args).ui(args.step, args.theme, args.ascii)
    return 0
