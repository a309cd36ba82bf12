"""Small pairs of models, each with one kind of difference."""

import numpy as np
import onnx
import pytest
from diff_support import diffed, judged, parsed, scrambled
from support import LLAMA, run_in_onnxruntime

from graphdbg.evaluate import Verdict, evaluator
from graphdbg.trace import RuleInfo

SCALARS = "float two = {2.0}, float three = {3.0}, float four = {4.0}, float half = {0.5}"


def rules(trace):
    return [step.rule for step in trace.steps]


def replaced(step):
    return [old.name for old, _ in step.change.replaced]


def with_weight(model, name, array):
    model.graph.initializer.append(onnx.numpy_helper.from_array(array.astype(np.float32), name))
    return model


@pytest.mark.parametrize("seed", range(3))
def test_a_scrambled_copy_has_no_steps_and_runs_nothing(seed, monkeypatch):
    monkeypatch.delattr(evaluator.Runner, "run")
    model = onnx.load(LLAMA)
    assert len(diffed(model, scrambled(model, seed))) == 0


def test_a_fusion_is_one_step_that_keeps_the_names_around_it():
    before = parsed("a = Neg(x); s = Sigmoid(a); m = Mul(a, s); y = Tanh(m)")
    after = parsed("m = Neg(x); a = com.microsoft.QuickGelu<alpha=1.0>(m); y = Tanh(a)")
    trace, report, _ = judged(before, after)
    assert rules(trace) == ["Sigmoid, Mul → QuickGelu"]
    assert replaced(trace.step(1)) == ["m"]
    assert trace.last.value_named("a").producer.op.type == "Neg"
    assert report.exit_code == 0


def test_fusions_in_a_row_are_separate_steps():
    before = parsed("s = Sigmoid(x); m = Mul(x, s); t = Sigmoid(m); y = Mul(m, t)")
    fused = "com.microsoft.QuickGelu<alpha=1.0>"
    after = parsed(f"m = {fused}(x); y = {fused}(m)")
    assert diffed(before, after).rule_counts() == {"Sigmoid, Mul → QuickGelu": 2}


def test_with_a_rule_the_description_is_the_title():
    before, after = parsed("a = Identity(x); y = Tanh(a)"), parsed("y = Tanh(x)")
    (step,) = diffed(before, after, rule=RuleInfo("cleanup")).steps
    assert (step.rule, step.title) == ("cleanup", "Identity removed")


@pytest.mark.parametrize(
    ("before", "after", "name"),
    [
        (
            "a = Tanh(x); b = Tanh(x); y = Add(a, b)",
            "a = Tanh(x); y = Add(a, a)",
            "duplicate Tanh removed",
        ),
        ("a = Tanh(x); y = Add(a, a)", "a = Tanh(x); b = Tanh(x); y = Add(a, b)", "Tanh added"),
        ("c = Add(two, two); y = Mul(x, c)", "y = Mul(x, four)", "Add → constant"),
        ("d = Exp(x); e = Neg(d); y = Tanh(x)", "y = Tanh(x)", "unused Exp, Neg removed"),
        ("y = Tanh(x)", "d = Exp(x); y = Tanh(x)", "unused Exp added"),
        ("y = Mul(x, two)", "y = Mul(x, three)", "constant 2 → 3"),
        ("y = Softmax<axis=1>(x)", "y = Softmax<axis=0>(x)", "axis 1 → 0"),
        ("y = LeakyRelu(x)", "y = LeakyRelu<alpha=0.2>(x)", "alpha 0.01 → 0.2"),
        ("a = Exp(x); y = Sub(a, x)", "a = Exp(x); y = Sub(x, a)", "Sub rewired"),
    ],
)
def test_a_step_is_named_by_what_it_does(before, after, name):
    trace = diffed(parsed(before, constants=SCALARS), parsed(after, constants=SCALARS))
    assert [step.rule for step in trace.steps if not step.change.patch.interface] == [name]


def test_a_default_that_is_spelt_out_is_no_difference():
    assert len(diffed(parsed("y = Softmax(x)"), parsed("y = Softmax<axis=-1>(x)"))) == 0


def test_an_epsilon_is_called_one():
    body = "p = Mul(x, x); a = Add(p, e); r = Sqrt(a); y = Div(x, r)"
    before, after = (parsed(body, constants=f"float e = {{{e}}}") for e in ("1e-6", "1e-5"))
    _, _, bad = judged(before, after)
    assert bad.rule == "epsilon 1e-6 → 1e-5"
    assert bad.details["changes"] == ["Add a: epsilon 1e-6 → 1e-5"]


