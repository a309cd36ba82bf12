"""Batchify: one last step that lets one run of a model serve several callers.

Each input that is not shared gets the batch axis in front, and so does each output that depends
on one. A refusal records nothing.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from graphdbg.axes.answers import Blocked
from graphdbg.axes.carrying import Carrier
from graphdbg.axes.own_axis import mentions, only_axis_of, trace_own_axis
from graphdbg.axes.refusal import BatchifyRefused
from graphdbg.axes.terms import BATCH, Arranged, plain, shape_under, without
from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.graph import Dim, Expr, Fact, Graph, Inputs, Node, Patch, Port, Sym, Value, op, symbol
from graphdbg.graph.builder import Builder, names_in
from graphdbg.graph.graph import cone_within
from graphdbg.graph.inference import infer
from graphdbg.graph.nodes import Use, facts_of
from graphdbg.graph.patch import Interface
from graphdbg.trace import RuleInfo, Step, Trace

BATCHIFY = RuleInfo(
    "batchify",
    "Give every input that is not shared a batch axis in front, and carry it to the outputs.",
    "f(x) → stack(f(x[0]), f(x[1]), ...)",
)


class _Batched(NamedTuple):
    """The patch, and the old axis that became each batched output's first; None for a new one."""

    patch: Patch
    outputs: dict[str, int | None]


def batchify(
    trace: Trace, size: str | int, shared: Iterable[str] = (), dims: Mapping[str, int] | None = None
) -> Step:
    """Record the step that gives the last graph of `trace` a batch axis of `size`.

    `size` is a number or a symbol's name. `dims` pins other symbols of the inputs. Raises
    BatchifyRefused if the axis cannot get through.
    """
    graph, callers = trace.last, _parsed(str(size))
    inputs = _batched_inputs(graph, callers, set(shared))
    own = {value: axis for value, axis in inputs.items() if axis is not None}
    axes = trace_own_axis(graph, callers, own) if isinstance(callers, Sym) and own else {}
    pinned: dict[str, int] = {}
    if own and len(own) == len(inputs):
        batched = _moved_to_front(graph, own, axes)
    else:
        # A caller of a model that has the symbol in some inputs runs it with the size 1.
        pinned = {name: n for name, n in (dims or {}).items() if name != str(callers)}
        pinned |= {str(callers): 1} if own else {}
        batched = _NewAxis(graph, callers, pinned).through(inputs, axes)
    details = {
        "size": callers if isinstance(callers, int) else str(callers),
        "inputs": {value.name: axis for value, axis in inputs.items()},
        "outputs": batched.outputs,
        "pinned": pinned,
    }
    title = f"axis {callers} in front of {', '.join(value.name for value in inputs)}"
    return trace.record(BATCHIFY, batched.patch, title=title, details={"batchify": details})


def _parsed(text: str) -> Dim:
    # ONNX files use "None" for a size without a name.
    if text[:1].isidentifier() and text.isprintable() and text != "None":
        return symbol(text)
    if text.isdecimal() and 0 < int(text) < 2**31:
        return int(text)
    raise GraphdbgError(f"a batch size is a name, such as B, or a number from 1 up, not {text!r}")


def _batched_inputs(graph: Graph, callers: Dim, shared: set[str]) -> dict[Value, int | None]:
    """The inputs that differ between callers, each with the axis that has that size already."""
    names = [value.name for value in graph.inputs]
    if unknown := sorted(shared.difference(names)):
        raise unknown_name("input", unknown[0], names)
    inputs: dict[Value, int | None] = {}
    for value in graph.inputs:
        # An initializer that is also an input is a weight, and its default has no batch axis.
        is_shared = value.name in shared or value.default is not None
        axis = None
        if isinstance(callers, Sym) and mentions(value.shape, callers):
            axis = only_axis_of(value.shape, callers)
            if is_shared or axis is None:
                why = "it is shared" if is_shared else f"{callers} is not just one of its axes"
                raise BatchifyRefused(f"the input {value.name} is {value.fact}, and {why}")
        if not is_shared and value.shape is None:
            raise BatchifyRefused(f"the input {value.name} is {value.fact}: it needs a known rank")
        if not is_shared:
            inputs[value] = axis
    return inputs


