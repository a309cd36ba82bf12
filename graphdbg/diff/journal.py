"""Records the diff's patches as steps, each with a description, and keeps names unique."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphdbg.diff.descriptions import Description, describe
from graphdbg.graph import Change, Patch, Value
from graphdbg.graph.names import Names
from graphdbg.trace import RuleInfo, Step, Trace


class Journal:
    """With a `rule`, every step goes under it; without, under a name for what the step does."""

    def __init__(self, trace: Trace, rule: RuleInfo | None, origin: str) -> None:
        self.trace, self.graph, self.rule, self.origin = trace, trace.last, rule, origin
        self.steps: list[Step] = []
        self._named = set(self.graph.values())
        self._retired: set[Value] = set()
        self._value_names = Names(value.name for value in self._named)
        self._node_names = Names(node.name for node in self.graph.nodes)

    def has_retired(self, constant: Value) -> bool:
        """Whether `constant` has left the graph, so that its name may be another's by now."""
        return constant in self._retired

    def record(
        self,
        patch: Patch,
        description: Description | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> None:
        # Only applying a patch tells what it removes, and a step cannot change once it is recorded.
        change = self.graph.apply(patch)
        self._pass_on_names(change)
        name, title, changes = description or describe(change, self.graph)
        self.graph.undo(change)
        if self.rule:
            title = title or name
        if self.origin:
            title = f"{title or name} (in {self.origin})"
        details = {**(details or {}), **({"changes": list(changes)} if changes else {})}
        rule = self.rule or RuleInfo(name, doc="A difference between two models.")
        self.steps.append(self.trace.record(rule, patch, title=title, details=details))

    def _pass_on_names(self, change: Change) -> None:
        """What is added keeps the name that it has in its file, unless that is still in use."""
        read = [*change.previous.values(), *(v for vs in change.removed.values() for v in vs if v)]
        gone = {value for value in read if value.const and not self.graph.uses(value)}
        self._retired |= gone
        gone.update(value for node in change.removed for value in node.outputs)
        self._value_names.taken.difference_update(value.name for value in gone)
        self._node_names.taken.difference_update(node.name for node in change.removed)
        for node in change.added:
            node.name = node.stem = self._node_names.fresh(node.name)
        made = [value for node in change.added for value in node.outputs if value.name]
        for value in (*made, *(tap for tap in change.patch.taps if tap.const)):
            if value not in self._named and not change.patch.interface:
                value.name = self._value_names.fresh(value.name)
            self._named.add(value)
        if change.patch.interface:
            self._value_names.taken.update(value.name for value in change.patch.taps)
            self._value_names.taken.update(value.name for value in self.graph.inputs)
