"""`graphdbg completion`"""

from __future__ import annotations

from argparse import Namespace

import shtab

from graphdbg.cli.parser import make_parser


def run(args: Namespace) -> int:
    print(shtab.complete(make_parser(), shell=args.shell))
    return 0
