"""What a trace did to each node: fused it, rebuilt it, or left it alone."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from graphdbg.evaluate.declared import is_batchify
from graphdbg.graph import Node
from graphdbg.rewrite import Rule
from graphdbg.rules.expand import expand_fused
from graphdbg.trace import Step, Trace
from graphdbg.trace.lineage import Lineage


class Fates:
    """`end` is the step to ask about: the last, short of a closing `expand` or batchify."""

    def __init__(self, trace: Trace, rules: Iterable[Rule]) -> None:
        self.trace, self.lineage = trace, Lineage(trace)
        self._fusions = {rule.name for rule in rules if not rule.cleanup}
        self._rebuilt: dict[int, dict[tuple[str, str], Node]] = {}
        self.end = len(trace)
        for step in reversed(trace.steps):
            if self.is_fusion(step):
                break
            if step.rule == expand_fused.name or is_batchify(step):
                self.end = step.index - 1

    def is_fusion(self, step: Step) -> bool:
        return step.rule in self._fusions and not step.fault

    def remover(self, node: Node) -> Step | None:
        index = self.lineage.removed_by(node)
        return self.trace.steps[index - 1] if index and index <= self.end else None

    def maker(self, node: Node) -> Step | None:
        index = self.lineage.made_by(node)
        return self.trace.step(index) if index else None

    def fusion_making(self, node: Node) -> Step | None:
        """The step that made `node`, if that is a fusion."""
        step = self.maker(node)
        return step if step and self.is_fusion(step) else None

    def is_fused(self, node: Node) -> bool:
        """Whether a fusion took `node`, or what a clean-up rebuilt it as."""
        step = self.remover(self._last_form(node))
        return step is not None and self.is_fusion(step)

    def survives(self, node: Node) -> bool:
        """Whether the last graph still does its work with an operator of its own."""
        return self.remover(self._last_form(node)) is None

    def _last_form(self, node: Node) -> Node:
        while (step := self.remover(node)) and not self.is_fusion(step):
            if step.index not in self._rebuilt:
                added = step.change.added
                self._rebuilt[step.index] = {(n.op.kind, s): n for n in added for s in (n.stem, "")}
            rebuilt, kind = self._rebuilt[step.index], node.op.kind
            heir = rebuilt.get((kind, node.stem)) or rebuilt.get((kind, ""))
            if heir is None or heir in step.change.removed:
                break
            node = heir
        return node

    def firing(self, rule: Rule, node: Node) -> Step | None:
        """The step in which `rule` replaced `node`, or an earlier or later form of it."""
        return self._firings.get((rule.name, node.stem))

    @cached_property
    def _firings(self) -> dict[tuple[str, str], Step]:
        return {
            (step.rule, node.stem): step
            for step in reversed(self.trace.steps)
            if not step.fault
            for node in (*step.change.removed, *filter(None, [root_of(step)]))
        }

    def merged_into(self, node: Node) -> list[Node]:
        """The nodes of the first graph, and of its own kind, that clean-ups made `node` from."""
        step = self.maker(node)
        if step is None or not self.trace.rules[step.rule].cleanup:
            return []
        return [old for old in self.lineage.history(node).origins if old.op.kind == node.op.kind]

    def steps_touching(self, node: Node) -> set[int]:
        history = self.lineage.history(node)
        steps = (history.made_by, *history.earlier, *history.rewired_by, history.removed_by)
        return set(filter(None, steps))


def root_of(step: Step) -> Node | None:
    """The node whose result a step replaces."""
    return next((old.producer for old in step.change.previous.values() if old.producer), None)
