import pytest

from graphdbg.graph import build, exp, relu, replace, sigmoid, value
from graphdbg.ops import Silu
from graphdbg.trace import RuleInfo, Trace
from graphdbg.trace.breakpoints import (
    Breakpoint,
    Kind,
    error_breakpoint,
    find_step,
    named_breakpoints,
)
from graphdbg.trace.lineage import History, Lineage, every_node
from graphdbg.trace.passes import passes


def only(graph, op_type):
    (node,) = [node for node in graph.nodes if node.op.type == op_type]
    return node


@pytest.fixture
def trace():
    """Exp(x * Sigmoid(x)), with x = Relu(input): the product is fused, swapped, then dropped."""
    x = relu(value("input", "f32", [4]))
    trace = Trace(build(exp(x * sigmoid(x))))
    graph = trace.last
    x = only(graph, "Relu").output
    trace.record(RuleInfo("silu"), replace(graph, {only(graph, "Mul").output: Silu(x)}))
    trace.record(RuleInfo("negate"), replace(graph, {only(graph, "Silu").output: -x}))
    trace.record(RuleInfo("drop"), replace(graph, {only(graph, "Neg").output: x}))
    return trace


def test_history_reaches_through_steps_to_the_first_graph(trace):
    origins = only(trace.first, "Sigmoid"), only(trace.first, "Mul")
    assert Lineage(trace).history(only(trace.graph_at(2), "Neg")) == History(
        2, origins, (1,), (), 3
    )


def test_history_of_a_survivor_lists_its_rewirings(trace):
    assert Lineage(trace).history(only(trace.first, "Exp")) == History(0, (), (), (1, 2, 3), None)


def test_counterparts_in_both_directions(trace):
    lineage = Lineage(trace)
    for node, expected in [
        (only(trace.first, "Sigmoid"), ["Sigmoid", "Silu", "Neg", "Relu"]),
        (only(trace.graph_at(2), "Neg"), ["Mul", "Silu", "Neg", "Relu"]),
    ]:
        assert [lineage.counterpart(node, index).op.type for index in range(4)] == expected


def test_nearest_step_has_the_node(trace):
    lineage = Lineage(trace)
    for node in every_node(trace).nodes:
        for index in range(4):
            having = [i for i in range(4) if node in trace.graph_at(i)]
            assert lineage.nearest_step(node, index) == min(having, key=lambda i: abs(i - index))


def test_lineage_keeps_up_with_a_growing_trace(trace):
    lineage, last = Lineage(trace), only(trace.last, "Exp")
    assert lineage.removed_by(last) is None
    trace.record(RuleInfo("late"), replace(trace.last, {last.output: trace.last.inputs[0]}))
    assert lineage.removed_by(last) == 4
    assert lineage.counterpart(last, 4) is None


def test_breakpoints_of_each_kind(trace):
    errors = {1: 0.0, 2: 0.5, 3: None}

    def stops(kind, subject):
        point = Breakpoint(kind, subject)
        return [step.index for step in trace.steps if point.hits(step, errors[step.index])]

    assert stops(Kind.RULE, "negate") == [2]
    assert stops(Kind.OP, "Silu") == [1, 2]
    assert stops(Kind.NODE, only(trace.first, "Exp").name) == [1, 2, 3]
    assert stops(Kind.ERROR, "0.1") == [2]
    assert {"rule drop", "op Neg", "op Sigmoid"} <= set(map(str, named_breakpoints(trace)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [("1e-6", "error > 1e-06"), ("error > 0", "error > 0"), ("nan", "None"), ("silu", "None")],
)
def test_error_sizes(text, expected):
    assert str(error_breakpoint(text)) == expected


def test_find_step_starts_beside_the_current_one(trace):
    def odd(step):
        return step.index % 2 == 1

    assert [find_step(trace, start, 1, odd) for start in range(4)] == [1, 3, 3, None]
    assert [find_step(trace, start, -1, odd) for start in range(4)] == [None, None, 1, 1]


def test_passes_count_what_came_and_went(trace):
    silu, _, drop = summary = passes(trace)
    assert (silu.came, sorted(silu.went)) == ([("Silu", 1)], [("Mul", 1), ("Sigmoid", 1)])
    assert drop.steps == [3]
    assert sum(entry.growth for entry in summary) == trace.node_count() - trace.node_count(0)
