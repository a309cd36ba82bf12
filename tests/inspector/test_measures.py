"""The inspector's numbers, against plain NumPy, with blocks so small that there are many."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from graphdbg.evaluate import blocks, compare
from graphdbg.evaluate.difference import difference, distances, subtracted, ulps
from graphdbg.evaluate.measures import Span, histogram, summarise
from graphdbg.progress import silent
from graphdbg.tui.inspector.charts import finding
from graphdbg.tui.inspector.plane import Plane

shapes = arrays.array_shapes(min_dims=0, max_dims=4, max_side=6)
seeds = st.integers(0, 1000)


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_ELEMENTS", 17)
        yield


def normal(shape, seed):
    return np.asarray(np.random.default_rng(seed).normal(size=shape), np.float32)


@given(arrays.arrays(np.float32, shapes))
def test_a_summary_agrees_with_numpy(data):
    summary, finite = summarise(data), data[np.isfinite(data)].astype(np.float64)
    assert (summary.nans, summary.infinities) == (np.isnan(data).sum(), np.isinf(data).sum())
    assert summary.extreme == np.unravel_index(np.abs(data).argmax(), data.shape)
    assert summary.extent == ((finite.min(), finite.max()) if finite.size else None)
    if finite.size:
        assert summary.mean == pytest.approx(finite.mean(), abs=1e-12 * np.abs(finite).max())


@given(shapes, seeds)
def test_distances_agree_with_numpy(shape, seed):
    a, b = normal(shape, seed), normal(shape, seed + 1)
    x, y = a.astype(np.float64), b.astype(np.float64)
    apart = distances(a, b, (summarise(a), summarise(b)))
    assert apart.absolute == np.abs(x - y).max()
    assert apart.relative == np.abs((x - y) / x).max()
    assert apart.cosine == pytest.approx(np.vdot(x, y) / np.linalg.norm(x) / np.linalg.norm(y))

    found, errors = difference(a, b), np.abs(x - y) / (np.abs(x) + np.sqrt(np.mean(x * x)))
    assert found.largest == compare.error(a, b)
    assert found.errors.extreme == np.unravel_index(errors.argmax(), shape)
    assert found.differing == (a != b).sum()
    for axis, profile in enumerate(found.by_axis):
        others = tuple(other for other in range(a.ndim) if other != axis)
        np.testing.assert_allclose(profile.largest, errors.max(others))
        np.testing.assert_allclose(profile.mean, errors.mean(others))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
@pytest.mark.parametrize("start", [-3.0, 0.0, 1.0])
def test_ulps_count_the_floats_between(dtype, start):
    low = high = np.array([start], dtype)
    for _ in range(5):
        low, high = np.nextafter(low, dtype(-np.inf)), np.nextafter(high, dtype(np.inf))
    assert ulps(low, high) == ulps(high, low) == 10


def test_large_integers_are_exact():
    a = np.int64([2**62 + 1, -(2**63)])
    assert subtracted(a, np.int64([2**62, 2**63 - 1])).tolist() == [-1, float(2**64 - 1)]
    assert summarise(a).extent == (-(2**63), 2**62 + 1)


@given(shapes, seeds)
def test_a_histogram_agrees_with_numpy(shape, seed):
    data = normal(shape, seed)
    wanted, _ = np.histogram(data, 9, (-1, 2))
    assert histogram(data, Span(-1, 2), 9).tolist() == wanted.tolist()


@pytest.mark.parametrize("mask", [-1e4, -1e9, np.finfo(np.float32).min])
@pytest.mark.parametrize("rest", [[-2, 0, 3], [0, 0, 0]])
def test_mask_values_are_off_the_scale(mask, rest):
    summary = summarise(np.float32([*rest, mask, mask, np.nan, -np.inf]))
    assert (summary.span, summary.masked) == ((min(rest), max(rest)), 2)


def test_values_that_are_merely_large_are_no_masks():
    data = normal(500, 0) * 1e6
    for large in (data, np.maximum(data, 0)):
        assert summarise(large).span == (large.min(), large.max())


def test_masks_do_not_hide_a_low_cosine():
    a, b = np.float32([1, 0, -1e9]), np.float32([0, 1, -1e9])
    assert distances(a, b, (summarise(a), summarise(b))).cosine == 0


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 12), st.integers(1, 12), seeds)
def test_shrinking_keeps_the_extreme_of_each_cell(rows, columns, high, wide, seed):
    data = normal((rows, columns), seed)
    small = blocks.shrunk(data, (high, wide), silent)
    wanted = np.zeros((min(rows, high), min(columns, wide)))
    for (row, column), number in np.ndenumerate(data):
        cell = row * len(wanted) // rows, column * wanted.shape[1] // columns
        wanted[cell] = max(wanted[cell], number, key=abs)
    assert small.tolist() == wanted.tolist()


TURNS = [Plane.transposed, Plane.with_next_down, Plane.with_next_across, Plane.with_next_sliced]


@given(shapes, st.lists(st.sampled_from(TURNS), max_size=5), seeds)
def test_a_plane_has_the_cursor_in_its_slice(shape, turns, seed):
    data = normal(shape, seed)
    plane = Plane.of(shape).at(tuple(size // 2 for size in shape))
    for turn in turns:
        plane = turn(plane)
    assert plane.cut(data).shape == plane.size
    assert plane.cut(data)[plane.cell] == data[plane.cursor]
    assert plane.sliced is None or plane.sliced in plane.hidden


@pytest.mark.parametrize(
    ("shape", "places", "words"),
    [
        ((4, 3), [2], "wrong only at 2"),
        ((4, 3), [np.s_[:, 1]], "wrong everywhere"),
        ((6, 3), [0, 5], "wrong only at the border: 0, 5"),
        ((9, 9), [0, 8, np.s_[:, 0], np.s_[:, 8]], "wrong most at the border: 0, 8"),
        ((2048,), [np.s_[101:300]], "wrong only within 100–299"),
        ((10,), [np.s_[::2]], "wrong only at 5 indices"),
        ((10,), [], "rounding only"),
    ],
)
def test_the_error_along_an_axis_is_put_in_words(shape, places, words):
    before, after = np.ones(shape), np.full(shape, 1 + 1e-9)
    for place in places:
        after[place] = 2
    assert finding(difference(before, after).by_axis[0], 1e-5)[0] == words
