"""Turns sites into misses: in words, under the user's own names, on the trace's last graph."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from graphdbg.graph import Node, Value
from graphdbg.rewrite import Rule
from graphdbg.rules import RULES
from graphdbg.trace import Step, Stop
from graphdbg.why.fates import Fates
from graphdbg.why.misses import Cause, Miss
from graphdbg.why.outline import parts_of
from graphdbg.why.phrases import listed, name_of
from graphdbg.why.roster import Roster
from graphdbg.why.sites import Site
from graphdbg.why.wording import Finding, findings, twin_of

_WORD = re.compile(r"[^\s,;]+")
# What a slip of the pen in a pattern looks like.
_SLIPS = frozenset({Cause.CONSTANT, Cause.OPERATOR, Cause.ATTRIBUTE, Cause.SOURCES})


class Answers:
    def __init__(self, fates: Fates, sequel: Fates, roster: Roster) -> None:
        self._fates, self._sequel, self._roster = fates, sequel, roster

    def miss(self, site: Site) -> Miss:
        found = findings(site) or [self._why_not_applied(site)]
        reason = "; ".join(finding.reason for finding in found)
        if site.left_out:
            left_out = listed(node.op.type for node in reversed(site.left_out))
            reason += f", so a smaller fusion fires, which leaves out the {left_out}"
        twins = filter(None, (twin_of(site, run) for run in site.runs))
        culprits = list(dict.fromkeys([*site.culprits, *twins]))
        if found[0].cause is Cause.TAKEN and site.broken_by:
            culprits = list(site.broken_by.change.added)
        miss = Miss(
            site.rule.name,
            self.in_last_graph(site.root) or site.root,
            reason,
            _remedy(site.rule, found),
            found[0].cause,
            site.rule.formula,
            self._all_in_last_graph(site.matched),
            self._all_in_last_graph(c for c in culprits if isinstance(c, Node)),
            self._names(culprits),
            parts_of(site),
            site.broken_by.index if site.broken_by else None,
            key=_without_names(reason, site),
            root_name=site.root.stem,
        )
        return replace(miss, followers=tuple(self._follower(s, miss) for s in site.followers))

    def _follower(self, site: Site, cause: Miss) -> Miss:
        miss = self.miss(site)
        return replace(
            miss,
            reason=f"it needs {cause.rule} at {cause.name} first, where {cause.reason}",
            hint=cause.hint,
            cause=Cause.UNFUSED_PART,
            blockers=cause.blockers,
            blocker_names=cause.blocker_names,
            broken_by=miss.broken_by or cause.broken_by,
            key=f"{cause.rule} {cause.key}",
        )

    def in_trace(self, node: Node) -> Node | None:
        """`node`, or the one that it would be made from if the trace went on."""
        return self._sequel.lineage.counterpart(node, 0)

    def in_last_graph(self, node: Node) -> Node | None:
        own = self.in_trace(node)
        return own and self._fates.lineage.counterpart(own, len(self._fates.trace))

    def _all_in_last_graph(self, nodes: Iterable[Node]) -> tuple[Node, ...]:
        return tuple(dict.fromkeys(filter(None, map(self.in_last_graph, nodes))))

    def _names(self, culprits: list[Node | Value]) -> tuple[str, ...]:
        """A node that clean-ups made from several of the user's has the names of them all."""
        names: list[str] = []
        for culprit in culprits:
            if isinstance(culprit, Node):
                for fates in (self._fates, self._sequel):
                    names += map(name_of, fates.merged_into(culprit))
            names.append(name_of(culprit))
        return tuple(dict.fromkeys(filter(None, names)))

    def _why_not_applied(self, site: Site) -> Finding:
        """The pattern is whole, or was, and the guards pass."""
        rule, trace = site.rule, self._fates.trace
        if rule not in self._roster.selected:
            return self._absent(rule, "the pattern is whole, but the rule")
        if site.broken_by:
            return _taken(site, site.broken_by)
        if trace.steps and (fault := trace.steps[-1].fault):
            reason = f"the pattern is whole, but the run stopped in step {len(trace)}: {fault}"
            return Finding(Cause.NOT_APPLIED, reason, "mend that first")
        for step in site.needs:
            if (needed := self._roster.known[step.rule]) not in self._roster.selected:
                return self._absent(needed, f"the pattern needs {needed.name} first, which")
        if trace.stop is Stop.FIXED_POINT and self._fates.trace.rules.get(rule.name):
            reason = "the pattern became whole only after the rule's set had finished"
            return Finding(Cause.NOT_APPLIED, reason, f"add {rule.name} at the end of --rules")
        reason = "the pattern is whole, but no step of this trace applies the rule"
        return Finding(Cause.NOT_APPLIED, reason, "run the rules on the last model of the trace")

    def _absent(self, rule: Rule, opening: str) -> Finding:
        if self._roster.is_switched_off(rule):
            hint = f"take {rule.name} out of --skip"
            return Finding(Cause.NOT_APPLIED, f"{opening} is switched off", hint)
        hint = f"add {rule.name} to --rules"
        return Finding(Cause.NOT_APPLIED, f"{opening} is not selected", hint)


def _taken(site: Site, step: Step) -> Finding:
    removed = [node.op.type for node in reversed(site.matched) if node in step.change.removed]
    made = listed(dict.fromkeys(node.op.type for node in step.change.added))
    if not removed:
        deed = "changed what its nodes read, or who reads them"
    elif made:
        deed = f"replaced its {listed(removed)} with {made}"
    else:
        deed = f"removed its {listed(removed)}"
    hint = f"run {site.rule.name} before {step.rule}, or match what {step.rule} leaves"
    return Finding(Cause.TAKEN, f"the pattern was whole until {step.rule} {deed}", hint)


def _without_names(reason: str, site: Site) -> str:
    """What stays the same from layer to layer."""
    values = [v for node, inputs in site.wiring.items() for v in (*inputs, *node.outputs) if v]
    roles = {
        name_of(named): named.op.type if isinstance(named, Node) else "a value"
        for named in (*values, *site.wiring, *site.culprits)
    }
    return _WORD.sub(lambda word: roles.get(word[0], word[0]), reason)


def _remedy(rule: Rule, found: list[Finding]) -> str:
    """A user's own pattern is likelier to be wrong than the model that it was written for."""
    hint = "; ".join(dict.fromkeys(finding.hint for finding in found if finding.hint))
    if rule in RULES.values() or not any(finding.cause in _SLIPS for finding in found):
        return hint
    return f"change the pattern at {rule.location()}; or, if the model is wrong, {hint}"
