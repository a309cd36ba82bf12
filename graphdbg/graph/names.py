"""Unique names."""

from __future__ import annotations

from collections.abc import Iterable


class Names:
    """Hands out names that differ from all that it has seen."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._last_suffix: dict[str, int] = {}

    def fresh(self, wanted: str) -> str:
        name = wanted
        while name in self.taken:
            suffix = self._last_suffix[wanted] = self._last_suffix.get(wanted, 1) + 1
            name = f"{wanted}_{suffix}"
        self.taken.add(name)
        return name
