"""Expressions become nodes, written as the model's own opset wants them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Number
from typing import Any

import numpy as np

from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.graph.dtypes import DType
from graphdbg.graph.expr import Call, Derived, Expr, Named, Operand, Pick
from graphdbg.graph.facts import Fact
from graphdbg.graph.graph import Graph
from graphdbg.graph.inference import infer
from graphdbg.graph.names import Names
from graphdbg.graph.nodes import Inputs, Node, Value, constant, facts_of
from graphdbg.graph.operators import Op, make_op
from graphdbg.graph.patch import Header, Patch, Port
from graphdbg.graph.schemas import Schema, newest_schema, schema_of
from graphdbg.graph.tensors import Tensor

DEFAULT_OPSET = 20

_FIRST_OPSET_WITH_NEGATIVE_AXES = 11


class OpsetTooOld(GraphdbgError):
    """An expression needs an operator or a parameter that the model's opset does not have."""


class Builder:
    """Collects the nodes of the expressions that it lowers. An expression is lowered once.

    New nodes take their place and scope from `site`, and are called `<site's name>.<label>`.
    """

    def __init__(
        self,
        opsets: Mapping[str, int],
        names: Names | None = None,
        site: Node | None = None,
        label: str = "",
    ) -> None:
        self.opsets, self.names, self.site, self.label = opsets, names or Names(), site, label
        self.nodes: dict[Node, Inputs] = {}
        self._lowered: dict[Expr, Value] = {}

    def lower(self, root: Expr) -> Value:
        lowered = self._lowered
        # An explicit stack, since a chain may be far deeper than Python's own.
        stack = [root]
        while stack:
            expr = stack[-1]
            if expr in lowered:
                stack.pop()
            elif waiting := [part for part in _parts(expr) if part not in lowered]:
                stack += reversed(waiting)
            else:
                lowered[stack.pop()] = self._lower_one(expr)
        return lowered[root]

    def _lower_one(self, expr: Expr) -> Value:
        if isinstance(expr, Value):
            expr.name = expr.name or self._fresh_name("const")
            return expr
        if isinstance(expr, Call):
            return self._lower_call(expr)
        if isinstance(expr, Pick):
            node = self._lowered[expr.call].producer
            assert node is not None
            return node.outputs[expr.index]
        if isinstance(expr, Named):
            value = self._lowered[expr.inner]
            if value.producer in self.nodes:
                value.name = self.names.fresh(expr.name)
            return value
        raise GraphdbgError(f"{expr!r} belongs in a pattern; in a replacement, write m.{expr!r}")

    def _fresh_name(self, what: str) -> str:
        return self.names.fresh(f"{self.site.stem}.{self.label or what}" if self.site else what)

    def _lower_call(self, call: Call) -> Value:
        def known(operand: Operand) -> Operand:
            return self._lowered[operand] if isinstance(operand, Expr) else operand

        args = [known(arg) for arg in call.args]
        params = {name: known(param) for name, param in call.params.items() if param is not None}
        if call.optional and args[0].dtype == params["to"]:
            return self._lowered[call.args[0]]
        version = self.opsets.get(call.domain, 1)
        schema = schema_of(call.domain, call.type, version)
        if call.maker is None and schema is not None:
            if not call.domain and version < _FIRST_OPSET_WITH_NEGATIVE_AXES:
                _count_axes_from_front(call, args, params)
            _place_parameters(call, schema, version, args, params)
        elif call.maker is None and not call.domain:
            raise OpsetTooOld(f"opset {version} has no {call.type}")
        while args and args[-1] is None:
            args.pop()
        inputs = tuple(
            None if arg is None else self._lower_one(_typed(args, slot, schema))
            for slot, arg in enumerate(args)
        )
        facts = facts_of(inputs)
        if call.maker:
            operator = call.maker(facts, params, self.opsets)
        else:
            operator = _operator(call, version, params)
        name = self._fresh_name(call.type)
        outputs = [
            (self.names.fresh(f"{name}:{index}"), fact)
            for index, fact in enumerate(infer(operator, facts, call.outputs))
        ]
        if site := self.site:
            node = Node(name, operator, outputs, site.order, site.proto, site.stem)
        else:
            node = Node(name, operator, outputs, len(self.nodes))
        self.nodes[node] = inputs
        return node.output


