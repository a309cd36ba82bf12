"""The Rule tab: what a step's rule does, why it pays, and how it is written."""

from __future__ import annotations

import textwrap
from functools import lru_cache

from rich.text import Text

from graphdbg.text import printable
from graphdbg.trace import RuleInfo
from graphdbg.tui.text import joined, line, paragraphs


@lru_cache(maxsize=64)
def describe_rule(rule: RuleInfo, dark: bool) -> tuple[Text, ...]:
    kind = "clean-up" if rule.cleanup else ""
    lines = [joined([(rule.name, "key"), (rule.formula, "strong"), (kind, "dim")])]
    lines += paragraphs(rule.doc)
    if rule.location:
        lines.append(line((rule.location, "dim")))
    if rule.source:
        lines += _highlighted(rule.source, dark)
    return tuple(lines)


def _highlighted(source: str, dark: bool) -> list[Text]:
    from rich.syntax import Syntax

    code = "\n".join(map(printable, textwrap.dedent(source).expandtabs().splitlines()))
    syntax = Syntax(code, "python", theme="ansi_dark" if dark else "ansi_light")
    return list(syntax.highlight(code).split())
