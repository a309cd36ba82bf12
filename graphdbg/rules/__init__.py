"""The built-in rules, one small file for each family. `sets` gives their order."""

from graphdbg.rules.selection import RuleSpec, load_rules, select_rules
from graphdbg.rules.sets import CLEANUP, DEFAULT, EXPAND, RULES, SETS

__all__ = [
    "CLEANUP",
    "DEFAULT",
    "EXPAND",
    "RULES",
    "SETS",
    "RuleSpec",
    "load_rules",
    "select_rules",
]
