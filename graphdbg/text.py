"""Wording that every view shares."""

from __future__ import annotations

import re
from collections.abc import Iterable


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that a name cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(count: int, noun: str, plural: str = "") -> str:
    """ "1 step", "1,204 steps"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def tally(counts: Iterable[tuple[str, int]]) -> str:
    """ "Mul ×2, Add"."""
    return ", ".join(name if count == 1 else f"{name} ×{count}" for name, count in counts)


def node_change(before: int, after: int) -> str:
    """ "1,204 → 87 nodes"."""
    return f"{before:,} → {counted(after, 'node')}"


def short_exponent(number: str) -> str:
    """ "1e-7" for "1e-07", and "1e8" for "1e+08"."""
    return re.sub(r"e\+?(-?)0*(?=\d)", r"e\1", number)