def _parts(expr: Expr) -> Sequence[Expr]:
    if isinstance(expr, Call):
        return [part for part in (*expr.args, *expr.params.values()) if isinstance(part, Expr)]
    if isinstance(expr, Pick):
        return (expr.call,)
    return (expr.inner,) if isinstance(expr, Named) else ()


def _count_axes_from_front(call: Call, args: list[Operand], params: dict[str, Any]) -> None:
    """In place, where the rank is known. Runtimes misread a negative axis at an old opset."""
    rank = args[0].rank if args and isinstance(args[0], Value) else None
    for name in params.keys() & {"axis", "axes"}:
        if rank is not None and isinstance(params[name], int | list | tuple):
            axes = np.array(params[name], np.int64)
            counted = rank + axes.size * (call.type in ("Unsqueeze", "OneHot"))
            params[name] = np.where(axes < 0, axes + counted, axes).tolist()


def _place_parameters(
    call: Call, schema: Schema, version: int, args: list[Operand], params: dict[str, Any]
) -> None:
    """Move each parameter to where this version of the operator takes it, in place."""
    newest = newest_schema(call.domain, call.type) or schema
    if len(args) > newest.max_inputs:
        raise GraphdbgError(f"{call.type} takes at most {newest.max_inputs} inputs")
    for slot in range(schema.max_inputs, len(args)):
        if args[slot] is not None:
            params[newest.formal(slot).name] = args[slot]
    del args[schema.max_inputs :]
    for name in list(params):
        param = params.pop(name)
        if attribute := schema.attribute_for(name):
            if isinstance(param, Value) and param.const is None:
                raise OpsetTooOld(f"at opset {version}, {call.type} needs constant {name}")
            if isinstance(param, Value) and param.const:
                param = param.const.array.tolist()
            params[attribute] = DType.of(param) if attribute in ("to", "dtype") else param
        elif name in schema.slots:
            args += [None] * (schema.slots[name] + 1 - len(args))
            args[schema.slots[name]] = (
                [param] if name == "axes" and isinstance(param, int) else param
            )
        elif name not in newest.slots and name not in newest.attribute_types:
            known = [*newest.slots, *newest.attribute_types]
            raise unknown_name(f"parameter of {call.type}", name, known)
        elif not _is_default(newest, name, param):
            raise OpsetTooOld(f"at opset {version}, {call.type} has no {name}")
    if len(args) < schema.min_inputs:
        raise GraphdbgError(f"{call.type} needs its input {schema.formal(len(args)).name!r}")
    if "num_outputs" in schema.attribute_types and len(args) == 1:
        params.setdefault("num_outputs", call.outputs)


def _is_default(schema: Schema, name: str, param: Any) -> bool:
    """Whether leaving out a parameter that an older opset lacks means the same."""
    if name == "steps":
        return isinstance(param, list | tuple) and set(param) == {1}
    return any(default.name == name and default.i == param for default in schema.defaults)


def _typed(args: Sequence[Operand], slot: int, schema: Schema | None) -> Value:
    """The operand in `slot` as a value. A Python number takes the dtype of its fellows."""
    operand = args[slot]
    if isinstance(operand, Value):
        return operand
    if isinstance(operand, np.ndarray | Tensor):
        return constant(operand)
    if not isinstance(operand, Number | np.generic | Sequence):
        raise GraphdbgError(f"{operand!r} is no expression, number or array")
    formal = schema.formal(slot) if schema else None
    fellows = [
        arg
        for other, arg in enumerate(args)
        if isinstance(arg, Value)
        and (not schema or not formal or schema.formal(other).type_variable == formal.type_variable)
    ]
    if schema and schema.native.name == "Pow":
        # Base and exponent may differ in type, but a number beside a float is meant as that float.
        fellows = [arg for arg in args if isinstance(arg, Value) and arg.dtype.is_float] or fellows
    dtype = next((fellow.dtype for fellow in fellows if fellow.dtype), None)
    if dtype is None and formal and formal.is_index:
        dtype = max(formal.dtypes)
    elif dtype is None and formal and len(formal.dtypes) == 1:
        (dtype,) = formal.dtypes
    elif dtype is None and fellows:
        raise GraphdbgError(f"the dtype of {fellows[0].name!r} is unknown, so {operand} has none")
    if dtype and dtype.is_int and np.any(np.asarray(operand) % 1):
        raise GraphdbgError(f"{operand} is not {dtype.long_name}: cast the other operand first")
    with np.errstate(over="ignore"):
        return constant(operand, dtype)


