import json
from dataclasses import replace as changed

import numpy as np
import pytest
from evaluate_support import BY_HAND, ENDLESS_LOOP, judged, one_step, parsed, swap, verdicts
from support import SHARED, needs_shared, tensors_beside

from graphdbg import ops
from graphdbg.evaluate import Verdict, check, limits
from graphdbg.evaluate.report import trace_json
from graphdbg.formats.onnx_reader import load_onnx
from graphdbg.graph import Interface, Patch, build, constant, exp, log, op, sigmoid, sqrt, value
from graphdbg.trace import Trace

x = value("x", "f32", ["B", 8])
half = value("x", "f16", [4, 64])


def total(v):
    return op.ReduceSum(v, axes=[-1])


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (x * sigmoid(x), ops.Silu(x), "same"),
        (x / 3, x * (1 / 3), "close"),
        (x * 1.0, x, "same"),
        (x / 3, x * 0.3334, "differs"),
        (x + 1, op.Cast(x + 1, to="f16"), "invalid"),
        (x + constant(np.zeros((1, 1, 1), np.float32)), x, "invalid"),
        (x + 0, op.Reshape(x, [2, 8]), "invalid"),
        (op.Cast(op.Cast(x, to="f16"), to="f32"), x, "differs"),
        (x + 0, op["acme"].Mystery(x), "unchecked"),
        (op["acme"].Mystery(x), x, "unchecked"),
        (sqrt(-exp(x) - 1), x, "unchecked"),
        (op.RandomNormalLike(x) * 2, op.RandomNormalLike(x) * 2, "unchecked"),
    ],
)
def test_the_verdict_of_one_step(old, new, verdict):
    result = judged(old, new)
    assert result.verdict == verdict
    assert result.reason or result.verdict.is_good


@pytest.mark.parametrize(
    ("old", "new", "probe"),
    [
        (x / sqrt(total(x * x) + 1e-9), x / sqrt(total(x * x)), "zeros"),
        (x / sqrt(total(x * x) + 1e-9), x / sqrt(total(x * x) + 1e-8), "tiny"),
        (op.Clip(x, -50.0, 50.0), x, "huge"),
    ],
)
def test_an_extreme_probe_exposes_what_the_users_inputs_do_not(old, new, probe):
    result = judged(old, new, {"x": np.ones((2, 8), np.float32)})
    assert result.verdict is Verdict.DIFFERS and probe in result.exposed_by
    assert not {"given", "normal"} & set(result.exposed_by)


def test_the_referee_excuses_a_new_side_that_is_more_precise():
    result = judged((x + 1000) - 1000, x)
    assert result.verdict is Verdict.CLOSE and result.error > 1e-5


def test_an_overflow_of_the_old_side_is_no_alarm_and_one_of_the_new_side_is():
    wide = op.Cast(half, to="f32")
    precise = op.Cast(total(wide * wide) / 64, to="f16")
    assert check(one_step(total(half * half) / 64, precise)).exit_code == 0
    assert judged(precise, total(half * half) / 64).verdict is Verdict.DIFFERS


def test_an_overflow_in_one_row_excuses_nothing_in_another():
    given = np.ones((4, 64), np.float16)
    given[0] = 300
    result = judged(half * half / 300, half / 300 * half * 1.1, {"x": given})
    assert "given" in result.exposed_by


def test_quantising_a_near_tie_either_way_is_rounding_but_another_scale_is_not():
    def quantised(v):
        return op.QuantizeLinear(v, constant(1.0), constant(0, "i8"))

    ties = {"x": np.arange(16, dtype=np.float32).reshape(2, 8) + 0.5}
    assert judged(quantised(x), quantised(x * (1 + 1e-6)), ties).verdict is Verdict.CLOSE
    assert judged(quantised(x), quantised(x * 1.01), ties).verdict is Verdict.DIFFERS


def chain():
    a = (x + 1).named("a")
    b = (a * sigmoid(a)).named("b")
    return Trace(build({"y": (b / 3).named("c") * 1.0}))


@pytest.mark.parametrize("wrong", [x + 2, x * np.nan, op.Unsqueeze(x + 1, axes=0)])
def test_steps_after_a_bad_one_are_still_good(wrong):
    trace = chain()
    swap(trace, "a", lambda _: wrong)
    swap(trace, "c", lambda v: v("b") * (1 / 3))
    swap(trace, "y", lambda v: v("c"))
    report = check(trace)
    assert (report.first_bad, report.exit_code) == (1, 1)
    assert verdicts(report)[1:] == ["close", "same"]
    assert report.outputs.verdict.is_bad


def test_a_step_that_reads_the_bad_value_itself_is_good():
    trace = chain()
    swap(trace, "a", lambda _: x + 2)
    swap(trace, "b", lambda v: ops.Silu(v("a")))
    assert verdicts(check(trace)) == ["differs", "same"]


