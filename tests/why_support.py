"""Small graphs to ask `why` about, and foreign nodes for the inner edges of real fusions."""

import random
from collections import Counter
from typing import NamedTuple

import numpy as np

from graphdbg.graph import DType, Patch, build, constant, op, value
from graphdbg.graph.builder import Builder, names_in
from graphdbg.graph.nodes import Node, file_order
from graphdbg.rewrite import rewrite
from graphdbg.rules import DEFAULT, select_rules
from graphdbg.trace.lineage import Lineage
from graphdbg.why import explain

STRANGERS = {
    "cast pair": lambda x: x.cast(DType.BF16 if x.dtype == DType.F16 else DType.F16).cast(x.dtype),
    "relu": op.Relu,
    "clip": lambda x: op.Clip(x, -1e4, 1e4),
    "mul": lambda x: x * 1.5,
    "add": lambda x: x + 0.25,
    "neg": lambda x: -x,
    "max(x, x)": lambda x: op.Max(x, x),
    "three in a row": lambda x: op.Tanh(op.Abs(x) * 0.75),
}


class Edge(NamedTuple):
    """`uses` of `value` inside a fusion of `rule`: one of them, or all."""

    rule: str
    value: object
    uses: tuple


class Outcome(NamedTuple):
    """`place` is that of the first answer to name a planted node, counted from 1."""

    edge: Edge
    stranger: str
    fused_anyway: bool
    place: int | None
    misses: tuple

    @property
    def is_named(self):
        return self.place is not None and self.place <= 3


def fusion_steps(trace):
    return [step for step in trace.steps if not trace.rules[step.rule].cleanup]


def inner_edges(trace):
    """The float edges of the first graph that have both ends in one fusion."""
    lineage, graph, edges = Lineage(trace), trace.first, {}
    for step in fusion_steps(trace):
        inside = {old for new in step.change.added for old in lineage.history(new).origins}
        for inner in (v for node in sorted(inside, key=file_order) for v in node.outputs):
            uses = [use for use in graph.uses(inner) if use[0] in inside]
            if inner.dtype.is_float and uses:
                for chosen in (*((use,) for use in uses), tuple(uses)):
                    edges.setdefault(chosen, Edge(step.rule, inner, chosen))
    return list(edges.values())


def plant(graph, edge, stranger):
    """A copy of `graph` with the stranger on the edge, and the names of its nodes."""
    site = Node("planted", edge.value.producer.op, (), edge.value.producer.order)
    builder = Builder(graph.header.opsets, names_in(graph), site)
    result = builder.lower(STRANGERS[stranger](edge.value))
    for node in builder.nodes:
        node.stem = node.name
    planted = graph.copy()
    planted.apply(Patch(builder.nodes, dict.fromkeys(edge.uses, result)))
    return planted, {node.name for node in builder.nodes}


def try_stranger(untouched, edge, stranger):
    graph, names = plant(untouched.first, edge, stranger)
    trace = rewrite(graph, [DEFAULT])
    fused = {node for step in fusion_steps(untouched) for node in step.change.removed}
    left_over = [node for node in fused if node in trace.last and node.output.dtype.is_float]
    before, after = (Counter(step.rule for step in fusion_steps(t)) for t in (untouched, trace))
    fused_anyway = before <= after and not left_over
    misses = explain(trace, [DEFAULT]).misses
    places = (n for n, miss in enumerate(misses, 1) if names.intersection(miss.blocker_names))
    return Outcome(edge, stranger, fused_anyway, next(places, None), misses)


def sweep(graph, limit=None, seed=0):
    """An outcome for each stranger on each inner edge, or for `limit` such pairs."""
    untouched = rewrite(graph, [DEFAULT])
    pairs = [(edge, stranger) for edge in inner_edges(untouched) for stranger in STRANGERS]
    if limit is not None and limit < len(pairs):
        pairs = random.Random(seed).sample(pairs, limit)
    return (try_stranger(untouched, edge, stranger) for edge, stranger in pairs)


def rows(name="x", dtype="f32"):
    return value(name, dtype, ["B", 8])


def weights(name, *shape):
    return constant(np.random.default_rng(0).uniform(0.5, 1, shape), "f32", name)


def overridable(name, data):
    """An initializer that is also a graph input."""
    tensor = constant(data, "f32").const
    weight = value(name, "f32", tensor.shape)
    weight.default = tensor
    return weight


def ask(outputs, rules=("default",), skip=(), **question):
    """What `why` says about the graph that computes `outputs`."""
    rule_sets = select_rules(rules, skip)
    return explain(rewrite(build(outputs), rule_sets), rule_sets, **question)


def only_miss(outputs, **options):
    (miss,) = ask(outputs, **options).misses
    return miss
