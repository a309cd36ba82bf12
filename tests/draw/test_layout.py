import random

import pytest
from draw_support import LOOK, assert_readable, cells_of, onnx_graph, random_graph
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper
from rich.cells import cell_len
from support import LLAMA, shared

from graphdbg.draw import Detail, Folding, Look, Mark, Outline, Output, Overlay, nodes_picture
from graphdbg.formats.onnx_reader import load_onnx
from graphdbg.graph import build, op, relu, sigmoid, value

seeds = st.integers(0, 10**6)


def flat(graph, detail=Detail.FULL, width=None):
    return Outline(graph).picture(graph, Folding(flat=True), detail=detail, width=width)


def silu():
    x = value("x", "f32", ["B", 8])
    return build({"y": x * sigmoid(x)})


@given(seeds, st.integers(1, 40), st.sampled_from(Detail), st.sampled_from([None, 30]))
def test_random_graphs_can_be_read_back(seed, size, detail, width):
    assert_readable(flat(random_graph(seed, size), detail, width))


@pytest.mark.parametrize("path", [LLAMA, *shared("models/[bgrv]*_ts.onnx")])
def test_real_graphs_can_be_read_back(path):
    graph = load_onnx(path)
    picture = flat(graph, Detail.COMPACT)
    assert_readable(picture)
    for node in graph.nodes:
        read = {v.producer or v for v in graph.inputs_of(node) if v and not v.const}
        assert {box.key for box in picture.sources(picture.boxes[node])} == read


@given(seeds, st.integers(0, 3), st.sampled_from(Detail))
def test_any_set_of_nodes_can_be_read_back(seed, radius, detail):
    graph = random_graph(seed, 30)
    nodes = random.Random(seed).sample(graph.sorted_nodes(), 5)
    picture = nodes_picture(graph, nodes, radius=radius, detail=detail)
    assert set(nodes) <= picture.boxes.keys()
    assert_readable(picture)


def test_a_row_of_diamonds_does_not_drift():
    x = value("x", "f32", [8])
    for _ in range(50):
        x = relu(x) + sigmoid(relu(x))
    picture = flat(build(x), Detail.COMPACT)
    assert len({box.center[0] for box in picture.boxes.values() if box.title == "Add"}) == 1
    assert picture.width < 30


def test_a_tree_has_no_crossings():
    level = [value(f"x{i}", "f32", [8]) for i in range(16)]
    while len(level) > 1:
        level = [a - b for a, b in zip(level[::2], level[1::2], strict=True)]
    assert "─│─" not in flat(build(level)).text(LOOK)


def test_a_deep_chain_with_one_value_read_throughout_needs_one_lane():
    x = bias = value("x", "f32", [8])
    for _ in range(3000):
        x = x + bias
    picture = flat(build(x), Detail.COMPACT)
    assert picture.width < 15
    assert len(picture.drops_on(picture.height // 2)) <= 2


@given(seeds, st.integers(-9, 60), st.integers(0, 40))
def test_a_line_is_as_wide_as_asked_even_through_wide_characters(seed, x, width):
    picture = flat(random_graph(seed, 8))
    for look in LOOK, Look(LOOK.theme, ascii=True):
        for y in range(-1, picture.height + 1):
            text = "".join(segment.text for segment in picture.line(y, look, x=x, width=width))
            assert cell_len(text) == width
            assert text.isascii() or not look.ascii


def test_names_stay_text():
    name = "[red]\x1b[2J\n宽e\u0301❤\ufe0f" + "x" * 500
    picture = flat(onnx_graph([helper.make_node("Relu", [name], ["y"])], [name], ["y"]))
    assert r"[red]\x1b[2J\n宽" in picture.text(LOOK)
    assert picture.width < 60
    assert_readable(picture)


def test_cells_hit_their_boxes():
    picture = flat(silu())
    for y, row in enumerate(cells_of(picture)):
        for x in range(len(row)):
            boxes = picture.boxes.values()
            inside = [b for b in boxes if 0 <= x - b.x < b.width and 0 <= y - b.y < b.height]
            assert [picture.box_at(x, y)] == (inside or [None])


def test_walking_follows_edges():
    x = value("x", "f32", [8])
    picture = flat(build({"y": op.Sub(relu(x), sigmoid(x))}))
    box, titles = picture.boxes[Output("y")], []
    for direction in "up", "up", "right", "up", "down":
        box = picture.neighbour(box, direction)
        titles.append(box.title)
    assert titles == ["Sub", "Relu", "Sigmoid", "x", "Relu"]
    assert picture.neighbour(picture.boxes[x], "up") is None


@pytest.mark.parametrize("detail", Detail)
def test_overlays_show_without_colour(detail):
    graph = silu()
    picture, plain = flat(graph, detail), Look(LOOK.theme, color=False)
    first, second = graph.sorted_nodes()
    overlay = Overlay(selected=first, marks={second: Mark.WRONG}, heat={first: 1.0})
    assert {"┃", "✗", "█"} <= set(picture.text(plain, overlay)) - set(picture.text(plain))
    styles = [s.style for y in range(picture.height) for s in picture.line(y, plain, overlay)]
    assert not any(style.color or style.bgcolor for style in styles if style)


def test_a_followed_axis_is_underlined():
    graph = silu()
    picture, overlay = flat(graph), Overlay(axes={graph.inputs[0]: [0]})
    segments = [s for y in range(picture.height) for s in picture.line(y, LOOK, overlay)]
    assert [s.text for s in segments if s.style and s.style.underline] == ["B"]


def test_the_minimap_shows_marks_and_leads_back_to_them():
    graph = load_onnx(LLAMA)
    picture, node = flat(graph), graph.sorted_nodes()[100]
    lines = picture.minimap(12, 20, (0, 0, 80, 24), LOOK, Overlay(marks={node: Mark.WRONG}))
    rows = ["".join(segment.text for segment in line) for line in lines]
    assert [len(row) for row in rows] == [12] * 20
    [(column, row)] = [(text.index("✗"), row) for row, text in enumerate(rows) if "✗" in text]
    x, y = picture.minimap_point(12, 20, column, row)
    assert abs(x - picture.boxes[node].center[0]) <= picture.width / 12
    assert abs(y - picture.boxes[node].center[1]) <= picture.height / 20
