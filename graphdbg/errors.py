"""The one exception that means "bad input", and wording that its messages share."""

from __future__ import annotations

from collections.abc import Iterable


class GraphdbgError(Exception):
    """Bad input or usage. The message names the cause; the command line prints it and exits 2."""


def describe_error(error: BaseException) -> str:
    """The message, after the type of the error unless it is one of ours."""
    return str(error) if isinstance(error, GraphdbgError) else f"{type(error).__name__}: {error}"


def unknown_name(kind: str, name: str, known: Iterable[str]) -> GraphdbgError:
    """The error for a misspelt rule, symbol, input and so on, with the nearest real name."""
    import difflib

    names = sorted(known)
    by_lower_case = {candidate.lower(): candidate for candidate in names}
    if nearest := difflib.get_close_matches(name.lower(), by_lower_case, n=1):
        advice = f"did you mean {by_lower_case[nearest[0]]!r}?"
    elif not names:
        advice = "there are none"
    else:
        advice = "choose from " + ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    return GraphdbgError(f"unknown {kind} {name!r}: {advice}")
