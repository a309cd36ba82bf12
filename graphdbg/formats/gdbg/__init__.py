"""Saved traces. A `.gdbg` file holds data only, so it opens without the rules or the optimiser."""

from graphdbg.formats.gdbg.reader import Saved, load_trace
from graphdbg.formats.gdbg.writer import save_trace

__all__ = ["Saved", "load_trace", "save_trace"]
