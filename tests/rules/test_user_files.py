"""Rule files as people save them, and the mistakes that they make in them."""

import pytest

import graphdbg
from graphdbg import GraphdbgError, build, op, value

HEAD = 'from graphdbg import *\nx = var("x")\n'
TWO_RELUS = "@rule(op.Relu(op.Relu(x)))\ndef mine(m):\n    "
SCALED = '@rule(x * const("c"))\ndef mine(m):\n    '
SCALE = "@fused\ndef Scale(x, *, by): return x * by\n"


@pytest.fixture
def run(tmp_path):
    def run(text):
        path = tmp_path / "mine.py"
        path.write_bytes(text.encode())
        model = build(op.Relu(op.Relu(value("x", "f32", [4]) * 2)))
        return graphdbg.open(model, rules=[path])

    return run


def assert_one_good_step(session):
    assert session.trace.rule_counts() == {"mine": 1}
    assert session.check().exit_code == 0


def test_a_windows_file_with_a_dataclass(run):
    classes = 'import dataclasses\n@dataclasses.dataclass\nclass Größe:\n    n: "int"\n'
    text = "\ufeff" + HEAD + classes + TWO_RELUS + "return Größe(1) and op.Relu(m.x)\n"
    session = run(text.replace("\n", "\r\n"))
    assert_one_good_step(session)


def test_a_module_beside_the_file_is_imported_anew_each_time(run, tmp_path):
    text = HEAD + "from neighbour import KIND\n" + TWO_RELUS + "return getattr(op, KIND)(m.x)"
    for kind, exit_code in (("Relu", 0), ("Tanh", 1)):
        (tmp_path / "neighbour.py").write_text(f"KIND = {kind!r}")
        assert run(text).check().exit_code == exit_code


@pytest.mark.parametrize(
    "text",
    [
        TWO_RELUS + "return [op.Relu(m.x)]",
        TWO_RELUS + "return {m.output: op.Relu(m.x)}",
        TWO_RELUS + "return m.inputs[0].producer",
        SCALE + SCALED + "return Scale(m.x, by=m.c)",
        SCALE + SCALED + "return Scale(m.x, by=m.c.const.array)",
    ],
)
def test_ways_to_write_a_result(run, text):
    assert_one_good_step(run(HEAD + text))


def test_false_leaves_the_site_alone(run):
    assert not run(HEAD + TWO_RELUS + "return False").trace.steps


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TWO_RELUS + 'return "x"', "it returned 'x'"),
        (TWO_RELUS + "return op.Relu(m)", "is no expression"),
        (TWO_RELUS + 'm.require(False, "x", "is wrong")', "a guard is about a value or a node"),
        (TWO_RELUS + 'm.param(m.node, "alpha")', "unknown parameter of Relu 'alpha'"),
        (SCALED + "return m.x if m.c > 5 else None", "makes a node, not a truth"),
        (SCALE + SCALED + "return Scale(m.x, by=m.x)", "make anything else an input"),
        (SCALE.replace("*, ", "") + SCALED + "return Scale(m.x, by=2)", "Scale(..., *, by)"),
        (SCALE.replace("return", "") + SCALED + "return Scale(m.x, by=2)", "one expression"),
    ],
)
def test_a_mistake_in_a_rule_is_named(run, text, message):
    assert message in run(HEAD + text).trace.steps[-1].fault


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@rule(op.Softmax(x, axes=1))\ndef mine(m): ...", "mine.py:3: .*did you mean 'axis'"),
        ("@rule(op.Relu(x))\ndef mine(m, x): ...", "mine.py:3: a rule takes the match alone"),
    ],
)
def test_a_mistake_in_a_declaration_is_refused(run, text, message):
    with pytest.raises(GraphdbgError, match=message):
        run(HEAD + text)
