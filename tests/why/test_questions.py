"""Rules that did not run, the user's own rules, other sources, and questions about one node."""

import pytest
from why_support import ask, only_miss, rows, weights

import graphdbg
from graphdbg.errors import GraphdbgError
from graphdbg.graph import build, op, relu, sigmoid, tanh
from graphdbg.ops import fused
from graphdbg.rewrite import rule, variables
from graphdbg.rules import RULES
from graphdbg.why import Cause

a, b = variables("a b")


@fused
def Mish(x):
    return x * tanh(op.Softplus(x))


@rule(a * tanh(op.Softplus(a)))
def mish(m):
    return Mish(m.a)


@rule(op.Exp(Mish(a)))
def exp_mish(m):
    return op.Exp(m.a * tanh(op.Log(1 + op.Exp(m.a))))


@rule(a * sigmoid(a) * b)
def swiglu(m):
    return m.b * m.a / (1 + op.Exp(-m.a))


@rule("Log")
def log_of_exp(m):
    inner = m.inputs[0].producer
    return m.inputs_of(inner)[0] if inner and inner.op.kind == "Exp" else None


@rule(op.LeakyRelu(op.Abs(a), alpha=0.5))
def leaky_abs(m):
    return op.Abs(m.a)


@rule(op.Cos(a))
def raises(m):
    raise ValueError("not today")


def silu(x):
    return (x * sigmoid(x).named("gate")).named("y")


def test_a_users_pattern_needs_no_declaration():
    x = rows()
    miss = only_miss(op.Exp(x * tanh(relu(op.Softplus(x)))), rules=["default", mish, exp_mish])
    assert (miss.rule, miss.reason) == ("mish", "Relu stands between Softplus and Tanh")
    assert [follower.rule for follower in miss.followers] == ["exp_mish"]


def test_a_users_plain_function_is_tried_without_the_foreign_node():
    x = rows()
    miss = only_miss([op.Log(relu(op.Exp(x))), op.Log(x)], rules=[log_of_exp])
    assert miss.reason == "Relu stands between Exp and Log"


def test_an_attribute_that_differs():
    miss = only_miss(op.LeakyRelu(op.Abs(rows()), alpha=0.25), rules=[leaky_abs])
    assert miss.reason == "LeakyRelu has alpha=0.25 where the pattern has 0.5"


def test_a_pattern_that_an_earlier_rule_took_names_the_step():
    miss = only_miss(silu(rows()) * rows("up"), rules=["default", swiglu])
    assert (miss.rule, miss.cause, miss.broken_by) == ("swiglu", Cause.TAKEN, 1)
    assert miss.reason == "the pattern was whole until silu replaced its Sigmoid and Mul with Silu"


def test_a_clean_up_that_adds_a_second_consumer_is_the_breaking_step():
    x, w = rows(), weights("w", 8, 4)
    miss = only_miss([x @ w + weights("b", 4), op.Abs(x @ w)])
    assert (miss.rule, miss.cause, miss.broken_by) == ("matmul_add", Cause.GUARD, 1)


def test_a_rule_that_was_switched_off():
    miss = only_miss(silu(rows()), skip=["silu"])
    assert miss.reason == "the pattern is whole, but the rule is switched off"
    assert miss.hint == "take silu out of --skip"


def test_rules_that_were_not_selected_are_a_note_until_asked_about():
    explanation = ask(silu(rows()), rules=["gelu"])
    assert (explanation.misses, explanation.notes) == ((), ("not selected, and would fire: silu",))
    assert only_miss(silu(rows()), rules=["gelu"], rule="silu").hint == "add silu to --rules"


def test_a_selected_rule_that_needs_one_that_is_not():
    session = graphdbg.open("apply_rope", rules="apply_rope")
    (miss,) = session.why().misses
    assert (miss.rule, [other.rule for other in miss.followers]) == ("rotate_half", ["apply_rope"])
    (asked,) = session.why("apply_rope").misses
    assert asked.reason.startswith("it needs rotate_half at ")


def test_a_run_that_a_fault_stopped():
    culprit, miss = ask(silu(op.Cos(rows())), rules=[raises, "silu"]).misses
    assert culprit.reason == "Cos makes the rule raise ValueError: not today"
    assert miss.rule == "silu"
    assert "the run stopped in step 1: raises" in miss.reason


@pytest.mark.parametrize("options", [{"rules": "default,expand"}, {"batchify": "N"}])
def test_steps_that_follow_the_fusions_hide_no_miss_and_add_none(options):
    x = rows()
    graph = build(silu(x * relu(sigmoid(x))))
    plain, longer = graphdbg.open(graph), graphdbg.open(graph, **options)
    assert [m.reason for m in longer.why().misses] == [m.reason for m in plain.why().misses] != []
    assert all(miss.node in longer.trace.last for miss in longer.why().misses)


def test_a_diff_names_the_step_that_put_the_foreign_node_in():
    x, z = rows(), rows()
    session = graphdbg.open(build(silu(x)), build((z * op.Floor(sigmoid(z))).named("y")))
    (miss,) = session.why().misses
    assert (miss.reason, miss.broken_by) == ("Floor stands between Sigmoid and Mul", 1)


def test_a_saved_trace_gives_the_same_answers(tmp_path):
    x = rows()
    session = graphdbg.open(build(silu(x * relu(sigmoid(x)))))
    session.export(tmp_path / "run.gdbg")
    assert graphdbg.open(tmp_path / "run.gdbg").why().as_json() == session.why().as_json()


@pytest.mark.parametrize("name", ["Mul", "Sigmoid", "gate", "y", "Mul.silu"])
def test_a_node_where_the_rule_fired_by_any_of_its_names(name):
    explanation = ask(silu(rows()), rule="silu", node=name)
    assert (explanation.misses, explanation.notes) == ((), ("silu fired at Mul, in step 1",))


@pytest.mark.parametrize("name", ["Mul", "Relu", "Sigmoid"])
def test_a_node_narrows_the_list_to_its_own_site(name):
    x = rows()
    first = x * relu(sigmoid(x))
    assert only_miss(first * op.Abs(sigmoid(first)), node=name).blocker_names == ("Relu",)


def test_a_pair_that_is_far_off():
    x = rows()
    assert ask(x * op.Sin(x)).misses == ()
    miss = only_miss(x * op.Sin(x), rule="silu", node="Mul")
    assert miss.reason == "Sin stands where the pattern has Sigmoid"
    miss = only_miss(op.Softmax(x), rule="rotate_half", node="Softmax")
    assert miss.reason == "the node is Softmax, and the pattern ends in Concat"


@pytest.mark.parametrize("name", sorted(RULES))
def test_every_rule_has_an_answer_at_every_node(name):
    session = graphdbg.open("rms_norm")
    for node in session.trace.first.nodes:
        explanation = session.why(name, node.name)
        assert explanation.misses or any(f"{name} fired" in note for note in explanation.notes)
        assert all(miss.rule == name and miss.reason for miss in explanation.misses)


def test_a_clean_up_is_listed_only_when_asked_about():
    rounded = rows().cast("f16").cast("f32")
    assert ask(rounded).misses == ()
    assert "cannot hold every float32" in only_miss(rounded, rule="merge_casts").reason


@pytest.mark.parametrize(
    ("question", "nearest"), [({"rule": "sliu"}, "silu"), ({"node": "gat"}, "gate")]
)
def test_a_misspelt_name_suggests_the_nearest(question, nearest):
    with pytest.raises(GraphdbgError, match=f"did you mean '{nearest}'"):
        ask(silu(rows()), **question)
