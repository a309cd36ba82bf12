"""Following an axis."""

import numpy as np
import pytest
from axes_support import parsed
from support import LLAMA

from graphdbg.axes import follow_axis
from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import Evaluator
from graphdbg.formats.onnx_reader import load_onnx
from graphdbg.rewrite import rewrite
from graphdbg.rules import DEFAULT

GRAPH = parsed("""
    g (float[2,3,4] x, float[3,1] bias) => (float[4,2] s, float[6,4] r, float[2,1,4] c) {
        a = Add(x, bias)
        t = Transpose<perm = [2, 0, 1]>(a)
        p = Softmax<axis = 2>(t)
        [sum] s = ReduceSum<keepdims = 0>(p, last)
        [flat] r = Flatten<axis = 2>(x)
        [cut] c = Slice(x, one, last, one)
        one = Constant<value_ints = [1]>()
        last = Constant<value_ints = [2]>()
    }""")


def followed(graph, name, axis):
    path = follow_axis(graph, graph.value_named(name), axis)
    axes = {value.name: places for value, places in path.axes.items()}
    return axes, {stop.node.name: stop.reason for stop in path.stops}


def test_an_axis_is_followed_both_ways_and_each_stop_has_a_reason():
    axes, stops = followed(GRAPH, "t", -1)
    assert axes == {"x": (1,), "bias": (0,), "a": (1,), "t": (2,), "p": (2,)}
    assert stops == {
        "sum": "ReduceSum reduces it",
        "flat": "Flatten merges or splits it",
        "cut": "Slice cuts it",
    }


def test_an_axis_is_not_the_unit_axis_that_is_broadcast_against_it():
    axes, stops = followed(GRAPH, "x", 2)
    assert axes == {"x": (2,), "a": (2,), "t": (0,), "p": (0,), "s": (0,), "r": (1,), "c": (2,)}
    assert not stops
    assert followed(GRAPH, "bias", 1) == ({"bias": (1,)}, {"a": "Add broadcasts it"})


def test_an_axis_that_is_made_by_broadcasting_starts_there():
    graph = parsed("""g (float[1,3] x) => (float[2,3] y) <int64[2] s = {2, 3}>
        { [grow] y = Expand(x, s) }""")
    assert followed(graph, "y", 0) == ({"y": (0,)}, {"grow": "Expand broadcasts it"})


def test_an_operator_without_an_answer_stops_it():
    graph = parsed("g (float[2,3,3] x) => (float[2] y) { [det] y = Det(x) }")
    assert followed(graph, "x", 0)[1] == {"det": "Det does not say how its axes correspond"}


def test_an_axis_that_the_value_lacks():
    with pytest.raises(GraphdbgError, match=r"x is f32\[2,3,4\]: it has no axis 3"):
        followed(GRAPH, "x", 3)


@pytest.mark.parametrize("rule_sets", [[], [DEFAULT]], ids=["none", "default"])
@pytest.mark.parametrize(("axis", "size"), [(0, 3), (1, 11)])
def test_an_input_axis_of_the_sample_reaches_the_logits_and_has_one_size(rule_sets, axis, size):
    graph = rewrite(load_onnx(LLAMA), rule_sets).last
    path = follow_axis(graph, graph.inputs[0], axis)
    assert path.axes[graph.outputs[0]] == (axis,)
    evaluator = Evaluator(graph, {v.name: np.ones((3, 11), np.int64) for v in graph.inputs})
    sizes = {evaluator.get(v).shape[place] for v, places in path.axes.items() for place in places}
    assert sizes == {size}
