"""Patterns, the matcher and the driver. The rules themselves are in `graphdbg.rules`."""

from graphdbg.rewrite.driver import apply_rules, rewrite
from graphdbg.rewrite.match import Match, Refusal
from graphdbg.rewrite.patterns import about, const, either, number, optional, var, variables
from graphdbg.rewrite.rule import Rule, RuleSet, rule

__all__ = [
    "Match", "Refusal", "Rule", "RuleSet", "about", "apply_rules", "const", "either", "number",
    "optional", "rewrite", "rule", "var", "variables",
]  # fmt: skip
