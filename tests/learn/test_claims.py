"""What the lessons say in words, held against their traces and against NumPy."""

import math

import numpy as np
import pytest

import graphdbg
from graphdbg.learn import Situation, Workbook, find_lesson, objections
from graphdbg.rules import DEFAULT
from graphdbg.trace import Trace


def session_of(name, page=1):
    lesson = find_lesson(name)
    session, _ = Workbook(lesson).open(lesson.pages[page - 1].setup)
    session.record()
    return session


def operators(nodes):
    return sorted(node.op.type for node in nodes)


@pytest.mark.parametrize(
    ("name", "page", "sizes", "steps"),
    [
        ("patch", 1, (2, 1), ["matmul_add same"]),
        ("patch", 4, (2, 1), ["noop_identity same"]),
        ("silu", 1, (2, 1), ["silu same"]),
        ("rope", 1, (7, 1), ["rotate_half same", "apply_rope same"]),
        ("order", 1, (9, 4), ["mean_of_squares same", "rms_norm same"]),
        ("order", 4, (9, 1), ["mean_of_squares same", "layer_norm same"]),
        ("why-not", 1, (5, 4), ["silu same"]),
        ("why-not", 4, (3, 1), ["noop_identity same", "silu same"]),
        ("rounding", 1, (9, 4), ["silu same", "scalar_mul_then_sum close", "fast_gelu differs"]),
        (
            "hunt",
            1,
            (14, 5),
            [
                "noop_identity same",
                "rotate_half same",
                "rotate_half differs",
                "silu same",
                "silu same",
            ],
        ),
    ],
)
def test_the_steps_are_those_that_the_text_tells_of(name, page, sizes, steps):
    session = session_of(name, page)
    trace, results = session.trace, session.check().results
    assert (trace.node_count(0), trace.node_count()) == sizes
    assert [f"{trace.step(each.index).rule} {each.verdict}" for each in results] == steps


def test_the_smallest_patch_adds_nothing():
    change = session_of("patch", 4).trace.step(1).change
    assert (operators(change.removed), operators(change.added)) == (["Identity"], [])


def test_what_rotate_half_computes():
    x = np.arange(1, 9, dtype=np.float32)[None]
    assert graphdbg.open("rotate_half", inputs={"x": x}).eval()["y"].tolist() == [
        [-5, -6, -7, -8, 1, 2, 3, 4]
    ]


def test_the_built_in_order():
    names = [rule.name for rule in DEFAULT.rules]
    assert names.index("mean_of_squares") < names.index("layer_norm") < names.index("rms_norm")


def test_what_the_clip_changes():
    (miss,) = session_of("why-not").why().misses
    assert operators(miss.blockers) == ["Clip"]
    gate = 1 / (1 + math.exp(10))
    assert (round(gate, 5), round(-10 * gate, 4)) == (0.00005, -0.0005)


def test_the_sizes_of_rounding_and_of_the_fault():
    report = session_of("rounding").check()
    assert 5e-8 < report.result(2).error < 3e-7
    assert report.limit == 1e-5 and 1e-4 < report.result(3).error < 1e-3


def test_the_miscompile_spoils_half_of_the_result():
    session = session_of("hunt")
    before, after = (session.eval(step, ["mixed"])["mixed"] for step in (2, 3))
    assert (before[:, :4] == after[:, :4]).all() and (before[:, 4:] != after[:, 4:]).all()
    assert session.check().outputs.verdict.is_bad


def test_why_names_the_mistake_in_the_drafted_pattern():
    assert "has 1 where the pattern has 2" in session_of("write-a-rule", 2).why().misses[0].reason


def test_the_llama():
    trace = session_of("llama").trace
    assert (trace.node_count(0), trace.node_count()) == (187, 84)
    assert trace.rule_counts()["rotate_half"] == 4
    assert "Attention" not in operators(trace.first.nodes)


def test_only_extreme_probes_show_the_changed_epsilon():
    report = session_of("compare").check()
    assert set(report.result(report.first_bad).exposed_by) == {"zeros", "tiny"}
    assert report.outputs.verdict.is_good


@pytest.mark.parametrize("wanted", [True, False])
def test_what_was_not_checked_is_neither_sound_nor_unsound(wanted):
    assert objections({"sound": wanted}, Situation(Trace(graphdbg.load("silu"), "silu")))
