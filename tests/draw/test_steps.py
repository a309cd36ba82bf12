import random

import pytest
from draw_support import LOOK, assert_readable, random_graph
from hypothesis import given
from hypothesis import strategies as st
from support import LLAMA, shared

import graphdbg
from graphdbg.draw import Detail, Status, Summary, step_scene
from graphdbg.graph import Node, Patch, build, constant, op, relu, replace, sigmoid, value
from graphdbg.trace import RuleInfo, Trace

RULE = RuleInfo("edit")


def scene_of(graph, patch, **options):
    trace = Trace(graph)
    trace.record(RULE, patch)
    return step_scene(trace.cursor(), 1, **options)


def assert_steady(scene):
    before, after = scene
    assert (before.width, before.height) == (after.width, after.height)
    for key in before.boxes.keys() & after.boxes.keys():
        old, new = before.boxes[key], after.boxes[key]
        assert (old.x, old.y, old.width) == (new.x, new.y, new.width)


def with_status(picture, status):
    boxes = [box for box in picture.boxes.values() if box.card.status is status]
    return {node for box in boxes for node in box.nodes}


def random_trace(seed):
    """Each step feeds some operand from an earlier value, directly or through new nodes."""
    chance, trace = random.Random(seed), Trace(random_graph(seed, 25))
    for _ in range(6):
        graph = trace.last
        nodes = graph.sorted_nodes()
        if len(nodes) < 2:
            break
        place = chance.randrange(1, len(nodes))
        earlier = [*graph.inputs, *(v for node in nodes[:place] for v in node.outputs)]
        old = nodes[place].output
        new = chance.choice(earlier)
        for _ in range(chance.randrange(3)):
            new = op.Sub(chance.choice(earlier), relu(new))
        if graph.uses(old):
            trace.record(RULE, replace(graph, {old: new}))
    return trace


@given(st.integers(0, 10**6), st.integers(0, 3), st.sampled_from([None, *Detail]))
def test_any_two_steps_of_a_random_trace(seed, radius, detail):
    trace, chance = random_trace(seed), random.Random(seed)
    since, index = chance.randint(0, len(trace)), chance.randint(0, len(trace))
    cursor = trace.cursor()
    room = {"width": 40, "height": chance.choice([None, 14])}
    scene = step_scene(cursor, index, since=since, radius=radius, detail=detail, **room)
    assert cursor.index == index
    assert_steady(scene)
    old, new = set(trace.graph_at(since).nodes), set(trace.graph_at(index).nodes)
    assert with_status(scene.before, Status.REMOVED) == old - new
    assert with_status(scene.after, Status.ADDED) == new - old
    for picture in scene:
        assert_readable(picture)


@pytest.mark.parametrize("path", [LLAMA, *shared("models/gpt2_ts.onnx")])
def test_every_step_of_a_real_trace(path):
    trace = graphdbg.open(path).trace
    cursor = trace.cursor()
    for step in trace.steps:
        scene = step_scene(cursor, step.index, width=38)
        assert_steady(scene)
        assert with_status(scene.before, Status.REMOVED) == step.change.removed.keys()
        for picture in scene:
            assert_readable(picture)
    # The order of a value's uses depends on where a cursor has been; the picture must not.
    for index in range(len(trace), 0, -7):
        texts = [step_scene(c, index, radius=2).after.text(LOOK) for c in (cursor, trace.cursor())]
        assert texts[0] == texts[1]


def test_silu_in_a_narrow_pane():
    before, after = step_scene(graphdbg.open("silu").trace.cursor(), 1, width=27)
    assert before.width <= 27
    assert "− Sigmoid" in before.text(LOOK)
    assert "+ Silu" in after.text(LOOK)
    assert after.focus.title == "Silu"


def test_a_changed_constant_shows_in_both_panes():
    graph = build(relu(value("x", "f32", [8]) + 1e-6))
    before, after = scene_of(graph, Patch(shunts={(graph.sorted_nodes()[0], 1): constant(1e-5)}))
    assert "~ Add 1e-6" in before.text(LOOK)
    assert "~ Add 1e-5" in after.text(LOOK)
    assert "Relu" in after.text(LOOK)