def _operator(call: Call, version: int, params: Mapping[str, Any]) -> Op:
    items = tuple((k, tuple(v) if isinstance(v, list) else v) for k, v in params.items())
    # Floats stay out of the cache: 1.0 would be taken for 1, and -0.0 for 0.0.
    flat = (x for _, v in items for x in (v if isinstance(v, tuple) else (v,)))
    if all(isinstance(x, int | str) for x in flat):
        return _plain_operator(call.type, call.domain, version, items)
    return make_op(call.type, call.domain, version, params)


@lru_cache(maxsize=4096)
def _plain_operator(op_type: str, domain: str, version: int, items: Any) -> Op:
    return make_op(op_type, domain, version, dict(items))


def fact_of(expr: Derived) -> Fact:
    """The fact of an expression, found by lowering it on trial."""
    if not hasattr(expr, "known_fact"):
        expr.known_fact = Builder({"": DEFAULT_OPSET}).lower(expr).fact
    return expr.known_fact


def build(
    outputs: Expr | Sequence[Expr] | Mapping[str, Expr],
    inputs: Iterable[Value] | None = None,
    *,
    opset: int = DEFAULT_OPSET,
    name: str = "graph",
) -> Graph:
    """A graph that computes `outputs`: one expression, a list, or a dict by output name.

    The inputs are the `value`s that the outputs read, in order of creation, unless given.
    """
    exprs = [outputs] if isinstance(outputs, Expr) else outputs
    if not isinstance(exprs, Mapping):
        unique = Names()
        exprs = {unique.fresh(getattr(expr, "name", "") or "output"): expr for expr in exprs}
    builder = Builder({"": opset}, Names(exprs))
    results = [builder.lower(expr) for expr in exprs.values()]
    read = {v for values in (results, *builder.nodes.values()) for v in values if v}
    free = sorted((v for v in read if not v.producer and not v.const), key=lambda v: v.id)
    declared = tuple(free if inputs is None else inputs)
    if missing := [value.name for value in free if value not in declared]:
        raise GraphdbgError(f"the outputs read {missing[0]!r}, which is not among the inputs")
    if len({value.name for value in declared}) < len(declared):
        raise GraphdbgError("two different inputs have the same name")
    ported = dict(zip(results, exprs, strict=True))
    names = Names([*exprs, *(value.name for value in declared)])
    for value in (value for node in builder.nodes for value in node.outputs):
        value.name = ported.get(value) or names.fresh(value.name)
    opsets = {"": opset} | {node.op.domain: node.op.version for node in builder.nodes}
    return Graph(Header(declared, tuple(map(Port, exprs)), opsets, name), builder.nodes, results)


def names_in(graph: Graph) -> Names:
    """A source of names that no node or value of `graph` has."""
    names = [node.name for node in graph.nodes] + [value.name for value in graph.values()]
    return Names([*names, *graph.named_outputs])


def replace(
    graph: Graph,
    replacements: Mapping[Value, Operand],
    *,
    label: str = "",
    names: Names | None = None,
) -> Patch:
    """The patch that moves every use of each value to the expression given for it.

    A new value takes over the name of the one that it retires. Pass one `names_in(graph)` to
    many calls: making it costs the size of the graph.
    """
    site = next((old.producer for old in replacements if old.producer), None)
    builder = Builder(graph.header.opsets, names or names_in(graph), site, label)
    pairs, unnamed = [], set()
    for old, new in replacements.items():
        if not isinstance(new, Expr):
            new = constant(new, None if isinstance(new, np.ndarray) else old.dtype)
        if isinstance(new, Value) and not new.name:
            unnamed.add(new)
        pairs.append((old, builder.lower(new)))
    shunts = {use: new for old, new in pairs if new is not old for use in graph.uses(old)}
    patch = Patch(builder.nodes, shunts)
    taps = patch.taps
    for old, new in pairs:
        if new.producer in builder.nodes:
            new.fact = new.fact.completed_by(old.fact)
        is_new = new.producer in builder.nodes or new in unnamed
        siblings = old.producer.outputs if old.producer else ()
        retired = all(v not in taps and (v in replacements or not graph.uses(v)) for v in siblings)
        if is_new and siblings and retired and old.name:
            new.name = old.name
    return patch
