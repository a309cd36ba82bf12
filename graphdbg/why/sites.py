"""A pattern laid over real nodes, and how much speaks for it."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from graphdbg.graph import Graph, Inputs, Node, Value
from graphdbg.graph.operators import FUSED_DOMAIN
from graphdbg.ops import Fused
from graphdbg.rewrite import Refusal, Rule, terms
from graphdbg.rewrite.compiler import REST
from graphdbg.rewrite.matcher import Binding
from graphdbg.trace import Step
from graphdbg.why.foreign import Run
from graphdbg.why.misses import Cause
from graphdbg.why.tolerant import ARITHMETIC, Flaw

# Every model is full of these, so to match one proves little.
_COMMONPLACE = ARITHMETIC | frozenset(
    "Cast Concat Conv Expand Gather MatMul Relu Reshape Slice Squeeze Transpose Unsqueeze".split()
)
_FUSED_EVIDENCE = 4
_REPEATED_VALUE_EVIDENCE = 2
_REGROUPING_DOUBT = 2


def evidence_of(kind: str) -> int:
    """How much it says that an operator of this kind is where a pattern wants it."""
    if kind.startswith(f"{FUSED_DOMAIN}."):
        return _FUSED_EVIDENCE
    return 1 if kind in _COMMONPLACE else 2


def parts_made_by(rule: Rule) -> frozenset[str]:
    """The fused operators that a rule's function mentions."""
    known = inspect.getclosurevars(rule.function)
    mentioned = (*known.globals.values(), *known.nonlocals.values())
    return frozenset(item.kind for item in mentioned if isinstance(item, Fused))


def is_part_of(part: Rule, whole: Rule) -> bool:
    """Whether the pattern of `whole` holds an operator that `part` makes."""
    if part is whole or whole.term is None:
        return False
    held = (term.kind for term in terms.walk(whole.term) if isinstance(term, terms.Apply))
    return not parts_made_by(part).isdisjoint(held)


@dataclass(eq=False)
class Site:
    """`wiring` has the inputs of its nodes, so that a site outlasts the graph that it was found in.

    `left_out` are the matched nodes that a smaller fusion here did not take. `awaits` are those
    that only exist once another rule has fired, and `needs` the steps that the trace would have
    to go on with before this one. `broken_by` is the step that ended a whole match.
    """

    rule: Rule
    root: Node
    binding: Binding
    wiring: Mapping[Node, Inputs]
    refusal: Refusal | None = None
    left_out: tuple[Node, ...] = ()
    awaits: tuple[Node, ...] = ()
    needs: tuple[Step, ...] = ()
    broken_by: Step | None = None
    followers: list[Site] = field(default_factory=list)

    @staticmethod
    def of(rule: Rule, root: Node, binding: Binding, graph: Graph) -> Site:
        foreign = (node for flaw in binding.mismatches if flaw.run for node in flaw.run.nodes)
        wiring = {node: graph.inputs_of(node) for node in (root, *binding.nodes, *foreign)}
        return Site(rule, root, binding, wiring)

    @property
    def flaws(self) -> tuple[Flaw, ...]:
        return self.binding.mismatches

    @property
    def is_whole(self) -> bool:
        return not self.flaws and self.refusal is None

    @property
    def has_only_runs(self) -> bool:
        """Whether foreign nodes are all that is wrong with it."""
        return bool(self.runs) and len(self.runs) == len(self.flaws) and self.refusal is None

    @property
    def doubt(self) -> int:
        """That of its flaws; more if a guard fails too, or other operands are mixed in."""
        besides = bool(self.refusal) + self._is_regrouped * _REGROUPING_DOUBT
        return sum(flaw.doubt for flaw in self.flaws) + besides if self.flaws else 0

    @property
    def _is_regrouped(self) -> bool:
        return REST.name in self.binding.values

    @cached_property
    def runs(self) -> list[Run]:
        return [flaw.run for flaw in self.flaws if flaw.run]

    @cached_property
    def foreign(self) -> list[Node]:
        return list(dict.fromkeys(node for run in self.runs for node in run.nodes))

    @cached_property
    def matched(self) -> list[Node]:
        """Root first."""
        wrong = {f.mismatch.value.producer for f in self._of(Cause.OPERATOR) if f.mismatch}
        return [n for n in dict.fromkeys(self.binding.nodes or [self.root]) if n not in wrong]

    def _of(self, *causes: Cause) -> list[Flaw]:
        return [flaw for flaw in self.flaws if flaw.cause in causes]

    @cached_property
    def evidence(self) -> int:
        """What did match: operators, the pattern's own numbers, and values that it reads twice."""
        sources = {run.result: run.source for run in self.runs}
        read = Counter(sources.get(value, value) for value in self._operands())
        repeated = sum(count > 1 for value, count in read.items() if value.const is None)
        operators = sum(evidence_of(node.op.kind) for node in self.matched)
        awaited = _FUSED_EVIDENCE * len(self._of(Cause.UNFUSED_PART))
        return operators + awaited + self._literals + repeated * _REPEATED_VALUE_EVIDENCE

    @property
    def is_distinctive(self) -> bool:
        """Whether more matched than the plain arithmetic that any model has."""
        return self._literals > 1 or any(node.op.kind not in _COMMONPLACE for node in self.matched)

    @cached_property
    def _literals(self) -> int:
        others = {
            *self.binding.values.values(),
            *(f.mismatch.value for f in self.flaws if f.mismatch),
        }
        return sum(1 for v in self._operands() if v.const and v.dtype.is_float and v not in others)

    def _operands(self) -> Iterable[Value]:
        nodes = dict.fromkeys(self.binding.nodes)
        return (value for node in nodes for value in self.wiring[node] if value)

    @property
    def rank(self) -> tuple[int, ...]:
        """Lower is nearer. Other things being equal, a weight is the last thing to blame."""
        differing = [(f.bound, f.mismatch.value) for f in self.flaws if f.bound and f.mismatch]
        weights = sum(map(self.weights_of, self.foreign)) + sum(map(_count_weights, differing))
        return self.doubt, self._is_regrouped, -self.evidence, len(self.foreign), weights

    def weights_of(self, node: Node) -> int:
        return _count_weights(self.wiring[node])

    @property
    def culprits(self) -> list[Node | Value]:
        """The nodes in the way, and the constants and inputs that are not as they should be."""
        found: list[Node | Value] = []
        for flaw in self.flaws:
            found += flaw.run.nodes if flaw.run else _culprits_of(flaw)
        if self.refusal:
            subject = self.refusal.subject
            found += [subject] if isinstance(subject, Node) else self._behind(subject)
        return list(dict.fromkeys(found))

    def _behind(self, value: Value) -> list[Node | Value]:
        if value.producer:
            return [value.producer]
        readers = [node for node in self.matched if value in self.wiring[node]]
        return [*readers[:1], value]

    @cached_property
    def stems(self) -> frozenset[str]:
        """Its nodes, by the names that stay the same from step to step."""
        return frozenset(node.stem for node in self.wiring)


def _count_weights(values: Inputs) -> int:
    return sum(1 for v in values if v and v.const and v.dtype.is_float and v.const.size > 1)


def _culprits_of(flaw: Flaw) -> list[Node | Value]:
    assert flaw.mismatch is not None
    value, reader = flaw.mismatch.value, flaw.mismatch.reader
    if flaw.cause in (Cause.OPERATOR, Cause.ATTRIBUTE, Cause.UNFUSED_PART) and value.producer:
        return [value.producer]
    return [*filter(None, [reader]), value.producer or value]
