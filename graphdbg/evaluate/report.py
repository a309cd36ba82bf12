"""What checking finds."""

from enum import StrEnum


class Verdict(StrEnum):
    SAME = "same"
    CLOSE = "close"
    DIFFERS = "differs"
    INVALID = "invalid"
    UNCHECKED = "unchecked"
