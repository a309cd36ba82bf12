"""Which rules there are to ask about, and which of them the user ran."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from graphdbg.errors import unknown_name
from graphdbg.rewrite import Rule, RuleSet
from graphdbg.rules import DEFAULT, EXPAND, RULES
from graphdbg.why.sites import is_part_of


class Roster:
    """`selected` are the rules that ran, in their order. `known` adds the other built-in ones."""

    def __init__(self, rule_sets: Iterable[RuleSet]) -> None:
        self._sets = list(rule_sets)
        self.selected = [rule for rule_set in self._sets for rule in rule_set.rules]
        self.known = RULES | {rule.name: rule for rule in self.selected}

    def named(self, name: str) -> Rule:
        if name not in self.known:
            raise unknown_name("rule", name, self.known)
        return self.known[name]

    def is_switched_off(self, rule: Rule) -> bool:
        """Whether the user chose the default set, and took this rule out of it."""
        chose_default = any(rule_set.name == DEFAULT.name for rule_set in self._sets)
        return chose_default and rule in DEFAULT.rules and rule not in self.selected

    def fusions(self) -> list[Rule]:
        return [rule for rule in dict.fromkeys(self.selected) if not rule.cleanup]

    def with_parts(self, rule: Rule) -> list[Rule]:
        """`rule`, after the fusions whose results its pattern holds."""
        return [*(part for part in self.fusions() if is_part_of(part, rule)), rule]

    def everything(self, without: Collection[str]) -> list[RuleSet]:
        """The default set in full, then what the user added to it."""
        default = [self.known[rule.name] for rule in DEFAULT.rules]
        stages = [default, *(s.rules for s in self._sets if not set(s.rules) <= set(default))]
        without = {*without, *(rule.name for rule in EXPAND.rules)}
        return [RuleSet("", tuple(r for r in rules if r.name not in without)) for rules in stages]
