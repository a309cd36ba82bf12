"""What the commands share: opening the source, showing progress, and printing."""

from __future__ import annotations

import json
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from graphdbg.progress import Progress, silent
from graphdbg.session import Session, open_session
from graphdbg.text import printable

# Short work shows no progress at all. A log gets a line now and then, not a moving one.
_TERMINAL_DELAY, _TERMINAL_INTERVAL, _LOG_INTERVAL = 0.5, 0.1, 10.0


def open_source(args: Namespace) -> Session:
    """The session that the arguments name, with its first graph only."""
    return open_session(
        *(args.source or ["llama"]),
        rules=",".join(args.rules) if args.rules else None,
        skip=",".join(args.skip),
        tool=args.tool,
        level=args.level,
        time_limit=args.time_limit,
        batchify=args.batchify,
        shared=args.shared,
        inputs=args.inputs or None,
        dims=dict(args.dim),
    )


def recorded(args: Namespace, progress: Progress = silent) -> Session:
    session = open_source(args)
    session.record(progress)
    return session


@contextmanager
def progress_line() -> Iterator[Progress]:
    """Progress on standard error. Print results after the block, when the line is gone."""
    moving = sys.stderr.isatty()
    due = time.monotonic() + (_TERMINAL_DELAY if moving else _LOG_INTERVAL)
    shown = False

    def report(activity: str, done: int, total: int | None) -> None:
        nonlocal due, shown
        if time.monotonic() >= due:
            due = time.monotonic() + (_TERMINAL_INTERVAL if moving else _LOG_INTERVAL)
            text = f"{printable(activity)[:50]}: {done:,}" + (f" of {total:,}" if total else "")
            sys.stderr.write(f"\r{text}\x1b[K" if moving else f"{text}\n")
            sys.stderr.flush()
            shown = True

    try:
        yield report
    finally:
        if moving and shown:
            sys.stderr.write("\r\x1b[K")
            sys.stderr.flush()


def print_json(data: Any) -> None:
    print(json.dumps(data, allow_nan=False, indent=2 if sys.stdout.isatty() else None))


def tell(message: str) -> None:
    """A remark that is no result."""
    print(printable(message), file=sys.stderr)
