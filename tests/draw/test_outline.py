import random

import networkx as nx
import numpy as np
import pytest
from draw_support import LOOK, assert_readable, onnx_graph, random_graph
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, parser
from support import LLAMA, shared

import graphdbg
from graphdbg.draw import Folding, Group, Mark, Outline, Overlay, bodies, label, search
from graphdbg.formats.onnx_reader import from_model, load_onnx
from graphdbg.graph import build, relu, value

SCOPES = ["", "/a", "/a/b", "/c", "/layers.0", "/layers.1", "/layers.2"]


def groups(picture):
    return {box.title: box.key for box in picture.boxes.values() if isinstance(box.key, Group)}


def assert_each_node_once(picture, graph):
    drawn = [node for box in picture.boxes.values() for node in box.nodes]
    assert len(drawn) == len(graph)
    assert set(drawn) == set(graph.nodes)


@pytest.fixture(scope="module")
def llama():
    return graphdbg.open(LLAMA).trace


@given(st.integers(0, 10**6), st.booleans())
def test_tangled_modules_fold_without_cycles(seed, reveal):
    graph = random_graph(seed, 45, SCOPES)
    outline, folding = Outline(graph), Folding()
    if reveal:
        folding = outline.reveal(folding, random.Random(seed).choice(graph.sorted_nodes()))
    picture = outline.picture(graph, folding)
    assert_each_node_once(picture, graph)
    assert_readable(picture)
    drawn = nx.DiGraph((s, box) for box in picture.boxes.values() for s in picture.sources(box))
    assert nx.is_directed_acyclic_graph(drawn)
    pairs = [(v.producer or v, node) for node in graph.nodes for v in graph.inputs_of(node)]
    edges = {(picture.box_of(a), picture.box_of(b)) for a, b in pairs}
    assert {(a, b) for a, b in edges if a is not b} == {e for e in drawn.edges if e[1].nodes}


@pytest.mark.parametrize("path", [LLAMA, *shared("models/*.onnx")])
def test_real_models_open_folded(path):
    graph = load_onnx(path)
    picture = Outline(graph).picture(graph, width=160)
    assert picture.height <= 120
    assert_each_node_once(picture, graph)
    assert_readable(picture)


@pytest.mark.parametrize("path", shared("models/llama_32layers_*.onnx", big=True))
def test_one_layer_opens_out_of_32(path):
    trace = graphdbg.open(path).trace
    outline, last = Outline(trace.first), trace.graph_at()
    for graph in trace.first, last:
        picture = outline.picture(graph, width=80)
        assert "▸ layers.0–31 ×32" in groups(picture)
        assert picture.height <= 48
        assert picture.width <= 80
    rope = search(last, "layers.17 rope", outline)[0]
    assert rope.op.type == "ApplyRope"
    picture = outline.picture(last, outline.reveal(Folding(), rope))
    assert rope in picture.boxes
    assert {"▸ layers.0–16 ×17", "▸ layers.18–31 ×14"} <= groups(picture).keys()
    assert_readable(picture)


def test_groups_open_and_close(llama):
    graph, outline = llama.first, Outline(llama.first)
    run = groups(outline.picture(graph))["▸ layers.0–1 ×2"]
    spread = Folding().opened(run)
    layer = groups(outline.picture(graph, spread))["▸ layers.1"]
    opened = spread.opened(layer)
    mlp = groups(outline.picture(graph, opened))["▸ mlp"]
    assert outline.close_around(opened, mlp) == (spread, layer)
    assert outline.close_around(spread, layer) == (Folding(), run)
    assert outline.close_around(Folding(), run) == (Folding(), None)


def test_new_nodes_keep_their_module_and_marks_show_through(llama):
    outline, last = Outline(llama.first), llama.graph_at()
    silu, rope = search(last, "silu")[-1], search(last, "applyrope")[0]
    assert outline.module_of(silu) == "model.model.layers.1.mlp.act_fn"
    picture = outline.picture(last)
    text = picture.text(LOOK, Overlay(marks={rope: Mark.MATCHED, silu: Mark.WRONG}))
    assert "✗" in text
    assert "✓" not in text


