import networkx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphdbg import GraphdbgError, Trace, build, sigmoid, tanh, value
from graphdbg.graph import replace
from graphdbg.trace import RuleInfo


def uses_of(graph):
    return {v: set(graph.uses(v)) for v in graph.values()}


@given(st.randoms(use_true_random=False))
def test_random_patches_leave_no_dead_node_and_undo_exactly(random):
    exprs = [value("x", "f32", [2]), value("y", "f32", [2])]
    for _ in range(12):
        exprs.append(random.choice(exprs) * random.choice(exprs))
    trace = Trace(build(exprs[-2:]))
    copies = [trace.first.copy()]
    for _ in range(6):
        graph = trace.last
        if not graph.nodes:
            break
        old = random.choice(graph.sorted_nodes()).output
        above = [*graph.inputs, *(node.output for node in graph.cone([old]))]
        new = random.choice([random.choice(above), tanh(random.choice(above)) + 1])
        trace.record(RuleInfo("edit"), replace(graph, {old: new}))
        copies.append(graph.copy())
        network = graph.to_networkx()
        assert networkx.is_directed_acyclic_graph(network)
        ends = {vertex for vertex, degree in network.out_degree if degree == 0}
        assert all(network.nodes[vertex]["kind"] in ("input", "output") for vertex in ends)
    cursor = trace.cursor()
    for index in random.choices(range(len(copies)), k=8):
        assert cursor.seek(index).same_as(copies[index])
        assert uses_of(cursor.graph) == uses_of(copies[index])


def test_a_rewired_consumer_stays_and_the_new_value_takes_the_name():
    x = value("x", "f32", [2])
    graph = build(tanh(sigmoid(x).named("gate")))
    gate, consumer = graph.value_named("gate"), graph.outputs[0].producer
    change = graph.apply(replace(graph, {gate: -x}, label="flip"))
    assert [node.name for node in change.removed] == ["Sigmoid"]
    assert [node.name for node in change.added] == ["Sigmoid.flip"]
    assert graph.inputs_of(consumer) == (graph.value_named("gate"),) != (gate,)


def test_a_patch_that_does_not_fit_changes_nothing():
    graph = build(tanh(value("x", "f32", [2])))
    before = graph.copy()
    with pytest.raises(GraphdbgError, match="not in the graph"):
        graph.apply(replace(graph, {graph.outputs[0]: -value("stranger", "f32", [2])}))
    assert graph.same_as(before)
