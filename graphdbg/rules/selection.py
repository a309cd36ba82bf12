"""From what a user writes after --rules and --skip to rule sets."""

from __future__ import annotations

import importlib
import runpy
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TypeAlias

from graphdbg.errors import GraphdbgError, describe_error, unknown_name
from graphdbg.rewrite import Rule, RuleSet
from graphdbg.rules.sets import RULES, SETS

# The name of a rule or a set, the path of a Python file, or the thing itself.
RuleSpec: TypeAlias = str | Path | Rule | RuleSet


def is_rule_file(spec: RuleSpec) -> bool:
    return isinstance(spec, Path) or (isinstance(spec, str) and spec.lower().endswith(".py"))


def select_rules(specs: Iterable[RuleSpec], skip: Iterable[str] = ()) -> list[RuleSet]:
    """Each set starts a new stage; single rules and files join the stage that they follow.

    A rule takes the place of an earlier one of the same name in its stage.
    """
    stages: list[tuple[str, dict[str, Rule]]] = []
    for spec in specs:
        if isinstance(spec, str) and spec in SETS:
            spec = SETS[spec]
        if isinstance(spec, RuleSet):
            stages.append((spec.name, {rule.name: rule for rule in spec.rules}))
            continue
        if not stages:
            stages.append(("chosen", {}))
        stages[-1][1].update({rule.name: rule for rule in _rules_of(spec)})
    known = {*RULES, *SETS, *(name for _, rules in stages for name in rules)}
    skipped: set[str] = set()
    for name in skip:
        if name not in known:
            raise unknown_name("rule", name, known)
        skipped |= {rule.name for rule in SETS[name].rules} if name in SETS else {name}
    return [
        RuleSet(name, tuple(rule for rule in rules.values() if rule.name not in skipped))
        for name, rules in stages
    ]


def _rules_of(spec: str | Path | Rule) -> list[Rule]:
    if isinstance(spec, Rule):
        return [spec]
    if isinstance(spec, Path) or is_rule_file(spec):
        return load_rules(Path(spec))
    if spec not in RULES:
        raise unknown_name("rule", spec, [*RULES, *SETS])
    return [RULES[spec]]


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Like a script, a rules file can import its neighbours. They too are read anew each time."""
    loaded, dont_write_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    # Python would not notice a second edit within the same second.
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = dont_write_bytecode
        for name in set(sys.modules) - loaded:
            package = name.partition(".")[0]
            if package not in loaded and PathFinder.find_spec(package, [str(folder)]):
                del sys.modules[name]


def load_rules(path: Path) -> list[Rule]:
    """Run a Python file, anew each time, and give the rules that it holds, in their order."""
    if not path.is_file():
        raise GraphdbgError(f"cannot read the rules in {path}: there is no such file")
    try:
        with _importing_from(path.resolve().parent):
            namespace = runpy.run_path(str(path))
    except SyntaxError as error:
        place = f"{error.filename or path}:{error.lineno or 1}"
        raise GraphdbgError(f"{place}: syntax error: {error.msg}") from None
    except (Exception, SystemExit) as error:  # The user's own code may raise anything.
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f":{frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise GraphdbgError(f"{path}{''.join(lines[-1:])}: {describe_error(error)}") from None
    rules = [item for item in namespace.values() if isinstance(item, Rule)]
    if not rules:
        raise GraphdbgError(f"{path} defines no rule: put @rule(...) above a function")
    return list(dict.fromkeys(rules))
