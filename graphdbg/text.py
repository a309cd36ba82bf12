"""Wording that every view shares."""

from __future__ import annotations


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that a name cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(count: int, noun: str, plural: str = "") -> str:
    """ "1 step", "1,204 steps"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