def test_changed_weights_are_counted():
    weight = np.random.default_rng(0).normal(size=(8, 8))
    other = weight.copy()
    other[2, 3:6] += 1
    body = "a = MatMul(x, w); y = Tanh(a)"
    _, _, bad = judged(*(with_weight(parsed(body), "w", w) for w in (weight, other)))
    assert bad.rule == "weight changed: 3 of 64 elements"
    assert "by up to 1, first at [2, 3]" in bad.details["changes"][0]
    assert replaced(bad) == ["a"]


SOUND = {
    "a scale moves": (
        "a = Mul(x, two); r = Relu(a); n = Neg(r); m = Mul(n, two); y = Tanh(m)",
        "r = Relu(x); n = Neg(r); m = Mul(n, four); y = Tanh(m)",
    ),
    "only constants change": (
        "a = Mul(x, two); r = Relu(a); m = Mul(r, two); y = Tanh(m)",
        "a = Mul(x, four); r = Relu(a); h = Mul(r, half); m = Mul(h, two); y = Tanh(m)",
    ),
    "a transpose moves": (
        "t = Transpose(x); e = Exp(t); r = Sqrt(e); u = Transpose(r); y = Tanh(u)",
        "e = Exp(x); r = Sqrt(e); y = Tanh(r)",
    ),
    "a layout comes in": (
        "e = Sin(x); r = Relu(e); y = Tanh(r)",
        "t = Transpose(x); e = Sin(t); r = Relu(e); h = Tanh(r); y = Transpose(h)",
    ),
    "softmax ignores a shift": (
        "m = ReduceMax<axes=[1]>(x); d = Sub(x, m); s = Softmax(d); y = Tanh(s)",
        "s = Softmax(x); y = Tanh(s)",
    ),
    "a scale near one moves": (
        "a = Mul(x, near); r = Relu(a); y = Neg(r)",
        "r = Relu(x); n = Neg(r); y = Mul(n, near)",
    ),
    "a scale near one is undone": (
        "r = Relu(x); y = Neg(r)",
        "a = Mul(x, near); r = Relu(a); b = Div(r, near); y = Neg(b)",
    ),
}


@pytest.mark.parametrize("name", SOUND)
@pytest.mark.parametrize("direction", [1, -1])
def test_a_change_that_is_sound_as_a_whole_raises_no_alarm(name, direction):
    models = [parsed(body, constants=f"{SCALARS}, float near = {{1.0002}}") for body in SOUND[name]]
    assert judged(*models[::direction])[1].exit_code == 0


def layers(count, layer):
    body = " ".join(layer(i).replace("#", str(i)).replace("@", str(i + 1)) for i in range(count))
    return parsed(f"v0 = Neg(x); {body} y = Neg(v{count})", constants=SCALARS)


def test_each_of_many_faults_has_a_small_step_among_sound_ones():
    plain = (
        "s# = Sigmoid(v#); m# = Mul(v#, s#); h# = Mul(m#, half); c# = Cos(h#); v@ = Add(c#, v#);"
    )
    fused = "m# = com.microsoft.QuickGelu<alpha=1.0>(v#);" + plain.partition("s#);")[2]
    before = layers(12, lambda i: plain)
    after = layers(12, lambda i: fused.replace("half", "three") if i % 4 == 1 else fused)
    trace, report, _ = judged(before, after)
    bad = [trace.step(result.index) for result in report.results if result.verdict.is_bad]
    assert [replaced(step) for step in bad] == [["h1"], ["h5"], ["h9"]]
    assert trace.rule_counts()["Sigmoid, Mul → QuickGelu"] == 12


def test_two_faults_that_meet_are_two_steps():
    branch = "{0}1 = {1}({2}); {0}2 = Sin({0}1); {0}3 = Mul({0}2, x); {0}4 = Add({0}3, half);"
    before, after = (
        parsed(
            f"e = Exp(x); {branch.format('q', op, 'x')} {branch.format('k', op, 'e')}"
            "m = Mul(q4, k4); y = Tanh(m)",
            constants=SCALARS,
        )
        for op in ("Neg", "Abs")
    )
    assert rules(diffed(before, after)) == ["Neg → Abs"] * 2


def test_a_fault_at_every_site_of_a_long_model_is_found_at_each():
    def model(op):
        layer = (
            "a# = {}(v#); s# = Sin(a#); e# = Elu<alpha={}>(x); m# = Mul(s#, e#); v@ = Sub(m#, v#);"
        )
        return layers(60, lambda i: layer.format(op, 1 + i / 7))

    assert diffed(model("Neg"), model("Cos")).rule_counts() == {"Neg → Cos": 60}


