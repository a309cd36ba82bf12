"""The matcher that goes on past mismatches, as far as an allowance of doubt lets it.

Each flaw raises the doubt that the rule was meant to fire here at all. A Relu on an inner edge
raises it a little; another operator, or a whole layer in between, raises it a lot.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from graphdbg.graph import Graph, Inputs, Node, Value
from graphdbg.rewrite.compiler import Form, Pattern
from graphdbg.rewrite.matcher import EMPTY, Binding, Matcher, Mismatch, Problem, is_number
from graphdbg.rewrite.patterns import Binds
from graphdbg.rewrite.terms import Hole, Label, Literal
from graphdbg.why.foreign import LAYERS, Effect, Run, Runs
from graphdbg.why.misses import Cause

_RUN_DOUBT = {Effect.ELEMENTS: 1, Effect.DTYPE: 2, Effect.LAYER: 6, Effect.SHAPE: 7}
_OVERRIDABLE_DOUBT = 1
_DETAIL_DOUBT = 3
_UNLIKE_DOUBT = 4
_GAP_DOUBT = 8

ARITHMETIC = frozenset(["Add", "Sub", "Mul", "Div"])


class Flaw(NamedTuple):
    """One difference between a pattern and the graph.

    `run` is what stands in the way. `bound` is what the hole stands for elsewhere. With `is_gap`,
    nothing of this part of the pattern was compared.
    """

    cause: Cause
    doubt: int
    mismatch: Mismatch | None = None
    run: Run | None = None
    bound: Value | None = None
    is_gap: bool = False


class Allowance(NamedTuple):
    doubt: int
    flaws: int


class TolerantMatcher(Matcher):
    """Its bindings hold a `Flaw` for each mismatch.

    `awaited` gives the fused operators that a node would be, had another rule not missed it.
    """

    def __init__(
        self, graph: Graph, allowance: Allowance, awaited: Mapping[Node, Collection[str]]
    ) -> None:
        super().__init__(graph)
        self._allowance, self._awaited = allowance, awaited
        self._runs = Runs(graph)
        self._possible: dict[tuple[Pattern, Value, tuple[int, ...]], bool] = {}

    def is_plausible(self, form: Form, inputs: Inputs, binding: Binding) -> bool:
        return self._is_possible(form, inputs, _spent(binding))

    def _is_possible(self, form: Form, inputs: Inputs, spent: tuple[int, ...]) -> bool:
        for slot, pattern in form.slots:
            if pattern.kinds is not None and slot < len(inputs) and (value := inputs[slot]):
                key = (pattern, value, spent)
                if (possible := self._possible.get(key)) is None:
                    possible = self._possible[key] = self._matches_alone(pattern, value, spent)
                if not possible:
                    return False
        return True

    def _matches_alone(self, pattern: Pattern, value: Value, spent: tuple[int, ...]) -> bool:
        """What does not match while all its holes are free does not match anywhere."""
        return any(self.match(pattern, value, value.producer, _having_spent(spent)))

    def recover(self, mismatch: Mismatch, binding: Binding) -> Iterable[Binding]:
        match mismatch.problem:
            case Problem.OPERATOR:
                return self._past_operator(mismatch, binding)
            case Problem.VALUE:
                return self._past_other_value(mismatch, binding)
            case Problem.NOT_CONSTANT:
                doubt = _OVERRIDABLE_DOUBT if _has_fitting_default(mismatch) else _UNLIKE_DOUBT
                flaw = Flaw(Cause.NOT_CONSTANT, doubt, mismatch)
            case Problem.NOT_UNIFORM:
                flaw = Flaw(Cause.CONSTANT, _UNLIKE_DOUBT, mismatch)
            case Problem.NUMBER | Problem.WIDENS:
                flaw = Flaw(Cause.CONSTANT, _DETAIL_DOUBT, mismatch)
            case Problem.PARAMETER | Problem.INPUTS:
                flaw = Flaw(Cause.ATTRIBUTE, _DETAIL_DOUBT, mismatch)
        return self._admit(flaw, binding)

    def _admit(self, flaw: Flaw, binding: Binding) -> tuple[Binding, ...]:
        """The binding with this flaw too, if the allowance covers it."""
        flaws = binding.mismatches
        if flaw.run and any(flaw.run == known.run for known in flaws):
            return (binding,)
        if not self._affords(flaw.doubt, binding):
            return ()
        return (Binding(binding.values, binding.numbers, binding.nodes, (*flaws, flaw)),)

    def _affords(self, doubt: int, binding: Binding) -> bool:
        flaws = binding.mismatches
        for known in flaws:
            doubt += known.doubt
        return doubt <= self._allowance.doubt and len(flaws) < self._allowance.flaws

    def _past_operator(self, mismatch: Mismatch, binding: Binding) -> Iterator[Binding]:
        pattern, value, reader = mismatch.pattern, mismatch.value, mismatch.reader
        node = value.producer
        if reader and node:
            if node in self._awaited:
                yield from self._awaiting(mismatch, value, binding)
            for run in self._runs.ending_in(value):
                source = run.source.producer
                is_root = source is not None and source.op.kind in pattern.forms
                if is_root or source in self._awaited:
                    for past in self._admit(foreign(run), binding):
                        yield from self._awaiting(mismatch, run.source, past)
                        if is_root:
                            yield from self.match_producer(pattern, run.source, reader, past)
        if node and not node.op.is_fused and self._affords(_UNLIKE_DOUBT, binding):
            yield from self._in_place_of(mismatch, node, binding)
        if self._allowance.doubt >= _GAP_DOUBT:
            yield from self._admit(Flaw(Cause.OPERATOR, _GAP_DOUBT, mismatch, is_gap=True), binding)

    def _awaiting(self, mismatch: Mismatch, value: Value, binding: Binding) -> Iterable[Binding]:
        kinds = self._awaited.get(value.producer, ()) if value.producer else ()
        if not any(kind in mismatch.pattern.forms for kind in kinds):
            return ()
        flaw = Flaw(Cause.UNFUSED_PART, 0, mismatch._replace(value=value), is_gap=True)
        return self._admit(flaw, binding)

    def _in_place_of(self, mismatch: Mismatch, node: Node, binding: Binding) -> Iterator[Binding]:
        """Take `node` for the operator that the pattern wants, and go on with its inputs."""
        inputs = self.graph.inputs_of(node)
        spent = (*_spent(binding), _UNLIKE_DOUBT)
        arity = sum(1 for v in inputs[1:] if v and v.dtype == node.output.dtype) + bool(inputs)
        for form in _other_forms(mismatch.pattern, node.op.kind, arity):
            if form.kind in LAYERS and not self._runs.is_layer(node):
                continue
            if self._is_possible(form, inputs, spent):
                flaw = Flaw(Cause.OPERATOR, _UNLIKE_DOUBT, mismatch._replace(form=form))
                (flawed,) = self._admit(flaw, binding)
                yield from self.match_inputs(form.slots, node, flawed.cover(node))

    def _past_other_value(self, mismatch: Mismatch, binding: Binding) -> Iterator[Binding]:
        """A hole stands for two values. One may be the other after a run, or both a third."""
        term = mismatch.pattern.term
        assert isinstance(term, Hole | Label)
        bound = binding.values[term.name]
        theirs = self._sources(bound)
        for source, runs in self._sources(mismatch.value).items():
            if source in theirs:
                bindings = [binding.bind(term.name, source)]
                for run in (*runs, *theirs[source]):
                    bindings = [new for old in bindings for new in self._admit(foreign(run), old)]
                yield from bindings
        yield from self._admit(Flaw(Cause.SOURCES, _UNLIKE_DOUBT, mismatch, bound=bound), binding)

    def _sources(self, value: Value) -> dict[Value, tuple[Run, ...]]:
        """Each value that `value` comes from, with the shortest run between. Itself needs none."""
        runs = reversed(self._runs.ending_in(value))
        return {**{run.source: (run,) for run in runs}, value: ()}


def _spent(binding: Binding) -> tuple[int, ...]:
    """A run costs nothing the second time that it is passed, so it is not counted."""
    return tuple([flaw.doubt for flaw in binding.mismatches if not flaw.run])


@cache
def _having_spent(doubts: tuple[int, ...]) -> Binding:
    return EMPTY._replace(mismatches=tuple(Flaw(Cause.GUARD, doubt) for doubt in doubts))


def foreign(run: Run) -> Flaw:
    return Flaw(Cause.FOREIGN_NODE, _RUN_DOUBT[run.effect], run=run)


@cache
def _other_forms(pattern: Pattern, kind: str, arity: int) -> list[Form]:
    """The forms that an operator of this kind is not, and could take the inputs of."""
    own = {form.slots for form in pattern.forms.get(kind, ())}
    forms = {form.slots: form for forms in pattern.forms.values() for form in forms}
    return [form for slots, form in forms.items() if len(slots) == arity and slots not in own]


def _has_fitting_default(mismatch: Mismatch) -> bool:
    """Whether the value is an initializer that would match if it could not be overridden."""
    term, value = mismatch.pattern.term, mismatch.value
    if value.default is None:
        return False
    if isinstance(term, Hole) and term.binds is Binds.CONSTANT:
        return True
    number = value.default.uniform
    return number is not None and (
        not isinstance(term, Literal) or is_number(number, term, value.dtype)
    )