def test_no_changed_constant_goes_uncounted():
    x = value("x", "f32", [8])
    for addend in range(100):
        x = x + float(addend)
    graph = build(x)
    _, after = scene_of(graph, Patch(shunts={(node, 1): constant(-1.0) for node in graph.nodes}))
    assert with_status(after, Status.CHANGED) == set(graph.nodes)
    assert len(after.boxes) < 40


def test_a_step_that_changes_nothing_has_empty_panes():
    before, _ = scene_of(build(relu(value("x", "f32", [8]))), Patch(), width=30)
    assert (before.text(LOOK), before.focus) == ("", None)
    assert len(before.minimap(4, 4, (0, 0, 9, 9), LOOK)) == 4


def test_a_wire_runs_straight_through_the_place_of_a_dropped_node():
    x, y = relu(value("x", "f32", [8])), sigmoid(value("y", "f32", [8]))
    graph = build(x / (y + 1e-8))
    kept = {node.op.type: node.output for node in graph.nodes}
    _, after = scene_of(graph, replace(graph, {kept["Div"]: kept["Relu"] / kept["Sigmoid"]}))
    assert after.boxes[kept["Sigmoid"].producer].outlets[0] in after.focus.inlets


def test_a_changed_attribute_shows_however_narrow_the_pane():
    x = value("x", "f32", [8, 8])
    graph = build(op.Softmax(x, axis=0))
    patch = replace(graph, {graph.outputs[0]: op.Softmax(x, axis=1)})
    before, after = scene_of(graph, patch, width=15)
    assert "axis 0" in before.text(LOOK)
    assert "axis 1" in after.text(LOOK)


def test_swapped_operands_show():
    x, y = value("x", "f32", [8]), value("y", "f32", [8])
    graph = build(x - y)
    [node] = graph.nodes
    before, after = scene_of(graph, Patch(shunts={(node, 0): y, (node, 1): x}))
    assert after.text(LOOK).count("▼") == 2
    assert before.text(LOOK) != after.text(LOOK)
    assert_readable(after)


def test_survivors_that_change_order_are_drawn():
    x = value("x", "f32", [8])
    graph = build(sigmoid(relu(x)))
    first, second = graph.sorted_nodes()
    shunts = {(second, 0): x, (first, 0): second.output, (None, 0): first.output}
    before, after = scene_of(graph, Patch(shunts=shunts))
    assert before.boxes[first].y < before.boxes[second].y
    assert after.boxes[first].y > after.boxes[second].y
    assert_readable(before)
    assert_readable(after)


def test_hundreds_of_readers_are_summarised():
    x = value("x", "f32", [8])
    source = relu(x)
    graph = build(op.Sum(*[source + float(i) for i in range(300)]))
    old = graph.sorted_nodes()[0].output
    for picture in scene_of(graph, replace(graph, {old: sigmoid(x)}), radius=3):
        drawn = sum(box.title == "Add" for box in picture.boxes.values())
        assert f"… {300 - drawn} more uses" in picture.text(LOOK)
        assert drawn < 15
        assert_readable(picture)


def test_a_patch_of_thousands_of_nodes_is_summarised():
    x = chain = value("x", "f32", [8])
    for _ in range(2000):
        chain = relu(chain)
    graph = build(chain)
    before, after = scene_of(graph, replace(graph, {graph.outputs[0]: relu(x)}))
    assert len(before.boxes) < 70
    assert isinstance(before.box_of(graph.sorted_nodes()[0]).key, Summary)
    assert "1,940 more nodes" in before.text(LOOK)
    assert sum(isinstance(key, Node) for key in after.boxes) == 1


def test_a_new_interface_is_drawn():
    trace = graphdbg.open("silu", rules="none", batchify="N").trace
    before, after = step_scene(trace.cursor(), len(trace))
    assert "[N," in after.text(LOOK)
    assert "[N," not in before.text(LOOK)
    assert_readable(after)