def test_a_fault_after_a_moved_scale_is_blamed_alone():
    before, after = SOUND["a scale moves"]
    tail = "t = Tanh(m); u = Mul(t, {}); v = Sin(u); y = Add(v, t)"
    models = [
        parsed(body.replace("y = Tanh(m)", tail.format(factor)), constants=SCALARS)
        for body, factor in ((before, "two"), (after, "three"))
    ]
    assert replaced(judged(*models)[2]) == ["u"]


def test_a_small_fault_is_flagged_although_the_output_hides_it():
    rounded = "h = Cast<to=10>(x); f = Cast<to=1>(h); s = Sin(f); g = Sign(s); y = Neg(g)"
    _, _, bad = judged(parsed(rounded), parsed("s = Sin(x); g = Sign(s); y = Neg(g)"))
    assert bad.rule == "Cast ×2 removed"


def test_a_fault_that_zeroes_a_branch_is_blamed_where_it_is():
    layer = "e# = Cos(v#); h# = Mul(e#, half); t# = Tanh(h#); v@ = Add(v#, t#);"
    faulty = layer.replace("Mul(e#, half)", "Sub(e#, e#)")
    _, _, bad = judged(layers(5, lambda i: layer), layers(5, lambda i: faulty if i == 1 else layer))
    assert replaced(bad) == ["h1"]


def test_facts_follow_a_fault_that_changes_a_shape():
    signature = "(float[3,8] x) => (float y)"
    body = "t = Transpose<perm=[{}]>(x); e = Exp(t); r = Softmax(e); y = ReduceMax<keepdims=0>(r)"
    trace, report, bad = judged(*(parsed(body.format(p), signature) for p in ("1,0", "0,1")))
    assert report.result(bad.index).verdict is Verdict.INVALID
    assert replaced(bad) == ["t"]
    shapes = [node.output.fact.shape for node in trace.last.sorted_nodes()]
    assert shapes == [(3, 8), (3, 8), (3, 8), ()]


def test_a_node_that_cannot_run_is_in_the_step_that_breaks_it():
    body = "a = {}(x); m = MatMul(a, w); y = Tanh(m)"
    models = [
        with_weight(parsed(body.format(op)), "w", np.eye(8) + 1) for op in ("Neg", "Transpose")
    ]
    _, report, bad = judged(*models)
    result = report.result(bad.index)
    assert (result.verdict, result.failure.node.op.type) == (Verdict.INVALID, "MatMul")


def test_operators_that_nothing_runs_are_diffed_by_structure():
    layer = "a# = acme.Twist<turns=1>(v#); b# = Relu(a#); c# = acme.Knot(b#, v#); v@ = Tanh(c#);"
    other = layer.replace("turns=1", "turns=2")
    trace, report, _ = judged(
        layers(6, lambda i: layer), layers(6, lambda i: other if i % 3 == 1 else layer)
    )
    assert rules(trace) == ["turns 1 → 2"] * 2
    assert report.exit_code == 3


def test_a_changed_body_is_one_step():
    body = """a = Neg(x); t = ReduceSum<keepdims=0>(x); c = Greater(t, two);
        r = If(c) <then_branch = g1 () => (float[B,8] p) { p = OP(a) },
                   else_branch = g2 () => (float[B,8] q) { q = OP(x) }>
        y = Tanh(r)"""
    before, after = (parsed(body.replace("OP", op), constants=SCALARS) for op in ("Sin", "Cos"))
    trace, _, bad = judged(before, after)
    assert (len(trace), replaced(bad)) == (1, ["r"])
    feeds = {"x": np.ones((2, 8), np.float32)}
    assert np.array_equal(*(run_in_onnxruntime(m, feeds)["y"] for m in (trace.last, after)))


def test_a_value_of_undeclared_type_never_stands_in_for_one_of_another():
    constants = "float s = {0.05}, int8 z = {0}, uint8 u = {128}"
    tail = "g = Shape(d); t = Tanh(d); y = Reshape(t, g)"
    before = parsed(
        "p = QuantizeLinear(x, s, z); f = DequantizeLinear(p, s, z); e = Sigmoid(f);"
        f"q = QuantizeLinear(e, s, z); d = DequantizeLinear(q, s, z); {tail}",
        constants=constants,
    )
    after = parsed(
        "p = QuantizeLinear(x, s, u); q = com.microsoft.QLinearLeakyRelu(p, s, u, s, u);"
        f"d = DequantizeLinear(q, s, u); {tail}",
        constants=constants,
    )
    _, report, bad = judged(before, after)
    assert report.result(bad.index).verdict is Verdict.DIFFERS and replaced(bad) == ["d"]
