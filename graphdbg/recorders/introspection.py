"""What a tool written in Python says about its own passes."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import Any

from graphdbg.trace import RuleInfo


def rule_info(name: str, code: Any, formula: str = "") -> RuleInfo:
    """The pass `name`, with the documentation and the source of a function or a class."""
    code = inspect.unwrap(code)
    doc = inspect.cleandoc(code.__doc__ or "").partition("\n\n")[0]
    try:
        lines, first = inspect.getsourcelines(code)
    except OSError:
        return RuleInfo(name, doc, formula)
    file = Path(*code.__module__.split(".")).with_suffix(".py")
    if Path(inspect.getfile(code)).name == "__init__.py":
        file = file.with_suffix("") / "__init__.py"
    return RuleInfo(name, doc, formula, f"{file.as_posix()}:{first}", "".join(lines))
