"""A look, applied to Textual: its theme, the styles of text roles, and plain ASCII."""

from __future__ import annotations

from functools import cached_property

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Span, Text
from textual.color import Color
from textual.filter import LineFilter
from textual.theme import Theme

from graphdbg.draw import Look


def textual_theme(look: Look) -> Theme:
    """It is named for its colours: Textual restyles only when the name changes."""
    colors = look.theme.colors
    return Theme(
        f"graphdbg-{abs(hash(tuple(colors.items())))}",
        primary=colors["accent"],
        accent=colors["accent"],
        warning=colors["warning"],
        error=colors["wrong"],
        success=colors["good"],
        foreground=colors["text"],
        background=colors["background"],
        surface=colors["surface"],
        panel=colors["surface"],
        dark=look.theme.dark,
        variables={"border": colors["border"]} | {f"role-{r}": c for r, c in colors.items()},
    )


class Ink:
    """Turns text whose styles are roles into what a widget paints."""

    def __init__(self, look: Look) -> None:
        self.look = look
        self._console = Console(color_system=None)

    @cached_property
    def styles(self) -> dict[str, Style]:
        look = self.look
        surface = Style(bgcolor=look.theme.colors["selection"], bold=True)
        return {role: look.style(role) for role in look.theme.colors} | {
            "strong": Style(bold=True),
            "key": look.style("accent") + Style(bold=True),
            "link": look.style("accent") + Style(underline=True),
            "current": surface if look.color else Style(bold=True, reverse=True),
            "chosen": look.style("accent") + Style(bold=True, reverse=True),
        }

    def resolved(self, text: Text) -> Text:
        styles = self.styles
        spans = [
            Span(start, end, styles.get(style, style) if isinstance(style, str) else style)
            for start, end, style in text.spans
        ]
        return Text(text.plain, spans=spans)

    def segments(self, text: Text, width: int, *, current: bool = False) -> list[Segment]:
        """Exactly `width` cells of `text`; highlighted, if it is the `current` row."""
        text = self.resolved(text)
        text.truncate(width, overflow="ellipsis", pad=True)
        style = self.styles["current"] if current else None
        return list(Segment.apply_style(text.render(self._console), style))


class AsciiFilter(LineFilter):
    """Leaves only ASCII on the screen, borders included."""

    def __init__(self, look: Look) -> None:
        super().__init__()
        self._plain = look.text

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(self._plain(text), style) for text, style, _ in segments]