def test_different_values_of_a_group_reach_an_operator_by_different_wires(llama):
    outline, last = Outline(llama.first), llama.graph_at()
    rope = search(last, "layers.1 applyrope", outline)[0]
    picture = outline.picture(last, outline.reveal(Folding(), rope))
    assert len(set(picture.boxes[rope].card.inputs)) == 3


def test_hidden_shape_arithmetic_moves_into_labels(llama):
    picture = Outline(llama.first).picture(llama.first, Folding(hide_shapes=True, flat=True))
    assert "Shape" not in {box.title for box in picture.boxes.values()}
    assert "Reshape [batch,seq,-1,8]" in picture.text(LOOK)
    assert_readable(picture)


def test_a_graph_without_scopes_folds_into_sections():
    x = value("x", "f32", [8])
    for _ in range(1000):
        x = x + relu(relu(x))
    graph = build(x)
    outline, node = Outline(graph), graph.sorted_nodes()[1500]
    picture = outline.picture(graph)
    assert len(groups(picture)) == 10
    assert all(len(picture.boxes[group].values) == 1 for group in groups(picture).values())
    opened = outline.picture(graph, outline.reveal(Folding(), node))
    assert node in opened.boxes
    assert len(opened.boxes) < 250


def test_search(llama):
    graph, outline = llama.first, Outline(llama.first)
    assert {node.op.type for node in search(graph, "SOFTMAX")} == {"Softmax"}
    assert [node.op.type for node in search(graph, "layers.1 sigmoid", outline)] == ["Sigmoid"]
    assert {str(n.output.fact) for n in search(graph, "[batch, seq, 64]")} == {"f32[batch,seq,64]"}
    for node in graph.sorted_nodes()[::20]:
        assert search(graph, node.name)[0] is node
    assert search(graph, "(*") == search(graph, " ") == []


def test_a_fused_operator_can_be_entered_down_to_primitives(llama):
    last = llama.graph_at()
    rope = bodies(last, search(last, "applyrope")[0])["ApplyRope"]
    assert [v.name for v in rope.inputs] == ["x", "cos", "sin"]
    half = bodies(rope, search(rope, "rotatehalf")[0])["RotateHalf"]
    assert "Slice 4: on axis 3" in [label(half, node) for node in half.nodes]
    assert bodies(half, half.sorted_nodes()[0]) == {}


def test_branches_can_be_entered():
    def branch(kind, *operands):
        result = helper.make_tensor_value_info("r", TensorProto.FLOAT, None)
        return helper.make_graph([helper.make_node(kind, operands, ["r"])], kind, [], [result])

    branches = {"then_branch": branch("Mul", "x", "k"), "else_branch": branch("Neg", "z")}
    node = helper.make_node("If", ["c"], ["y"], **branches)
    graph = onnx_graph([node], ["x", "z"], ["y"], {"c": True, "k": np.float32(0.5)})
    found = bodies(graph, *graph.nodes)
    assert [label(body, *body.nodes) for body in found.values()] == ["Mul 0.5", "Neg"]
    assert [(v.name, str(v.fact)) for v in found["else_branch"].inputs] == [("z", "f32[B,8]")]


def test_a_loop_and_the_function_that_it_calls_can_be_entered():
    text = """
        <ir_version: 8, opset_import: ["": 18, "local": 1]>
        main (float[4] x, int64 n) => (float[4] y) {
            y = Loop(n, , x) <body = step (int64 i, bool go, float[4] v) => (bool on, float[4] w) {
                on = Identity(go)
                w = local.Leak <slope = 0.25> (v, x)
            }>
        }
        <domain: "local", opset_import: ["": 18]>
        Leak <slope> (a, b) => (c) {
            sum = Add(a, b)
            c = LeakyRelu <alpha: float = @slope> (sum)
        }
    """
    graph = from_model(parser.parse_model(text))
    body = bodies(graph, *graph.nodes)["body"]
    assert [v.name for v in body.inputs] == ["i", "go", "v", "x"]
    assert_readable(Outline(body).picture(body))
    leak = bodies(body, search(body, "leak")[0])["Leak"]
    assert [label(leak, node) for node in leak.sorted_nodes()] == ["Add", "LeakyRelu alpha=0.25"]
