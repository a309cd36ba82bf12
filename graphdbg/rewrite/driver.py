"""Applies rules to a fixed point, recording each patch as a step.

The first rule that has nodes left to look at goes next, and looks at them all, in graph order.
So the earlier rules are always at their fixed point when a later one starts, and steps come in
runs of one rule. A rule looks again only where a patch has touched the graph.
"""

from __future__ import annotations

import traceback
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from graphdbg.errors import GraphdbgError, describe_error
from graphdbg.graph import Change, Graph, Node, Patch
from graphdbg.graph.inference.fallback import is_malformed
from graphdbg.graph.nodes import facts_of, file_order
from graphdbg.graph.tensors import DamagedConstant
from graphdbg.progress import Progress, silent
from graphdbg.rewrite.compiler import needed_kinds
from graphdbg.rewrite.match import Context
from graphdbg.rewrite.rule import Found, Rule, RuleSet
from graphdbg.rewrite.terms import Choice
from graphdbg.trace import Stop, Trace

# A rule that rewrites one value this often, while the graph gets no smaller, is going in circles.
_MOST_REPEATS = 6
_STEPS_PER_NODE, _SPARE_STEPS = 20, 1000
# How far past a match the same rule is tried for a longer one: a scale, then a bias.
_GROWTH = 2


class _Halt(Exception):
    def __init__(self, stop: Stop) -> None:
        self.stop = stop


def rewrite(graph: Graph, rule_sets: Iterable[RuleSet], progress: Progress = silent) -> Trace:
    """The trace of `rule_sets` on `graph`, which is left as it is."""
    trace = Trace(graph)
    trace.stop = apply_rules(trace, rule_sets, progress)
    return trace


def apply_rules(trace: Trace, rule_sets: Iterable[RuleSet], progress: Progress = silent) -> Stop:
    """Go on from the last graph of `trace`, one set after the other. Returns why it stopped."""
    context = Context(trace.last)
    try:
        for rule_set in rule_sets:
            _Run(trace, context, rule_set.rules, progress).to_fixed_point()
    except _Halt as halt:
        return halt.stop
    return Stop.FIXED_POINT


