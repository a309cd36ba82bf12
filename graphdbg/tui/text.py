"""Styled text. A style is the name of a role, which the look in use resolves when it is painted."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from rich.text import Text

from graphdbg.draw.prose import Labelled
from graphdbg.text import printable, short_exponent

# Plain text, text with its role, or text that is styled already.
Part: TypeAlias = str | tuple[str, str] | Text


FIELD_INDENT = 9


def line(*parts: Part) -> Text:
    """One line of text. Nothing in it is read as markup, and control characters are spelt out."""
    text = Text()
    for part in parts:
        if isinstance(part, Text):
            text.append_text(part)
        elif isinstance(part, str):
            text.append(printable(part))
        else:
            text.append(printable(part[0]), part[1])
    return text


def joined(parts: Iterable[Part], separator: str = "  ") -> Text:
    return line(separator).join(filter(None, map(line, parts)))


def paragraphs(text: str, role: str = "") -> list[Text]:
    """A docstring or a message, one Text per paragraph, so that it can be wrapped anew."""
    return [line((" ".join(part.split()), role)) for part in text.split("\n\n") if part.strip()]


def padded(part: Part, width: int) -> Text:
    """Exactly `width` cells: filled with spaces, or cut with an ellipsis."""
    text = line(part)
    text.truncate(max(width, 0), overflow="ellipsis", pad=True)
    return text


def spread(left: Part, right: Part, width: int) -> Text:
    """`left` and `right` at the two ends of `width` cells. Where both do not fit, `left` is cut."""
    end = line(right)
    return line(padded(left, width - end.cell_len), end)


def field(name: str, *parts: Part) -> Text:
    return Labelled(line((name.ljust(FIELD_INDENT), "dim")), line(*parts))


def key_hint(key: str, meaning: str) -> Text:
    """ "n next". A click on it presses the key."""
    text = line((key, "key"), (f" {meaning}", "dim"))
    text.apply_meta({"key": key})
    return text


def step_link(index: int) -> Text:
    """ "step 12", which a click goes to."""
    text = line((f"step {index}", "link"))
    text.apply_meta({"step": index})
    return text


def tail(name: str, width: int) -> str:
    """The end of a long name, which is the part that tells it from its neighbours."""
    return name if len(name) <= width else "…" + name[len(name) - width + 1 :]


def short_module(module: str, width: int) -> str:
    """As much of "model.layers.17.mlp" as fits, with the layer's number if it has one."""
    parts = module.split(".")
    numbered = next((index for index, part in enumerate(parts) if part.isdecimal()), 1)
    parts = parts[max(numbered - 1, 0) :]
    starts = (".".join(parts[:count]) for count in range(len(parts), 0, -1))
    return next((s for s in starts if len(s) <= width and ("." in s or s == module)), "")


def scientific(number: float) -> str:
    """ "1.2e-7": short, and of one shape for all sizes."""
    return short_exponent(f"{number:.1e}")
