import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphdbg.graph import dims
from graphdbg.graph.dims import DimTable, symbol

B, S = symbol("B"), symbol("S")

ON_BOTH = {
    "+": (operator.add, operator.add),
    "-": (operator.sub, operator.sub),
    "*": (operator.mul, operator.mul),
    "min": (dims.minimum, min),
    "max": (dims.maximum, max),
}
trees = st.recursive(
    st.sampled_from(["B", "S"]) | st.integers(-4, 9),
    lambda sub: (
        st.tuples(st.sampled_from(list(ON_BOTH)), sub, sub)
        | st.tuples(st.just("//"), sub, st.integers(1, 5))
    ),
    max_leaves=6,
)


def compute(tree, leaves, side):
    if not isinstance(tree, tuple):
        return leaves.get(tree, tree)
    kind, a, b = tree
    function = operator.floordiv if kind == "//" else ON_BOTH[kind][side]
    return function(compute(a, leaves, side), compute(b, leaves, side))


@given(trees, st.integers(0, 9), st.integers(0, 9))
def test_symbolic_arithmetic_agrees_with_integers(tree, b, s):
    symbolic, sizes = compute(tree, {"B": B, "S": S}, 0), {"B": b, "S": s}
    actual = compute(tree, sizes, 1)
    assert dims.substitute(symbolic, sizes) == actual
    assert actual >= 0 or not dims.is_nonnegative(symbolic)


@given(trees)
def test_a_table_gives_back_the_same_size(tree):
    size, table = compute(tree, {"B": B, "S": S}, 0), DimTable()
    encoded = table.encode(size)
    assert DimTable(table.rows).decode(encoded) == size


def test_equal_expressions_are_equal():
    assert (B + S) * 8 * B // (B * 4) == 2 * S + 2 * B
    assert B * (S + 1) // (S + 1) == B
    assert B - B == 0


def test_unknown_sizes_are_equal_only_to_themselves():
    one, other = dims.unknown(), dims.unknown()
    assert one * 2 // 2 == one != other
    assert not dims.is_known(one + B)


def test_two_symbols_broadcast_to_neither():
    assert dims.broadcast_dim(B, S) not in (B, S)
    assert dims.broadcast((B, 1), (8,)) == (B, 8)
    with pytest.raises(ValueError, match="3 and 4"):
        dims.broadcast((3,), (4,))
