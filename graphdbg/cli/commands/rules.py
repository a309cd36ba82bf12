"""`graphdbg rules`"""

from __future__ import annotations

import dataclasses
from argparse import Namespace

from graphdbg.cli.common import print_json
from graphdbg.rewrite import Rule
from graphdbg.rules import EXPAND, RULES, select_rules
from graphdbg.text import printable


def run(args: Namespace) -> int:
    rules = list(select_rules([args.rule])[0].rules if args.rule else RULES.values())
    if args.json:
        print_json({"rules": [dataclasses.asdict(rule.info) for rule in rules]})
        return 0
    text = _in_full(rules[0]) if len(rules) == 1 else _listed(rules)
    print("\n".join(map(printable, text.split("\n"))))
    return 0


def _in_full(rule: Rule) -> str:
    info = rule.info
    return f"{info.name}: {info.formula}\n\n{info.doc}\n\n{info.location}\n\n{info.source.rstrip()}"


def _heading(rule: Rule) -> str:
    if rule in EXPAND.rules:
        return "The set `expand`"
    return "Clean-up and algebra" if rule.cleanup else "Fusions"


def _listed(rules: list[Rule]) -> str:
    width = max((len(rule.name) for rule in rules), default=0)
    sections: dict[str, list[str]] = {}
    for rule in sorted(rules, key=lambda rule: (rule in EXPAND.rules, rule.cleanup)):
        sections.setdefault(_heading(rule), []).append(f"  {rule.name:<{width}}  {rule.formula}")
    blocks = ["\n".join([heading, *lines]) for heading, lines in sections.items()]
    return "\n\n".join([*blocks, "`graphdbg rules NAME` shows why a rule pays, and its source."])
