from xml.etree import ElementTree

import pygraphviz
import pytest
from draw_support import onnx_graph
from onnx import helper

import graphdbg
from graphdbg.draw import Folding, load_theme
from graphdbg.errors import GraphdbgError
from graphdbg.export import export_picture, render
from graphdbg.graph import build, relu, value
from graphdbg.trace import Trace


@pytest.fixture(scope="module")
def silu():
    return graphdbg.open("silu").trace


@pytest.fixture(scope="module")
def long_chain():
    x = value("x", "f32", [8])
    for _ in range(2000):
        x = relu(x)
    return Trace(build(x))


def texts_in(path):
    return [element.text for element in ElementTree.parse(path).findall(".//{*}text")]


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF")])
def test_binary_formats_need_no_graphviz_on_the_path(silu, tmp_path, monkeypatch, name, start):
    monkeypatch.setenv("PATH", "")
    export_picture(silu, tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_step_in_a_theme(silu, tmp_path):
    export_picture(silu, tmp_path / "a.svg", theme="light")
    assert {"Before", "After", "− Sigmoid", "+ Silu"} <= set(texts_in(tmp_path / "a.svg"))
    assert load_theme("light").colors["removed"] in (tmp_path / "a.svg").read_text()


def test_dot_has_every_node_and_edge(tmp_path):
    trace = graphdbg.open("llama", rules="none").trace
    export_picture(trace, tmp_path / "a.dot", whole=True)
    drawn, graph = pygraphviz.AGraph(str(tmp_path / "a.dot")), trace.first
    operands = [v for node in graph.nodes for v in graph.inputs_of(node) if v and not v.const]
    assert len(drawn) == len(graph) + len(graph.inputs) + len(graph.outputs)
    assert len(drawn.edges()) == len(operands) + len(graph.outputs)


def test_names_stay_text(tmp_path):
    names = ['<IMG SRC="a"/>', r"\N\G\l", 'a"];b->c', "&lt;&amp;", "宽", "end\\"]
    graph = onnx_graph([helper.make_node("Sum", [*names, "\x1b"], ["y"])], [*names, "\x1b"], ["y"])
    export_picture(Trace(graph, "<b>"), tmp_path / "a.svg")
    assert not ElementTree.parse(tmp_path / "a.svg").findall(".//{*}image")
    assert {*names, r"\x1b"} <= set(texts_in(tmp_path / "a.svg"))


def test_a_large_graph_is_folded_or_refused(long_chain, tmp_path):
    export_picture(long_chain, tmp_path / "a.svg", whole=True)
    assert texts_in(tmp_path / "a.svg").count("200 ops") == 10
    with pytest.raises(GraphdbgError, match="too large for Graphviz"):
        export_picture(long_chain, tmp_path / "b.svg", whole=True, folding=Folding(flat=True))
    assert not (tmp_path / "b.svg").exists()


def test_graphviz_is_stopped_when_time_is_up(silu, tmp_path, monkeypatch):
    monkeypatch.setattr(render, "_SECONDS_ALLOWED", 0)
    with pytest.raises(GraphdbgError, match="had not finished"):
        export_picture(silu, tmp_path / "a.svg")


def test_an_unknown_suffix(silu, tmp_path):
    with pytest.raises(GraphdbgError, match=r"end it in \.dot"):
        export_picture(silu, tmp_path / "a.gif")
