"""The `m` that a rule receives: what matched, guards that give a reason, and the way to a patch."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn, TypeVar

from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.graph import Graph, Inputs, Node, NotStatic, Op, Patch, Shape, Tensor, Value, replace
from graphdbg.graph.builder import names_in
from graphdbg.graph.expr import Operand
from graphdbg.graph.names import Names
from graphdbg.graph.nodes import facts_of
from graphdbg.graph.params import Facts
from graphdbg.graph.schemas import require_parameter
from graphdbg.rewrite.matcher import EMPTY, Binding

_T = TypeVar("_T")

Subject = Value | Node


class Refusal(Exception):
    """A guard failed. `reason` continues a sentence that starts with the subject's name.

    `is_site` is False if the guard says that this is no place for the rule at all.
    """

    def __init__(self, subject: Subject, reason: str, hint: str = "", is_site: bool = True) -> None:
        if not isinstance(subject, Subject):
            raise GraphdbgError(
                f"a guard is about a value or a node, such as m.x or m['c'], and not {subject!r}"
            )
        self.subject, self.hint, self.is_site = subject, hint, is_site
        self._template = reason

    @property
    def reason(self) -> str:
        fact = (self.subject.output if isinstance(self.subject, Node) else self.subject).fact
        fields = {"{dtype}": fact.dtype.long_name, "{shape}": fact.shape_text, "{fact}": str(fact)}
        reason = self._template
        for placeholder, text in fields.items():
            reason = reason.replace(placeholder, text)
        return reason

    def __str__(self) -> str:
        return f"{self.subject.name} {self.reason}"


@dataclass
class Context:
    """What the attempts of one run on one graph share. `memos` holds a dict for each rule."""

    graph: Graph
    memos: dict[str, dict[Any, Any]] = field(default_factory=dict)

    @cached_property
    def names(self) -> Names:
        return names_in(self.graph)


class Match:
    """`m.x` is what the hole or `.named` part `x` matched; None if it is in an option not taken.

    `m.node` is the root, with its `m.inputs` and `m.output`. `m.nodes` are all that matched.
    """

    def __init__(
        self,
        context: Context,
        rule_name: str,
        node: Node,
        binding: Binding = EMPTY,
        holes: frozenset[str] = frozenset(),
    ) -> None:
        self.graph, self.node = context.graph, node
        self._context, self._rule_name = context, rule_name
        self._binding, self._holes = binding, holes

    def __repr__(self) -> str:
        return f"<match of {self._rule_name} at {self.node.name}>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        numbers = self._binding.numbers
        return numbers[name] if name in numbers else self[name]

    def __getitem__(self, name: str) -> Any:
        if name not in self._holes:
            raise unknown_name("part of the pattern", name, self._holes)
        return self._binding.values.get(name)

    @property
    def nodes(self) -> tuple[Node, ...]:
        return self._binding.nodes or (self.node,)

    @property
    def inputs(self) -> Any:
        return self.graph.inputs_of(self.node)

    @property
    def output(self) -> Value:
        return self.node.outputs[0]

    @property
    def memo(self) -> dict[Any, Any]:
        """A dict that this rule keeps for the whole run. What it holds may have left the graph."""
        return self._context.memos.setdefault(self._rule_name, {})

    def require(self, condition: object, subject: Subject, reason: str, hint: str = "") -> None:
        """A guard. `reason` follows the subject's name, and may hold {dtype}, {shape} or {fact}.

        `hint` is the smallest change to the model that would pass the guard.
        """
        if not condition:
            raise Refusal(subject, reason, hint)

    def identify(self, condition: object, subject: Subject, reason: str) -> None:
        """A guard that is part of what the pattern is. Where it fails, `why` lists no miss."""
        if not condition:
            raise Refusal(subject, reason, is_site=False)

    def refuse(self, subject: Subject, reason: str, hint: str = "") -> NoReturn:
        raise Refusal(subject, reason, hint)

    def ask(self, question: Callable[[Op, Facts], _T], subject: Subject) -> _T:
        """A function of `graphdbg.graph.params` about a node; refuses if it has no answer yet."""
        node = self.node_of(subject)
        try:
            return question(node.op, facts_of(self.graph.inputs_of(node)))
        except NotStatic as error:
            hint = f"make the {error} known before the model runs"
            self.refuse(node, f"has its {error} only at run time", hint)
        except (ValueError, TypeError, IndexError) as error:
            self.refuse(node, f"is malformed: {error}")

    def param(self, subject: Subject, name: str) -> Any:
        """An attribute or constant input of a node, in whichever form the opset has it."""
        found = self.ask(lambda op, inputs: op.param(name, inputs), subject)
        if found is None and (operator := self.node_of(subject).op).schema:
            require_parameter(operator.domain, operator.type, name)
        return found

    def node_of(self, subject: Subject) -> Node:
        node = subject if isinstance(subject, Node) else subject.producer
        if node is None:
            raise Refusal(subject, "is not the result of an operator", is_site=False)
        return node

    def inputs_of(self, subject: Subject) -> Any:
        inputs: Inputs = self.graph.inputs_of(self.node_of(subject))
        return inputs

    def producer(self, value: Value, *kinds: str) -> Node:
        """The node that makes `value`, which must be one of these operators."""
        node = self.node_of(value)
        if node.op.kind not in kinds:
            reason = f"comes from {node.op.type}, not {' or '.join(kinds)}"
            raise Refusal(value, reason, is_site=False)
        return node

    def shape_of(self, value: Value) -> Shape:
        if value.shape is None:
            self.refuse(value, "has an unknown rank", "declare the shapes of the model's inputs")
        return value.shape

    def tensor_of(self, value: Value) -> Tensor:
        """The contents of `value`, which must be a constant."""
        if value.default is not None:
            hint = "take the initializer off the list of graph inputs"
            self.refuse(value, "is also a graph input, so a caller may override it", hint)
        if value.const is None:
            self.refuse(value, "is not a constant", "make it an initializer")
        return value.const

    def require_float(self, value: Value, operator: str) -> None:
        reason = f"is {{dtype}}, and {operator} takes floats"
        self.require(value.dtype.is_float, value, reason, "cast it to a float type")

    def require_unshared(self, value: Value) -> None:
        """Only the matched nodes may read `value`, or its work would be done twice."""
        for reader, _ in self.graph.uses(value):
            if reader is None:
                reason = "is also a graph output, so it would be computed twice"
                self.refuse(value, reason, "take it off the list of graph outputs")
            if reader not in self.nodes:
                reason = f"also reads {value.name}, which would then be computed twice"
                self.refuse(reader, reason, "remove that second use")

    def patch(self, replacements: Mapping[Value, Operand]) -> Patch:
        """The patch that puts each expression in the place of a value."""
        return replace(self.graph, replacements, label=self._rule_name, names=self._context.names)
