"""How long work reports on itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

# Called often, with what is being done, how much is done, and the total if that is known.
# The callback may raise to abandon the work.
Progress: TypeAlias = Callable[[str, int, int | None], None]


def silent(activity: str, done: int, total: int | None) -> None:
    """The progress callback that shows nothing."""
