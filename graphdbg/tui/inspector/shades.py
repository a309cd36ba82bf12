"""How numbers become the cells of a heat map: colours, or characters where there are none."""

from __future__ import annotations

from functools import cache

import numpy as np
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.color import Color

from graphdbg.draw import Look
from graphdbg.evaluate.measures import Span
from graphdbg.graph import Array
from graphdbg.tui.bars import figure
from graphdbg.tui.text import joined, line

# A shade is a level from 0 to TOP, or one of the three after it.
TOP = 32
NAN, INFINITE, MASK = range(TOP + 1, TOP + 4)

_ODD = {NAN: ("NaN", "blocker"), INFINITE: ("inf", "text"), MASK: ("mask", "edge")}
_RAMP, _ASCII_RAMP = "·░▒▓█", ".:-=+*#@"
_LONGEST_RAMP = 16


class Shades:
    """A scale over `span`. That of errors sets the least error apart from none at all."""

    def __init__(self, look: Look, span: Span, *, errors: bool = False) -> None:
        self.look, self.errors, self.span = look, errors, span
        self.is_signed = span.low < 0 < span.high
        if self.is_signed:
            self.span = Span(-span.reach, span.reach)
        self._colors = [*map(self._color, range(TOP + 1))]
        self._colors += [look.theme.colors[role] for _, role in _ODD.values()]
        ramp = _ASCII_RAMP if look.ascii else _RAMP
        steps = np.linspace(0, len(ramp) - 1, TOP + 1)
        self._glyphs = [ramp[int(step)] for step in (np.ceil if errors else np.round)(steps)]
        self._glyphs += [name[0].upper() for name, _ in _ODD.values()]

    @property
    def has_halves(self) -> bool:
        """Whether a cell can show two numbers, one above the other."""
        return self.look.color and not self.look.ascii

    def of(self, numbers: Array, cutoff: float = np.inf) -> Array:
        """The shade of each number. From `cutoff` on they are mask values."""
        shares = self.span.share(np.nan_to_num(numbers))
        if self.errors:
            levels = np.maximum(np.ceil(shares * TOP), numbers > 0)
        else:
            levels = np.round(shares * TOP)
        odd = [np.isnan(numbers), np.isinf(numbers), np.abs(numbers) >= cutoff]
        return np.select(odd, list(_ODD), levels).astype(np.uint8)

    def cells(self, upper: int, lower: int, count: int = 1) -> Segment:
        """`count` cells. Where there are no halves, only `upper` is seen."""
        if self.has_halves:
            glyph = " " if upper == lower else "▀"
            return Segment(glyph * count, _style(self._colors[upper], self._colors[lower]))
        style = _style(None, self._colors[upper]) if self.look.color else None
        return Segment(self._glyphs[upper] * count, style)

    def marked(self, shade: int) -> Segment:
        """The cell of the cursor, which still shows its shade."""
        if self.has_halves:
            ground, colors = self._colors[shade], self.look.theme.colors
            inks = colors["text"], colors["background"]
            ink = max(inks, key=lambda ink: abs(_brightness(ink) - _brightness(ground)))
            return Segment("+", _style(ink, ground) + Style(bold=True))
        return Segment(self._glyphs[shade], Style(bold=True, underline=True))

    def scale(self, width: int) -> Text:
        low, high = (figure(end, 3) for end in self.span)
        count = max(min(width - len(low) - len(high) - 2, _LONGEST_RAMP), 2)
        shades = np.linspace(0, TOP, count).astype(int)
        return line((f"{low} ", "dim"), *map(self._swatch, shades), (f" {high}", "dim"))

    def oddities(self, shades: Array) -> Text:
        """What the shades that are off the scale mean, of those that occur."""
        return joined(
            line(self._swatch(shade), (f" {name}", "dim"))
            for shade, (name, _) in _ODD.items()
            if shade in shades
        )

    def _swatch(self, shade: int) -> Text:
        glyph, style, _ = self.cells(shade, shade)
        return Text.assemble((glyph, style or ""))

    def _color(self, level: int) -> str:
        blend, share = self.look.theme.blend, level / TOP
        if self.errors:
            if level == 0:
                return blend("surface", "border", 0.25)
            if share <= 0.5:
                return blend("surface", "heat_low", 0.3 + 1.4 * share)
            return blend("heat_low", "heat_high", 2 * share - 1)
        if self.is_signed:
            share = 2 * share - 1
        elif self.span.low < 0:
            share -= 1
        return blend("surface", "axis" if share < 0 else "constant", 0.06 + 0.94 * abs(share))


def _brightness(color: str) -> float:
    return Color.parse(color).brightness


@cache
def _style(color: str | None, background: str) -> Style:
    return Style(color=color, bgcolor=background)
