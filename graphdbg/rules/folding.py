"""Work that need not be done at run time: dead nodes, constants and repeats."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from functools import partial

from graphdbg.evaluate.failures import NodeError
from graphdbg.evaluate.kernels import run_node
from graphdbg.graph import (
    Array,
    Fact,
    Graph,
    Inputs,
    Node,
    NotStatic,
    Patch,
    Tensor,
    Value,
    constant,
)
from graphdbg.graph.dims import is_fixed
from graphdbg.graph.families import REDUCTIONS
from graphdbg.graph.inference import infer
from graphdbg.graph.nodes import facts_of, file_order
from graphdbg.graph.params import reduced_axes
from graphdbg.rewrite import Match, rule
from graphdbg.rewrite.matcher import is_same
from graphdbg.rewrite.rule import Screen

MOST_GROWTH_BYTES = 1 << 20

# These cannot fail on inputs that fit their facts, so on large weights they can wait until read.
_CAN_WAIT = frozenset(
    "Add Cast Concat Flatten Identity Mul Neg Reshape Slice Split Squeeze Sub Transpose "
    "Unsqueeze".split()
)
_LARGEST_EVALUATED_BYTES = 16 << 20
_REDUCES = frozenset(kind for kind in REDUCTIONS if kind.startswith("Reduce"))


def _reads_constants(graph: Graph, node: Node) -> bool:
    return all(not value or value.const or value.default for value in graph.inputs_of(node))


_UNREAD = Screen(lambda graph, node: not graph.is_used(node), "has a result that is read")
_ON_CONSTANTS = Screen(_reads_constants, "has an input that is not a constant")


@rule(cleanup=True, formula="a node that nothing reads", screen=_UNREAD)
def dead_code(m: Match) -> Patch:
    """A result that nothing reads need not be computed."""
    return Patch(drops=(m.node,))


def known_constant(fact: Fact) -> Value | None:
    """The constant that the fact of an integer or boolean tensor spells out, if it does."""
    if fact.dtype.is_float or not is_fixed(fact.elements):
        return None
    return constant(Tensor.of(fact.elements, fact.dtype).array.reshape(fact.shape))


@rule(cleanup=True, formula="f(constants)", screen=_ON_CONSTANTS)
def fold_constant(m: Match) -> tuple[Value, ...]:
    """An operator on constants gives the same result every run, so compute it once.

    It leaves alone what would grow the model by more than a megabyte, random operators, and
    DequantizeLinear, whose small weights are the point of a quantised model.
    """
    sources = [m.tensor_of(value) for value in m.inputs if value]
    node, inputs = m.node, facts_of(m.inputs)
    m.require(not node.op.is_random(inputs), node, "is random")
    m.require(not node.op.has_bodies, node, "has a body, which may run for any length of time")
    m.require(node.op.type != "DequantizeLinear", node, "keeps the weights quantised")
    facts = infer(node.op, inputs, len(node.outputs))
    if len(facts) == 1 and (known := known_constant(facts[0])):
        return (known,)
    m.require(not any(fact.container for fact in facts), node, "does not make a tensor")
    sized = all(fact.dtype and fact.size is not None for fact in facts)
    m.require(sized or node.op.kind == "NonZero", node, "has a result of unknown size")
    before = sum(source.nbytes for source in sources)
    growth = sum((fact.size or 0) * fact.dtype.numpy.itemsize for fact in facts) - before
    m.require(growth <= MOST_GROWTH_BYTES, node, f"would add {growth:,} bytes to the model")
    present = [value is not None for value in m.inputs]

    def run(*arrays: Array) -> list[Array]:
        given = iter(arrays)
        return run_node(node.op, [next(given) if there else None for there in present], len(facts))

    def output(index: int, *arrays: Array) -> Array:
        return run(*arrays)[index]

    try:
        if node.op.kind in _CAN_WAIT:
            return tuple(
                constant(Tensor.derived(fact.dtype, fact.shape, partial(output, i), *sources))  # type: ignore[arg-type]
                for i, fact in enumerate(facts)
            )
        m.require(before <= _LARGEST_EVALUATED_BYTES, node, f"would read {before:,} bytes")
        arrays = run(*(source.array for source in sources))
    except NodeError as error:
        m.refuse(node, f"does not run: {error}")
    return tuple(constant(array, fact.dtype) for array, fact in zip(arrays, facts, strict=True))


def _work(graph: Graph, node: Node) -> tuple[Hashable, Inputs]:
    """What `node` does, and to what. A reduction's axes may be counted from either end."""
    op, inputs = node.op, graph.inputs_of(node)
    if op.kind in _REDUCES:
        with suppress(NotStatic, ValueError, TypeError, IndexError):
            axes = reduced_axes(op, facts_of(inputs))
            return (op.kind, op.attrs.get("keepdims"), axes), inputs[:1]
    return op, inputs


def _signature(graph: Graph, node: Node) -> Hashable:
    action, operands = _work(graph, node)
    inputs = [v.const.fingerprint if v and v.const else v for v in operands]
    return action, *inputs, *[bool(value.name) for value in node.outputs]


@rule(cleanup=True, formula="f(x), f(x)")
def cse(m: Match) -> Patch:
    """Two nodes that do the same to the same inputs are one. Constants compare by contents."""
    signature = _signature(m.graph, m.node)
    twin = m.memo.setdefault(signature, m.node)
    if twin is not m.node and (twin not in m.graph or _signature(m.graph, twin) != signature):
        twin = m.memo[signature] = m.node
    m.identify(twin is not m.node, m.node, "has no twin")
    for ours, theirs in zip(_work(m.graph, m.node)[1], _work(m.graph, twin)[1], strict=True):
        is_equal = ours is theirs or (ours and theirs and is_same(ours, theirs))
        m.identify(is_equal, m.node, "has no twin")
    m.require(not m.node.op.is_random(facts_of(m.inputs)), m.node, "is random")
    m.require(m.node.op.schema or m.node.op.function, m.node, "is unknown, and may be random")
    if m.output.fact.container:  # A second name takes an Identity, which was long for tensors only.
        m.require(not m.graph.is_output(m.output), m.node, "makes a sequence that is an output")
    kept, dropped = sorted((twin, m.node), key=file_order)
    m.memo[signature] = kept
    return m.patch(dict(zip(dropped.outputs, kept.outputs, strict=True)))
