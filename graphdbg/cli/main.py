"""The entry point: picks the command, and turns every way to end into an exit status."""

from __future__ import annotations

import argparse
import codecs
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from graphdbg.cli.parser import DEFAULT_COMMAND, make_parser
from graphdbg.errors import GraphdbgError
from graphdbg.text import printable

BAD_INPUT = 2
# As a shell reports a process that the signal ended.
INTERRUPTED, PIPE_CLOSED = 128 + 2, 128 + 13


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = make_parser()
    first = words[0] if words else ""
    if first in parser.commands:
        return parser.commands[first].parse_intermixed_args(words[1:])
    if first in ("-h", "--help", "help", "--version"):
        parser.parse_args(["--help" if first == "help" else first])
    if first.isalpha() and not Path(first).exists():
        import difflib

        for command in difflib.get_close_matches(first, parser.commands, n=1, cutoff=0.75):
            raise GraphdbgError(f"unknown command {first!r}: did you mean {command!r}?")
    return parser.commands[DEFAULT_COMMAND].parse_intermixed_args(words)


def main(words: Sequence[str] | None = None) -> int:
    try:
        args = parse(sys.argv[1:] if words is None else words)
        status: int = importlib.import_module(f"graphdbg.cli.commands.{args.command}").run(args)
        sys.stdout.flush()
    except GraphdbgError as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except BrokenPipeError:
        return PIPE_CLOSED
    except OSError as error:
        return _fail(f"{error.filename or 'cannot go on'}: {error.strerror or error}")
    except MemoryError:
        return _fail("out of memory: try smaller sizes, with --dim")
    return status


def _fail(message: str, status: int = BAD_INPUT) -> int:
    with suppress(OSError):  # The status must get through even if the message cannot.
        print("graphdbg:", printable(message), file=sys.stderr)
    return status


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    """Stand-ins for signs that the output cannot encode. A "?" for ✓ would read as unchecked."""
    from graphdbg.draw.glyphs import to_ascii

    assert isinstance(error, UnicodeEncodeError)
    return to_ascii(error.object[error.start : error.end]), error.end


def run() -> None:
    """`main` as a process of its own."""
    # Graphs are millions of small objects that live to the end. Looking for cycles finds none.
    gc.set_threshold(200_000, 50, 1000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    nowhere = Path(os.devnull).open("r+", encoding="utf-8")  # noqa: SIM115
    for name in ("stdin", "stdout", "stderr"):
        setattr(sys, name, getattr(sys, name) or nowhere)
    codecs.register_error("in_ascii", _in_ascii)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="in_ascii")
    status = main()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Python would try again on its way out, and print a traceback.
            os.dup2(nowhere.fileno(), stream.fileno())
    gc.freeze()
    sys.exit(status)