def test_a_surviving_node_is_run_on_the_same_input_as_the_new_side():
    a = (x + 1).named("a")
    gate = sigmoid(a)
    trace = Trace(build({"y": a * gate, "gate": gate}))
    swap(trace, "a", lambda _: x + 2)
    swap(trace, "y", lambda v: ops.Silu(v("a")))
    assert verdicts(check(trace)) == ["differs", "same"]


@pytest.mark.parametrize("depth", [1, 20])
def test_values_that_a_bad_step_made_equal_may_be_merged(depth):
    left, right = (x + 1).named("a"), (x + 2).named("b")
    for _ in range(depth):
        left, right = op.Sin(left), op.Sin(right)
    outputs = {"left": left, "right": right, "also": op.Identity(right)}
    trace = Trace(build(outputs))
    swap(trace, "b", lambda v: v("a"))
    trace.record(BY_HAND, Patch(shunts={(None, 1): trace.last.value_named("left")}))
    assert verdicts(check(trace)) == ["differs", "same"]


def test_two_random_operators_are_not_one_and_one_is_drawn_once():
    first, second = op.RandomNormalLike(x).named("first"), op.RandomNormalLike(x).named("second")
    trace = Trace(build({"y": (first / 3).named("third") + second}))
    swap(trace, "third", lambda v: v("first") * (1 / 3))
    assert check(trace).outputs.verdict is Verdict.CLOSE
    swap(trace, "second", lambda v: v("first"))
    assert verdicts(check(trace)) == ["close", "differs"]


def test_small_errors_that_add_up_show_in_the_outputs():
    v = x
    for index in range(40):
        v = (v * 1.0).named(f"v{index}")
    trace = Trace(build({"y": -v}))
    for index in range(40):
        swap(trace, f"v{index}", lambda v, i=index: (v(f"v{i - 1}") if i else x) * 1.000005)
    report = check(trace)
    assert set(verdicts(report)) == {"close"}
    assert (report.first_bad, report.outputs.verdict, report.exit_code) == (None, "differs", 1)


def test_a_small_error_that_spoils_the_outputs_is_blamed():
    # Half of the elements are 0 and the others large, on every probe.
    signs = (op.Tanh(x) + np.resize(np.float32([2, -2]), 8)).named("signs")
    third = (signs / 3).named("third")
    padded = (op.Relu(third) + 1e-9).named("padded")
    trace = Trace(build({"y": (sqrt(padded).named("root") / 7).named("seventh") + 1}))
    swap(trace, "third", lambda v: v("signs") * (1 / 3))
    swap(trace, "padded", lambda v: op.Relu(v("third")) - 1e-9)
    swap(trace, "seventh", lambda v: v("root") * (1 / 7))
    announced = []
    report = check(trace, on_result=announced.append)
    assert (verdicts(report), report.first_bad) == (["close", "differs", "close"], 2)
    assert "becomes nan" in report.result(2).reason
    assert announced[-1] == report.result(2)


def test_a_run_that_broke_off_has_no_final_outputs():
    trace = one_step(x * 1.0, x)
    trace.record(BY_HAND, Patch(), fault="the tool crashed")
    report = check(trace)
    assert (report.first_bad, report.outputs.verdict) == (2, "unchecked")


def test_an_unknown_operator_blocks_only_what_depends_on_it():
    unknown = op["acme"].Mystery((x * 1.0).named("a")).named("m")
    trace = Trace(build({"y": op.Identity(unknown)}))
    swap(trace, "a", lambda _: x)
    assert check(trace).exit_code == 0
    swap(trace, "y", lambda v: v("m"))
    report = check(trace)
    assert (verdicts(report), report.exit_code) == (["same", "unchecked"], 3)
    assert "acme.Mystery" in report.result(2).reason


def test_what_fails_on_the_users_inputs_is_not_vouched_for_by_generated_ones():
    pairs = op.Reshape(x, [2, 8]).named("pairs")
    trace = Trace(build({"y": pairs * 1.0, "z": x * 1.0}))
    swap(trace, "y", lambda v: v("pairs"))
    swap(trace, "z", lambda _: x)
    assert check(trace).exit_code == 0
    report = check(trace, {"x": np.ones((3, 8), np.float32)})
    assert (verdicts(report), report.exit_code) == (["unchecked", "same"], 3)
    assert report.failure.inputs == ("f32[3,8]", "i64[2]")


def test_an_empty_value_proves_nothing_unless_it_is_always_empty():
    beyond = op.Slice(x, starts=[1000], ends=[2000], axes=[0])
    assert judged(beyond * 2, beyond).verdict is Verdict.UNCHECKED
    never = op.Slice(x, starts=[8], ends=[9], axes=[1])
    assert judged(never * 2, never).verdict is Verdict.SAME


