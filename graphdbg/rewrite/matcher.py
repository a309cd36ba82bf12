"""Finds a compiled pattern in a graph.

Every way to fail goes through `Matcher.recover`, which gives up. The search for near misses
overrides it to note the mismatch and go on, so one matcher both applies rules and explains them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from typing import Any, NamedTuple

from graphdbg.graph import DType, Graph, Inputs, Node, NotStatic, Value
from graphdbg.graph.params import from_front
from graphdbg.rewrite.compiler import Form, Pattern
from graphdbg.rewrite.patterns import Binds
from graphdbg.rewrite.terms import Hole, Label, Literal

# Their later inputs were attributes once, and a pattern leaves them open as it does attributes.
_PARAMETERS_AS_INPUTS = frozenset(["Clip", "Dropout", "Pad", "Resize", "Upsample"])


class Problem(Enum):
    OPERATOR = "another operator makes the value, or none does"
    VALUE = "the hole is bound to another value"
    NOT_CONSTANT = "the value is not a constant"
    NOT_UNIFORM = "the constant is not one number throughout"
    NUMBER = "the constant is another number"
    WIDENS = "the constant broadcasts its fellow operand"
    PARAMETER = "an attribute differs"
    INPUTS = "the node has other inputs than the pattern"


class Mismatch(NamedTuple):
    """`value`, which `reader` reads, is not `pattern`. `form` is set if the operator was right."""

    problem: Problem
    pattern: Pattern
    value: Value
    reader: Node | None
    form: Form | None = None
    parameter: str = ""


class Binding(NamedTuple):
    """What the holes stand for so far, and the nodes that matched, root first."""

    values: Mapping[str, Value]
    numbers: Mapping[str, float]
    nodes: tuple[Node, ...]
    mismatches: tuple[Any, ...] = ()

    def bind(self, name: str, value: Value) -> Binding:
        return Binding({**self.values, name: value}, self.numbers, self.nodes, self.mismatches)

    def cover(self, node: Node) -> Binding:
        return Binding(self.values, self.numbers, (*self.nodes, node), self.mismatches)


EMPTY = Binding({}, {}, ())


class Matcher:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def recover(self, mismatch: Mismatch, binding: Binding) -> Iterable[Binding]:
        """The ways to go on after a mismatch."""
        return ()

    def is_plausible(self, form: Form, inputs: Inputs, binding: Binding) -> bool:
        """A quick look one level down, which spares most of the search."""
        for slot, pattern in form.slots:
            if pattern.kinds is None or slot >= len(inputs) or (value := inputs[slot]) is None:
                continue
            if (value.producer and value.producer.op.kind) not in pattern.kinds:
                return False
        return True

    def match(
        self, pattern: Pattern, value: Value, reader: Node | None = None, binding: Binding = EMPTY
    ) -> Iterable[Binding]:
        """Each way in which `value` is `pattern`."""
        term = pattern.term
        if isinstance(term, Hole | Literal):
            return self._match_leaf(pattern, term, value, reader, binding)
        if isinstance(term, Label):
            if term.name in binding.values:
                return self._match_leaf(pattern, Hole(term.name), value, reader, binding)
            return self._match_label(pattern, term.name, value, reader, binding)
        if pattern.options:
            return (b for o in pattern.options for b in self.match(o, value, reader, binding))
        return self._match_operator(pattern, value, reader, binding)

    def _match_label(
        self, pattern: Pattern, name: str, value: Value, reader: Node | None, binding: Binding
    ) -> Iterator[Binding]:
        for inner in self.match(pattern.options[0], value, reader, binding):
            # After a recovery, the first node that matched may lie behind `value`.
            first = inner.nodes[len(binding.nodes) :][:1]
            behind = inner.mismatches and first and first[0] is not value.producer
            yield inner.bind(name, first[0].output if behind else value)

    def _match_operator(
        self, pattern: Pattern, value: Value, reader: Node | None, binding: Binding
    ) -> Iterator[Binding]:
        if value.producer is not None and value.producer.op.kind in pattern.forms:
            yield from self.match_producer(pattern, value, reader, binding)
        # Also where the operator was right: it may be a stranger of the same kind.
        yield from self.recover(Mismatch(Problem.OPERATOR, pattern, value, reader), binding)

    def match_producer(
        self, pattern: Pattern, value: Value, reader: Node | None, binding: Binding
    ) -> Iterator[Binding]:
        """The matches in which the node that makes `value` is itself the pattern's root."""
        node = value.producer
        assert node is not None
        inputs = self.graph.inputs_of(node)
        for form in pattern.forms[node.op.kind]:
            fits = form.index == value.index and (value.dtype.is_float or not form.floats_only)
            if fits and self.is_plausible(form, inputs, binding):
                yield from self._match_form(pattern, form, value, reader, binding)

    def _match_form(
        self, pattern: Pattern, form: Form, value: Value, reader: Node | None, binding: Binding
    ) -> Iterator[Binding]:
        node = value.producer
        assert node is not None
        starts: Iterable[Binding] = (binding,)
        if not self._has_inputs_of(node, form):
            starts = self.recover(Mismatch(Problem.INPUTS, pattern, value, reader, form), binding)
        elif name := self._differing_parameter(node, form):
            mismatch = Mismatch(Problem.PARAMETER, pattern, value, reader, form, name)
            starts = self.recover(mismatch, binding)
        for start in starts:
            yield from self.match_inputs(form.slots, node, start.cover(node))

    def match_inputs(
        self, slots: tuple[tuple[int, Pattern], ...], node: Node, binding: Binding
    ) -> Iterator[Binding]:
        if not slots:
            yield binding
            return
        (slot, pattern), inputs = slots[0], self.graph.inputs_of(node)
        value = inputs[slot] if slot < len(inputs) else None
        for extended in self.match(pattern, value, node, binding) if value else (binding,):
            yield from self.match_inputs(slots[1:], node, extended)

    def _has_inputs_of(self, node: Node, form: Form) -> bool:
        """Whether the node has each input that the form needs, and no data besides."""
        inputs = self.graph.inputs_of(node)
        if len(inputs) == len(form.slots) == form.arity and None not in inputs:
            return True
        given = {slot for slot, value in enumerate(inputs) if value}
        for slot, pattern in form.slots:
            optional = isinstance(pattern.term, Hole) and pattern.term.binds is Binds.OPTIONAL
            if slot not in given and not optional:
                return False
            given.discard(slot)
        schema = node.op.schema
        return node.op.kind in _PARAMETERS_AS_INPUTS or all(
            schema and schema.formal(slot).is_index for slot in given
        )

    def _differing_parameter(self, node: Node, form: Form) -> str | None:
        for name, wanted in form.params:
            try:
                if not self._is_parameter(node, name, wanted):
                    return name
            except (NotStatic, ValueError):
                return name
        return None

    def _is_parameter(self, node: Node, name: str, wanted: Any) -> bool:
        found = self.graph.param(node, name)
        if name in ("axis", "axes") and found is not None:
            found, wanted = ((a,) if isinstance(a, int) else a for a in (found, wanted))
            data = node.output if node.op.kind == "Unsqueeze" else self.graph.inputs_of(node)[0]
            if data and data.rank is not None:
                found, wanted = from_front(found, data.rank), from_front(wanted, data.rank)
        elif name == "to":
            wanted = DType.of(wanted)
        elif isinstance(wanted, float):
            return found in (wanted, DType.F32.round(wanted))
        return bool(found == wanted)

    def _match_leaf(
        self,
        pattern: Pattern,
        term: Hole | Literal,
        value: Value,
        reader: Node | None,
        binding: Binding,
    ) -> Iterable[Binding]:
        outcome = self._bind_leaf(term, value, reader, binding)
        if isinstance(outcome, Problem):
            return self.recover(Mismatch(outcome, pattern, value, reader), binding)
        return (outcome,)

    def _bind_leaf(
        self, term: Hole | Literal, value: Value, reader: Node | None, binding: Binding
    ) -> Binding | Problem:
        if isinstance(term, Hole) and term.binds is not Binds.NUMBER:
            if term.binds is Binds.CONSTANT and value.const is None:
                return Problem.NOT_CONSTANT
            bound = binding.values.get(term.name)
            if bound is None:
                return binding.bind(term.name, value)
            return binding if is_same(bound, value) else Problem.VALUE
        if value.const is None:
            return Problem.NOT_CONSTANT
        number = value.const.uniform
        if number is None:
            return Problem.NOT_UNIFORM
        if isinstance(term, Literal):
            if not is_number(number, term, value.dtype):
                return Problem.NUMBER
        else:
            if term.inverted and abs(number) * value.dtype.largest < 1:  # It has no inverse.
                return Problem.NUMBER
            number = 1 / number if term.inverted else number
            if binding.numbers.get(term.name, number) != number:
                return Problem.VALUE
            numbers = {**binding.numbers, term.name: number}
            binding = binding.bind(term.name, value)._replace(numbers=numbers)
        return Problem.WIDENS if reader and self._widens(value, reader) else binding

    def _widens(self, constant: Value, reader: Node) -> bool:
        """Whether the reader's result might have another shape if the constant were a scalar."""
        if not constant.shape:
            return False
        return not any(
            fellow and fellow is not constant and broadcasts_into(constant, fellow)
            for fellow in self.graph.inputs_of(reader)
        )


def broadcasts_into(small: Value, large: Value) -> bool:
    """Whether broadcasting the two certainly gives the shape of `large`."""
    if small.shape is None or large.shape is None:
        return small.shape == ()
    pairs = zip(reversed(small.shape), reversed(large.shape), strict=False)
    return len(small.shape) <= len(large.shape) and all(a in (1, b) for a, b in pairs)


def is_same(a: Value, b: Value) -> bool:
    """One value, or two constants with the same contents."""
    if a is b or a.const is None or b.const is None:
        return a is b
    return a.const.fingerprint == b.const.fingerprint and a.const.key == b.const.key


def is_number(found: float, wanted: Literal, dtype: DType) -> bool:
    if found == dtype.round(wanted.number):
        return True
    tolerance = wanted.tolerance and max(wanted.tolerance, dtype.epsilon)
    return abs(found - wanted.number) <= tolerance * abs(wanted.number)