class _Run:
    def __init__(
        self, trace: Trace, context: Context, rules: Sequence[Rule], progress: Progress
    ) -> None:
        self.trace, self.context, self.rules, self.progress = trace, context, rules, progress
        self.graph = trace.last
        self.step_limit = len(trace) + _SPARE_STEPS + _STEPS_PER_NODE * len(self.graph)
        self.kinds_seen = {node.op.kind for node in self.graph.nodes}
        self.touched: list[Node] = []
        self.seen_up_to: dict[Rule, int] = {}
        # Until the next patch, rules that look at the same part of the graph share its index.
        self.regions: dict[tuple[int | None, int], dict[str | None, list[Node]]] = {}
        self.smallest = len(self.graph)
        self.repeats: dict[tuple[Rule, str], list[int]] = {}
        self.is_ordered = True

    def to_fixed_point(self) -> None:
        def has_work(rule: Rule) -> bool:
            return self.seen_up_to.get(rule) != len(self.touched)

        while rule := next(filter(has_work, self.rules), None):
            self.progress("rewriting", len(self.trace), None)
            for node in self._candidates(rule):
                if node in self.graph and (found := self._find(rule, node)):
                    self._apply(rule, found)

    def _candidates(self, rule: Rule) -> list[Node]:
        start, self.seen_up_to[rule] = self.seen_up_to.get(rule), len(self.touched)
        if rule.term and not needed_kinds(rule.term) <= self.kinds_seen:
            return []
        region = (start, 0 if start is None else rule.depth)
        if region not in self.regions:
            nodes = self.graph.nodes if start is None else self._below(start, rule.depth)
            self.regions[region] = _by_kind(nodes)
        by_kind = self.regions[region]
        kinds = by_kind if rule.kinds is None else by_kind.keys() & rule.kinds
        return sorted([node for kind in kinds for node in by_kind[kind]], key=file_order)

    def _below(self, start: int, depth: int) -> set[Node]:
        """The nodes that were touched since `start`, and those that see them within `depth`."""
        return self.graph.below((n for n in self.touched[start:] if n in self.graph), depth - 1)

    def _find(self, rule: Rule, node: Node) -> Found | None:
        try:
            found = rule.find(self.context, node)
            if found and rule.pattern and isinstance(rule.pattern.term, Choice):
                return self._longest(rule, node, found)
        except (Exception, SystemExit) as error:  # A user's rule may raise anything.
            lacks_data = isinstance(error, GraphdbgError) and self.graph.header.missing_data
            if lacks_data or isinstance(error, DamagedConstant) or self._is_malformed(rule, node):
                return None
            raise self._fault(rule, _describe(rule, node, error), Stop.FAULT) from None
        return found

    def _is_malformed(self, rule: Rule, root: Node) -> bool:
        """Whether a node in the rule's sight is no valid ONNX, so that the rule is not to blame."""
        graph, near = self.graph, {root}
        for _ in range(rule.depth):
            near |= {v.producer for n in near for v in graph.inputs_of(n) if v and v.producer}
        return any(is_malformed(n.op, facts_of(graph.inputs_of(n)), len(n.outputs)) for n in near)

    def _longest(self, rule: Rule, node: Node, found: Found) -> Found:
        """The match further down that covers this one, such as a norm with its scale."""
        covered = set(found.nodes)
        for _ in range(_GROWTH):
            uses = self.graph.uses(node.output)
            readers = [reader for reader, _ in uses if reader] if len(uses) <= 2 else []
            if not readers or len(readers) < len(uses):
                break
            covered.update(readers)
            node = max(readers, key=file_order)
            longer = rule.find(self.context, node)
            if longer and covered <= set(longer.nodes):
                found = longer
        return found

    def _apply(self, rule: Rule, found: Found) -> None:
        patch = found.patch
        try:
            misfit = patch.misfit(self.graph.validate(patch))
            self._refuse_cycle(patch)
        except GraphdbgError as error:
            raise self._fault(
                rule, f"made a patch that does not fit: {error}", Stop.FAULT
            ) from None
        if misfit and self._is_malformed(rule, found.nodes[0]):
            return
        if misfit:
            raise self._fault(rule, f"changes a dtype or shape: {misfit}", Stop.FAULT, patch)
        change = self.trace.record(rule.info, patch).change
        self._note_touched(change)
        self._watch_for_loops(rule, change)
        self.progress("rewriting", len(self.trace), None)

    def _note_touched(self, change: Change) -> None:
        self.regions.clear()
        touched, graph = self.touched, self.graph
        touched += change.added
        self.kinds_seen.update(node.op.kind for node in change.added)
        touched += [reader for reader, _ in change.previous if reader]
        # A value that lost a reader may now pass a guard against sharing.
        for inputs in change.removed.values():
            for value in inputs:
                if value and value.producer and 0 < len(graph.uses(value)) <= 2:
                    touched.append(value.producer)

    def _refuse_cycle(self, patch: Patch) -> None:
        """While `order` never falls along an edge, earlier nodes need not be searched."""
        graph, added = self.graph, patch.nodes
        edges = [(reader, value) for (reader, _), value in patch.shunts.items() if reader]
        readers = {reader for reader, _ in edges}
        edges += [(node, value) for node, inputs in added.items() for value in inputs if value]
        self.is_ordered &= all(not v.producer or v.producer.order <= n.order for n, v in edges)
        earliest = min((reader.order for reader in readers), default=0) if self.is_ordered else -1
        for target in set(patch.shunts.values()):
            own = {reader for (reader, _), value in patch.shunts.items() if value is target}
            stack, seen = [target.producer], set()
            while stack:
                node = stack.pop()
                if node is None or node in seen or node.order < earliest:
                    continue
                if node in own:
                    raise GraphdbgError(f"{node.name} would read its own result")
                seen.add(node)
                inputs = added.get(node) or (graph.inputs_of(node) if node in graph else ())
                wired = (patch.shunts.get((node, slot), v) for slot, v in enumerate(inputs))
                stack += [value.producer for value in wired if value]

    def _watch_for_loops(self, rule: Rule, change: Change) -> None:
        steps = self.trace.steps
        if len(self.graph) < self.smallest:
            self.smallest = len(self.graph)
            self.repeats.clear()
        elif change.previous:
            name = next(iter(change.previous.values())).name
            times = self.repeats.setdefault((rule, name), [])
            times.append(len(steps))
            if len(times) >= _MOST_REPEATS:
                here = [r for (r, at), when in self.repeats.items() if at == name and len(when) > 1]
                others = [f"{r.name} ({r.location()})" for r in here if r is not rule]
                partners = " and ".join(others) or "itself"
                raise self._fault(rule, f"loops with {partners}, at {name}", Stop.CYCLE)
        if len(steps) >= self.step_limit:
            recent = Counter(step.rule for step in steps[-_SPARE_STEPS:]).most_common()
            busy = [r for name, _ in recent for r in self.rules if r.name == name]
            partners = "".join(f", with {r.name} ({r.location()})" for r in busy[1:3])
            message = f"was still firing at the limit of {self.step_limit:,} steps{partners}"
            raise self._fault(busy[0], message, Stop.STEP_LIMIT)

    def _fault(self, rule: Rule, message: str, stop: Stop, patch: Patch | None = None) -> _Halt:
        fault = f"{rule.name} ({rule.location()}) {message}"
        self.trace.record(rule.info, patch or Patch(), fault=fault)
        return _Halt(stop)


def _by_kind(nodes: Iterable[Node]) -> dict[str | None, list[Node]]:
    by_kind: dict[str | None, list[Node]] = defaultdict(list)
    for node in nodes:
        by_kind[node.op.kind].append(node)
    return by_kind


def _describe(rule: Rule, node: Node, error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename) == rule.file]
    place = f" at {rule.location(lines[-1])}" if lines else ""
    return f"raised{place}, on {node.name}: {describe_error(error)}"
