"""An NNEF model becomes a graph: its assignments are evaluated, and its fragments expanded."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from graphdbg.errors import GraphdbgError
from graphdbg.formats.nnef import (  # noqa: F401  (the read_ modules fill the table of operators)
    read_elementwise,
    read_movement,
    read_products,
    read_windows,
    tensor_file,
)
from graphdbg.formats.nnef.archive import Folder, Tar, open_archive
from graphdbg.formats.nnef.operands import MOST_AXES, OPERATORS, Datum, Operator, dims_of, tensor
from graphdbg.formats.nnef.syntax import (
    Assignment,
    Document,
    Fragment,
    Invocation,
    Reference,
    Target,
    Term,
    parse,
)
from graphdbg.graph import DType, Expr, Fact, Graph, Header, NotStatic, Port, Sym, Value, op, symbol
from graphdbg.graph.builder import DEFAULT_OPSET, Builder
from graphdbg.graph.graph import cone_within
from graphdbg.graph.names import Names

LONGEST_TEXT = 32 << 20
DEEPEST_NESTING = 100
# Fragments that call each other twice double the work at each level, so work is tied to the text.
FREE_STEPS = 20_000
STEPS_PER_CHARACTER = 2

_GENERIC_DTYPES = {None: "f32", "scalar": "f32", "integer": "i64", "logical": "bool"}
_ON_NUMBERS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda a, b: a / b if float in (type(a), type(b)) else a // b,
}
# What NumPy, protobuf and the core raise for arguments that make no sense together.
_MISFITS = (TypeError, ValueError, ArithmeticError, LookupError, NotStatic)

Scope = dict[str, Datum]


def read(path: Path) -> Graph:
    try:
        archive = open_archive(path)
        text = graph_text(archive)
        return _Reader(parse(text), archive, FREE_STEPS + STEPS_PER_CHARACTER * len(text)).graph()
    except GraphdbgError as error:
        raise GraphdbgError(f"cannot read {path}: {error}") from None
    except OSError as error:
        raise GraphdbgError(f"cannot read {path}: {error.strerror}") from None


def graph_text(archive: Folder | Tar) -> str:
    member = archive.member(archive.graph_file)
    if member is None:
        raise GraphdbgError(f"it holds no {archive.graph_file}")
    if member.size > LONGEST_TEXT:
        raise GraphdbgError(f"its text is longer than the limit of {LONGEST_TEXT >> 20} MiB")
    if (quantisation := archive.member("graph.quant")) and quantisation.size:
        raise GraphdbgError("it has a graph.quant, and quantised NNEF is not supported")
    return str(member.read(0, member.size), "utf-8-sig", "replace")


def _is_size(datum: Datum) -> bool:
    return isinstance(datum, Sym) or (type(datum) is int and datum >= 0)


class _Reader:
    def __init__(self, document: Document, archive: Folder | Tar, steps: int) -> None:
        self.document, self.archive = document, archive
        self.steps = self.steps_left = steps
        self.builder = Builder({"": DEFAULT_OPSET})
        self.inputs: dict[str, Value] = {}
        self.sizes: dict[str, Value] = {}
        self.node_names = Names()
        self.value_names = Names([*document.inputs, *document.outputs])
        self.named: set[Value] = set()
        # While the shape of an input is read, a name that nothing defines is a new symbol.
        self.in_external = False
        self.operators = OPERATORS | {"variable": Operator(self._variable)}

    def graph(self) -> Graph:
        document = self.document
        scope: Scope = {}
        for assignment in document.body:
            try:
                self._assign_in_graph(assignment, scope)
            except GraphdbgError as error:
                raise GraphdbgError(f"line {assignment.line}: {error}") from None
        for name in document.inputs:
            if name not in self.inputs:
                raise GraphdbgError(f"the input {name!r} is not declared with external(...)")
        if len(self.inputs) < len(document.inputs):
            raise GraphdbgError("the graph lists an input twice")
        if not document.outputs:
            raise GraphdbgError("the graph has no outputs")
        outputs = [self._output(name, scope) for name in document.outputs]
        live = cone_within(self.builder.nodes, outputs)
        header = Header(
            tuple(self.inputs[name] for name in document.inputs),
            tuple(self._ports()),
            {"": DEFAULT_OPSET} | {node.op.domain: node.op.version for node in live},
            document.name,
            files=tuple(self.archive.files),
        )
        return Graph(header, live, outputs)

    def _ports(self) -> Iterator[Port]:
        """tract lists an output twice where two were equal, and ONNX wants a name for each."""
        seen: set[str] = set()
        for name in self.document.outputs:
            yield Port(self.value_names.fresh(name) if name in seen else name)
            seen.add(name)

    def _output(self, name: str, scope: Scope) -> Value:
        if name not in scope:
            raise GraphdbgError(f"nothing produces the output {name!r}")
        try:
            value = self.builder.lower(tensor(scope[name]))
        except _MISFITS:
            raise GraphdbgError(f"the output {name!r} is not a tensor") from None
        if self.inputs.get(name, value) is not value:
            raise GraphdbgError(f"{name!r} is the name of an input and of a different output")
        if value.name not in self.inputs and value.name not in self.document.outputs:
            value.name = name
        return value

    def _assign_in_graph(self, assignment: Assignment, scope: Scope) -> None:
        """Evaluate an assignment, and call what it makes after the names that it assigns."""
        target, term, _ = assignment
        if isinstance(term, Invocation) and term.name in ("external", "tract_core_external"):
            scope[str(target)] = self._external(target, term)
            return
        made, before = self.builder.nodes, len(self.builder.nodes)
        bound = dict(self._bind(target, self._evaluate(term, scope, 0), 0))
        scope.update(bound)
        results = {datum: name for name, datum in bound.items() if isinstance(datum, Value)}
        for value, name in results.items():
            self._name(value, name)
        stem = next(iter(bound))
        for node in reversed(list(itertools.islice(reversed(made), len(made) - before))):
            name = results.get(node.output, f"{stem}.{node.op.type}")
            node.name = node.stem = self.node_names.fresh(name)
            for value in node.outputs:
                self._name(value, node.name)
            for value in filter(None, made[node]):
                self._name(value, f"{stem}.const")

    def _name(self, value: Value, name: str) -> None:
        if value not in self.named:
            self.named.add(value)
            value.name = self.value_names.fresh(name)

    def _external(self, target: Target, call: Invocation) -> Value:
        if not isinstance(target, str) or target not in self.document.inputs:
            raise GraphdbgError("external(...) must be assigned to an input of the graph")
        if target in self.inputs:
            raise GraphdbgError(f"the input {target!r} is declared twice")

        def declare(shape: Datum, datum_type: DType) -> Value:
            fits = isinstance(shape, list) and len(shape) <= MOST_AXES
            if not fits or not all(map(_is_size, shape)):
                raise ValueError("the shape is not a list of sizes")
            return Value(target, Fact(datum_type, tuple(shape)))

        keywords: dict[str, Term] = {"datum_type": _GENERIC_DTYPES.get(call.generic, "string")}
        self.in_external = True
        args, given = self._arguments(call._replace(keywords=keywords | call.keywords), {}, 0)
        self.in_external = False
        value: Value = self._apply(call.name, Operator(declare), args, given)
        self.named.add(value)
        self.inputs[target] = value
        return value

    def _variable(self, shape: Datum, label: str) -> Value:
        # tract's labels are node names, which may start with a slash.
        name = f"{label.lstrip('/')}.dat"
        if (member := self.archive.member(name)) is None:
            raise GraphdbgError(f"the tensor file {name!r} is missing")
        data = tensor_file.decode(member, name)
        if shape != list(data.shape):
            raise GraphdbgError(f"{name!r} holds {data.fact}, which is not the shape declared")
        return Value("", data.fact, const=data)

    def _spend(self, depth: int, steps: int = 1) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise GraphdbgError(f"it expands past the limit of {self.steps:,} steps")
        if depth > DEEPEST_NESTING:
            raise GraphdbgError(f"it nests deeper than the limit of {DEEPEST_NESTING} levels")

    def _bind(self, target: Target, datum: Datum, depth: int) -> Iterator[tuple[str, Datum]]:
        self._spend(depth)
        if isinstance(target, str):
            yield target, datum
        elif isinstance(datum, list) and len(datum) == len(target):
            for inner, item in zip(target, datum, strict=True):
                yield from self._bind(inner, item, depth + 1)
        else:
            raise GraphdbgError(f"the right side does not give {len(target)} results")

    def _evaluate(self, term: Term, scope: Scope, depth: int) -> Datum:
        self._spend(depth)
        if isinstance(term, list):
            return [self._evaluate(item, scope, depth + 1) for item in term]
        if isinstance(term, Invocation):
            return self._invoke(term, scope, depth + 1)
        if not isinstance(term, Reference):
            return term
        if term.name not in scope:
            return symbol(term.name) if self.in_external else self._size_called(term.name)
        # Walking a list again charges for its size, or `b = [a, a]` would double it for free.
        return self._evaluate(scope[term.name], {}, depth)

    def _size_called(self, name: str) -> Value:
        """A symbol as a tensor, taken from the shape of an input."""
        if name not in self.sizes:
            for value in self.inputs.values():
                if symbol(name) in dims_of(value):
                    axis = dims_of(value).index(symbol(name))
                    self.sizes[name] = self.builder.lower(op.Gather(op.Shape(value), axis))
                    break
            else:
                raise GraphdbgError(f"nothing produces {name!r}, and no input has it as a size")
        return self.sizes[name]

    def _arguments(self, call: Invocation, scope: Scope, depth: int) -> tuple[list[Datum], Scope]:
        args = [self._evaluate(term, scope, depth) for term in call.args]
        return args, {name: self._evaluate(t, scope, depth) for name, t in call.keywords.items()}

    def _invoke(self, call: Invocation, scope: Scope, depth: int) -> Datum:
        args, keywords = self._arguments(call, scope, depth)
        name = call.name
        if call.is_operator and name in _ON_NUMBERS and {*map(type, args)} <= {int, float, Sym}:
            return self._apply(name, lambda pair, _: _ON_NUMBERS[name](*pair), args, {})
        if not call.is_operator and name in self.document.fragments:
            return self._expand(name, self.document.fragments[name], args, keywords, depth)
        if name not in self.operators:
            raise GraphdbgError(f"the operator {name!r} is not supported")
        return self._apply(name, self.operators[name], args, keywords)

    def _apply(
        self, name: str, function: Callable[..., Any], args: list[Datum], keywords: Scope
    ) -> Datum:
        before = len(self.builder.nodes)
        try:
            result = function(args, keywords)
            if isinstance(result, list):
                result = [self._lower(part) for part in result]
            elif isinstance(result, Expr):
                result = self._lower(result)
            elif isinstance(result, int) and result.bit_length() > 64:
                raise OverflowError("the result is too large")
        except _MISFITS as error:
            raise GraphdbgError(f"{name}: {error}") from None
        self._spend(0, len(self.builder.nodes) - before)
        return result

    def _lower(self, expr: Expr) -> Value:
        value = self.builder.lower(expr)
        shape = value.shape
        if shape is None or not value.dtype or any(isinstance(d, int) and d < 0 for d in shape):
            raise ValueError("its arguments do not fit together")
        if len(shape) > MOST_AXES:
            raise ValueError(f"the result has more than the limit of {MOST_AXES} axes")
        return value

    def _expand(
        self, name: str, fragment: Fragment, args: list[Datum], keywords: Scope, depth: int
    ) -> Datum:
        self._spend(depth, len(fragment.parameters))
        scope = dict(zip(fragment.parameters, args, strict=False)) | keywords
        if len(scope) < len(args) + len(keywords) or scope.keys() - fragment.parameters.keys():
            raise GraphdbgError(f"the arguments of {name!r} do not fit its parameters")
        for parameter, default in fragment.parameters.items():
            if parameter not in scope:
                if default is None:
                    raise GraphdbgError(f"{name!r} needs the argument {parameter!r}")
                scope[parameter] = self._evaluate(default, {}, depth)
        for target, term, _ in fragment.body:
            scope.update(self._bind(target, self._evaluate(term, scope, depth), depth))
        results = [self._evaluate(Reference(result), scope, depth) for result in fragment.results]
        return results[0] if len(results) == 1 else results
