"""The check of a diff goes on from the diff's own pass, and finds what it would find alone."""

import numpy as np

import graphdbg
from graphdbg.evaluate import check
from graphdbg.graph import build, op, tanh, value

x = value("x", "f32", ["B", 8])


def test_a_check_that_follows_a_diff_equals_one_that_starts_afresh():
    session = graphdbg.open(build(tanh(x * 2) + x), build(tanh(x * 3) + x))
    handed_over, afresh = session.check(), session.check()
    assert handed_over.exit_code == 1
    assert handed_over.as_json() == afresh.as_json()


def test_other_inputs_and_sizes_are_not_answered_from_the_pass_of_the_diff():
    def trace():
        return graphdbg.open(build(tanh(x)), build(tanh(op.Identity(x)))).trace

    given = check(trace(), {"x": np.ones((3, 8), np.float32)})
    assert given.probes[0].feeds["x"].tolist() == [[1] * 8] * 3
    assert {len(probe.feeds["x"]) for probe in check(trace(), dims={"B": 13}).probes} == {13}
