import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

from graphdbg.evaluate import compare
from graphdbg.graph import build, op, value

NAN, INF = math.nan, math.inf
LOWEST = float(np.finfo(np.float32).min)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([2, 2], [2, 3], 1 / 4),
        ([2, 0, 0], [2, 0, 1], 1 / 2),
        ([2e-20, 2e-20], [2e-20, 3e-20], 1 / 4),
        ([2, -1e4, LOWEST], [3, -1e4, LOWEST], 1 / 4),
        ([NAN, 2], [5, 2], 0),
        ([INF, -INF], [INF, -INF], 0),
        ([0.0], [-0.0], 0),
        ([1, 2], [1, NAN], INF),
        ([1, 2], [1, INF], INF),
        ([INF], [-INF], INF),
        ([INF], [3e38], INF),
        ([1, 2], [[1, 2]], INF),
    ],
)
def test_the_error_of_floats(a, b, expected):
    assert compare.error(np.float32(a), np.float32(b)) == pytest.approx(expected, rel=1e-6)


def test_integers_and_strings_match_exactly():
    assert compare.error(np.array([2**60]), np.array([2**60 + 1])) == INF
    assert compare.error(np.array(["a"], object), np.array(["b"], object)) == INF
    assert compare.error(np.array(["a"], object), np.array(["a"], object)) == 0


@given(
    arrays.arrays(
        arrays.floating_dtypes(endianness="="), arrays.array_shapes(min_dims=0, min_side=0)
    )
)
def test_any_tensor_equals_its_copy_and_no_error_is_nan(a):
    assert compare.identical(a, a.copy()) and compare.error(a, a.copy()) == 0
    assert compare.error(a, np.ones_like(a)) >= 0


def test_the_last_element_of_a_large_tensor_counts():
    a = np.ones(3_000_001, np.float32)
    b = a.copy()
    b[-1] = 2
    assert not compare.identical(a, b)
    assert compare.error(a, b) == 0.5


def test_the_limit_follows_the_precision_that_a_model_computes_in():
    x = value("x", "f32", [4])
    half = op.Cast(x, to="f16")
    assert compare.limit_for(build(op.Cast(half, to="f32"))) == 1e-5
    assert compare.limit_for(build(op.Cast(half * half, to="f32"))) == 1e-2