def test_a_probe_on_which_the_old_side_is_nan_does_not_count():
    assert judged(log(x * x) * 0.5, log(op.Abs(x))).verdict is Verdict.CLOSE


def test_faults_measurements_and_empty_patches():
    trace = Trace(build(-x))
    trace.record(BY_HAND, Patch())
    trace.record(BY_HAND, Patch(), details={"measured": {"verdict": "differs", "error": 0.5}})
    trace.record(BY_HAND, Patch(), fault="the rule raised")
    report = check(trace)
    assert verdicts(report) == ["same", "differs", "invalid"]
    assert report.result(3).reason == "the rule raised"
    assert report.outputs.verdict is Verdict.DIFFERS


def test_a_new_header_is_fine_but_a_lost_output_is_not():
    trace = Trace(build({"y": -x, "z": x + 1}))
    header, outputs = trace.first.interface
    for ports, wired in [(header.ports[::-1], outputs[::-1]), (header.ports[:1], outputs[:1])]:
        trace.record(BY_HAND, Patch(interface=Interface(changed(header, ports=ports), wired)))
    report = check(trace)
    assert verdicts(report) == ["same", "invalid"]
    assert report.result(2).reason == "it drops the output 'z'"


def test_an_endless_loop_is_run_once_and_never_called_good(monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_BODY_SECONDS", 0.05)
    report = check(Trace(parsed(ENDLESS_LOOP)))
    assert report.exit_code == 3 and "did not end" in str(report.failure)


def test_the_json_is_strict_and_each_result_is_announced_once():
    trace = chain()
    swap(trace, "y", lambda v: v("c"))
    swap(trace, "a", lambda _: x * np.nan)
    announced = []
    report = check(trace, on_result=announced.append)
    assert sorted(announced, key=lambda result: result.index) == list(report.results)
    content = json.loads(json.dumps(report.as_json(), allow_nan=False))
    assert (content["nodes_before"], content["nodes_after"], content["first_bad"]) == (5, 4, 2)
    assert content["rules"] == {"by_hand": 2}
    assert content["steps"][1]["replaces"] == ["a"] and content["steps"][1]["error"] > 1e300
    assert {step["verdict"] for step in trace_json(trace)["steps"]} == {"unchecked"}


@needs_shared
def test_a_real_export_that_fails_on_its_own_inputs_is_named():
    path = SHARED / "cases/broken/llama_dynamo_opset23.onnx"
    report = check(Trace(load_onnx(path)), tensors_beside(path, "inputs"))
    assert report.exit_code == 3
    assert report.failure.node.op.type == "RotaryEmbedding"


def test_a_value_too_large_for_all_probes_is_checked_on_the_first(monkeypatch):
    monkeypatch.setattr(limits, "LARGEST_ROW_BYTES", 10)
    assert judged(x + 1, x + 2).exposed_by == ("normal",)


def test_rounding_that_would_hide_a_fault_vouches_for_nothing():
    angle = op.Tanh(x) + 2.1
    result = judged(op.Sin(angle * 1e8 / 7), op.Cos(angle * 1e8 / 7))
    assert (result.verdict, "own rounding swamps" in result.reason) == ("unchecked", True)


def test_outputs_that_rounding_moves_far_are_not_close():
    third = (x / 3).named("third")
    trace = Trace(build({"y": op.Sin(third * 1e8)}))
    swap(trace, "third", lambda _: x * (1 / 3))
    report = check(trace, {"x": np.zeros((2, 8), np.float32)})
    assert (verdicts(report), report.outputs.verdict) == (["close"], "unchecked")


def test_a_probe_that_makes_sizes_swell_is_followed_no_further():
    speed = value("speed", "f32", [1])
    frames = op.Cast(op.Clip(1e3 / abs(speed), 1e3, 1e6), to="i64")
    sound = op.Expand(speed, frames)
    assert judged(sound + 1, sound + 2).exposed_by == ("normal", "normal 2", "huge", "positive")


def test_large_integers_expose_a_narrowing():
    numbers = value("x", "i64", [4, 8])
    narrowed = op.Cast(op.Cast(numbers, to="i8"), to="i64")
    assert judged(narrowed, numbers).exposed_by == ("huge", "positive")


@pytest.mark.parametrize(("start", "end"), [(0, 64), (-128, 2**63 - 1)])
def test_a_window_longer_than_the_usual_sizes_is_no_identity(start, end):
    tokens = value("x", "f32", ["B", "S"])
    result = judged(op.Slice(tokens, starts=[start], ends=[end], axes=[1]), tokens)
    assert (result.verdict, result.exposed_by) == ("invalid", ("long",))