def _require_batched_output(graph: Graph, batched: Collection[Value]) -> None:
    if not any(value in batched for value in graph.outputs):
        shapes = ", ".join(f"{name} is {v.fact}" for name, v in graph.named_outputs.items())
        raise BatchifyRefused(f"no output would have the batch axis: {shapes}", None, batched)


def _axis_first(value: Value, axis: int) -> tuple[int, ...]:
    return (axis, *without(plain(value.rank or 0), [axis]))


def _input_with_axis_first(value: Value, axis: int) -> Value:
    shape = value.shape or ()
    moved = tuple(shape[place] for place in _axis_first(value, axis))
    return Value(value.name, Fact(value.dtype, moved)) if axis else value


def _interface(graph: Graph, inputs: Mapping[Value, Value], outputs: list[Value]) -> Interface:
    """What the file declared about an output is kept only if that output is as it was."""
    ports = tuple(
        port if new is old else Port(port.name)
        for port, old, new in zip(graph.header.ports, graph.outputs, outputs, strict=True)
    )
    declared = tuple(inputs.get(value, value) for value in graph.inputs)
    return Interface(replace(graph.header, inputs=declared, ports=ports), tuple(outputs))


def _moved_to_front(
    graph: Graph, own: Mapping[Value, int], axes: Mapping[Value, int | None]
) -> _Batched:
    """For a model whose inputs all have the axis: only its two ends change."""
    reached = dict.fromkeys(value for value, axis in axes.items() if axis is not None)
    _require_batched_output(graph, reached)
    builder = Builder(graph.header.opsets, names_in(graph), label=BATCHIFY.name)
    inputs = {value: _input_with_axis_first(value, axis) for value, axis in own.items()}
    shunts: dict[Use, Value] = {}
    for old, new in inputs.items():
        if uses := [use for use in graph.uses(old) if use[0] and new is not old]:
            back = Arranged(new, _axis_first(old, own[old])).to(plain(old.rank or 0))
            shunts |= dict.fromkeys(uses, builder.lower(back))
    outputs, places = [], {}
    for name, value in graph.named_outputs.items():
        axis = axes.get(value)
        if axis is None and value in axes:
            reason = f"the output {name} is {value.fact}, with no one axis for the callers"
            raise BatchifyRefused(reason, value.producer, reached)
        if axis is not None:
            places[name] = axis
            moved = Arranged(value, plain(value.rank or 0)).to(_axis_first(value, axis))
            value = inputs.get(value) or builder.lower(moved)
        outputs.append(value)
    patch = Patch(builder.nodes, shunts, interface=_interface(graph, inputs, outputs))
    return _Batched(patch, dict(places))


