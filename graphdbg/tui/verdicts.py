"""How verdicts look. Each has a sign of its own, so that none rests on colour."""

from __future__ import annotations

from collections.abc import Iterable

from rich.text import Text

from graphdbg.evaluate import StepResult, Verdict
from graphdbg.tui.text import line, scientific

# From best to worst. None is a step that checking has not reached.
SIGNS: dict[Verdict | None, tuple[str, str]] = {
    **{verdict: (verdict.glyph, verdict.role) for verdict in Verdict if verdict.is_good},
    None: ("·", "dim"),
    **{verdict: (verdict.glyph, verdict.role) for verdict in Verdict if not verdict.is_good},
}


def worst_sign(verdicts: Iterable[Verdict | None]) -> tuple[str, str]:
    return SIGNS[max(set(verdicts), key=list(SIGNS).index)]


def badge(result: StepResult | None) -> Text:
    """ "≈ close 1.2e-7"."""
    if result is None:
        return line(("· pending", "dim"))
    sign, role = SIGNS[result.verdict]
    error = f" {scientific(result.error)}" if result.error else ""
    return line((f"{sign} {result.verdict}{error}", role))
