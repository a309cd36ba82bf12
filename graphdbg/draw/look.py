"""How things appear on one terminal: a theme, with or without colour, in Unicode or ASCII."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rich.style import Style

from graphdbg.draw.glyphs import to_ascii
from graphdbg.draw.themes import Theme, load_theme


@dataclass(frozen=True)
class Look:
    theme: Theme
    ascii: bool = False
    color: bool = True

    @cached_property
    def _styles(self) -> dict[str, Style]:
        if self.color:
            return {role: Style(color=color) for role, color in self.theme.colors.items()}
        return {role: Style(dim=role == "dim" or None) for role in self.theme.colors}

    def style(self, role: str) -> Style:
        return self._styles[role]

    def heat(self, level: float) -> Style:
        """The colour of an error, from 0 (least) to 1."""
        if not self.color:
            return Style()
        return Style(color=self.theme.blend("heat_low", "heat_high", min(max(level, 0), 1)))

    def text(self, text: str) -> str:
        return to_ascii(text) if self.ascii else text


def make_look(theme: Theme | str | Path | None = None, ascii: bool = False) -> Look:
    """The look that the arguments, the settings and the environment ask for."""
    ascii = ascii or os.environ.get("GRAPHDBG_ASCII", "") not in ("", "0")
    return Look(load_theme(theme), ascii, color=not os.environ.get("NO_COLOR"))
