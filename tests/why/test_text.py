import onnx
from draw_support import LOOK
from onnx import compose

import graphdbg
from graphdbg.graph import build, erf, value
from graphdbg.why.text import report

X = value("x", "f32", ["B", 8])

MISTYPED = """
from graphdbg import op, rule, var

x = var("x")

@rule(x * 0.5 * (1 + op.Erf(x / 1.41)))
def my_gelu(m):
    return op.Gelu(m.x)
"""


def gelu(root_of_two):
    return build(X * 0.5 * (1 + erf(X / root_of_two)))


def test_a_users_own_pattern_is_suspected_before_the_model(tmp_path):
    (path := tmp_path / "mine.py").write_text(MISTYPED)
    (own,) = graphdbg.open(gelu(2**0.5), rules=str(path)).why().misses
    (built_in,) = graphdbg.open(gelu(1.41)).why().misses
    assert own.hint.startswith("change the pattern at mine.py:6")
    assert built_in.hint.startswith("set ")


def test_the_tree_leaves_out_the_scope_that_its_names_share(tmp_path):
    path = tmp_path / "model.onnx"
    graphdbg.open(gelu(1.41), rules="none").export(path)
    onnx.save(compose.add_prefix(onnx.load(path), "/model/mlp/"), scoped := tmp_path / "b.onnx")
    lines = [line.plain for line in report(graphdbg.open(scoped).why(), LOOK)]
    tree = "".join(line for line in lines if "✓" in line)
    assert "…/Erf" in tree
    assert "/model" not in tree
    assert "/model/mlp/" in lines[0]