class _NewAxis:
    """Rewrites every node that the new axis, or a pinned size, reaches."""

    def __init__(self, graph: Graph, callers: Dim, pinned: Mapping[str, int]) -> None:
        self.graph, self.callers, self.pinned = graph, callers, pinned
        self.builder = Builder(graph.header.opsets, names_in(graph), label=BATCHIFY.name)
        self.carrier = Carrier(self.builder, callers)
        # A value as one caller has it, where pinning changed its fact.
        self.singles: dict[Value, Value] = {}
        self.inputs: dict[Value, Value] = {}

    def through(
        self, inputs: Mapping[Value, int | None], own_axes: Mapping[Value, int | None]
    ) -> _Batched:
        graph, dependent = self.graph, set(inputs)
        for value in graph.inputs:
            self._start(value, inputs)
        for node in graph.cone(graph.outputs):
            if not dependent.isdisjoint(graph.inputs_of(node)):
                dependent.update(node.outputs)
            self._carry(node)
        _require_batched_output(graph, self._reached())
        self.builder.site = None
        outputs, places = [], {}
        for name, value in graph.named_outputs.items():
            twin: Expr = self.carrier.twins.get(self._single(value), value)
            if value in dependent:
                places[name] = own_axes.get(value)
                twin = self._batched_output(value, places[name], next(iter(inputs)))
            outputs.append(self.builder.lower(twin))
        nodes = cone_within(self.builder.nodes, outputs)
        interface = _interface(graph, self.inputs, outputs)
        return _Batched(Patch(nodes, drops=tuple(graph.nodes), interface=interface), places)

    def _single(self, value: Value) -> Value:
        return self.singles.get(value, value)

    def _reached(self) -> dict[Value, None]:
        values = self.graph.values()
        return dict.fromkeys(v for v in values if self._single(v) in self.carrier.batched)

    def _start(self, value: Value, inputs: Mapping[Value, int | None]) -> None:
        shape = value.fact.at_sizes(self.pinned).shape
        if shape != value.shape and value.default is None:
            single = self.singles[value] = Value(value.name, Fact(value.dtype, shape))
            self.inputs[value] = single
            self.carrier.pair(single, single, batched=False)
        if value in inputs:
            axes = plain(len(shape or ()))
            term = (BATCH, *without(axes, {inputs[value]}))
            sizes = shape_under(term, (BATCH, *axes), (self.callers, *(shape or ())))
            is_left_alone = inputs[value] == 0 and sizes == value.shape
            new = value if is_left_alone else Value(value.name, Fact(value.dtype, sizes))
            self.inputs[value] = new
            twin = Arranged(new, term).to((BATCH, *axes))
            self.carrier.pair(self._single(value), twin, batched=True)

    def _carry(self, node: Node) -> None:
        inputs = tuple(value and self._single(value) for value in self.graph.inputs_of(node))
        if not any(value in self.carrier.twins for value in inputs):
            return
        single = node if inputs == self.graph.inputs_of(node) else self._inferred(node, inputs)
        self.builder.site, before = node, len(self.builder.nodes)
        try:
            self.carrier.carry(single, inputs)
        except Blocked as blocked:
            raise BatchifyRefused(str(blocked), node, self._reached()) from None
        made = list(islice(reversed(self.builder.nodes), len(self.builder.nodes) - before))
        _keep_names(node, made, [self.carrier.twins[value] for value in single.outputs])

    def _inferred(self, node: Node, inputs: Inputs) -> Node:
        facts = infer(node.op, facts_of(inputs), len(node.outputs))
        outputs = [
            (old.name, fact._replace(dtype=fact.dtype or old.dtype))
            for old, fact in zip(node.outputs, facts, strict=True)
        ]
        single = Node(node.name, node.op, outputs)
        self.singles.update(zip(node.outputs, single.outputs, strict=True))
        return single

    def _batched_output(self, value: Value, own_axis: int | None, an_input: Value) -> Expr:
        single = self._single(value)
        twin = self.carrier.twins[single]
        if value in self.inputs:
            return self.inputs[value]
        result: Expr = twin
        # It only measures a batched value, so every caller has the same.
        if single not in self.carrier.batched:
            sizes = op.Concat(op.Shape(self.inputs[an_input])[:1], op.Shape(twin), axis=0)
            result = op.Expand(twin, sizes)
        return result if own_axis is None else op.Squeeze(result, axes=[own_axis + 1])


def _keep_names(old: Node, made: list[Node], twins: list[Value]) -> None:
    """Give the names of `old` and its outputs to what took their place. `made` is newest first."""
    heir = next((node for node in made if node.op.kind == old.op.kind), made[0] if made else None)
    if heir:
        heir.name = old.name
    for value, twin in zip(old.outputs, twins, strict=True):
        if twin.producer in made and value.name:
            twin.name = value.name
    if heir and heir.op.kind == old.op.kind:
        for value, new in zip(old.outputs, heir.outputs, strict=False):
            new.name = new.name if value.name else ""
