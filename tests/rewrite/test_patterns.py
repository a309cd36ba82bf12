import pytest

from graphdbg import (
    GraphdbgError,
    about,
    build,
    const,
    number,
    op,
    optional,
    relu,
    rule,
    sqrt,
    value,
    variables,
)  # fmt: skip
from graphdbg.rewrite.match import Context

x, y, z = variables("x y z")
a, b, c = (value(name, "f32", [2, 4]) for name in "abc")
whole = value("n", "i64", [4])


def matches(pattern, expr):
    found = []

    @rule(pattern)
    def spy(m):
        found.append(m)

    graph = build(expr)
    spy.find(Context(graph), graph.outputs[0].producer)
    return found


@pytest.mark.parametrize(
    ("pattern", "expr"),
    [
        (relu(x) * sqrt(y) * z, sqrt(b) * (c * relu(a))),
        (x * x, a**2),
        (x**2, a * a),
        (x / 4, 0.25 * a),
        (x * 0.25, a / 4),
        (x / sqrt(y), b**-0.5 * a),
        (x * y**-0.5, a * (1 / sqrt(b))),
        (x - relu(y), -relu(b) + a),
        (-x, -1 * a),
        (x * about(2**0.5), a * 1.414214),
        (op.Softmax(x, axis=-1), op.Softmax(a, axis=1)),
        (op.ReduceSum(x), op.ReduceSum(a, axes=[0])),
        (op.Gemm(x, y, optional("bias")), op.Gemm(a, b, transB=1)),
        (x / 2, whole / 2),
    ],
)
def test_equal_spellings_match(pattern, expr):
    assert matches(pattern, expr)


@pytest.mark.parametrize(
    ("pattern", "expr"),
    [
        (x * relu(x), a * relu(b)),
        (x - relu(y), relu(b) - a),
        (x * 2**0.5, a * 1.414214),
        (x * about(2**0.5), a * 1.41),
        (x * 2, a * [[[2.0]]]),
        (x * const("w"), a * b),
        (x * number("k"), a * [1.0, 2.0, 1.0, 1.0]),
        (x * number("k"), whole / 2),
        (op.Softmax(x, axis=-1), op.Softmax(a, axis=0)),
        (op.Gemm(x, y), op.Gemm(a, b, 1.0, transB=1)),
    ],
)
def test_other_formulas_do_not(pattern, expr):
    assert not matches(pattern, expr)


def test_a_number_is_the_factor_however_it_is_written():
    (m,) = matches(x * number("k"), a / 8)
    assert (m.x, m.k, m["k"].const.uniform) == (a, 0.125, 8)


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: rule(lambda m: m), "needs brackets"),
        (lambda: rule("Rleu"), "did you mean 'Relu'"),
        (lambda: rule(x), "at least one operator"),
        (lambda: rule(relu(x).named("node"))(lambda m: m), "m.node is taken"),
    ],
)
def test_a_bad_rule_is_refused_when_declared(declare, message):
    with pytest.raises(GraphdbgError, match=message):
        declare()
