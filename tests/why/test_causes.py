"""Each way in which a pattern can be almost there."""

import math

import numpy as np
import pytest
from why_support import ask, only_miss, overridable, rows, weights

from graphdbg.graph import erf, op, relu, sigmoid, sqrt, value
from graphdbg.why import Cause, Fit


def keep(x):
    return x


def gelu(x, root=2**0.5, curve=erf):
    return x * 0.5 * (1 + curve(x / root))


def mean(x):
    return op.ReduceMean(x, axes=[-1])


def rms_norm(x, epsilon=1e-6):
    return x / sqrt(mean(x**2) + epsilon)


def layer_norm(x, after_mean=keep, before_square=keep, before_scale=keep, before_bias=keep):
    centred = x - after_mean(mean(x))
    unit = centred / sqrt(mean(before_square(centred) ** 2) + 1e-5)
    return before_bias(before_scale(unit) * weights("scale", 8)) + weights("bias", 8)


def heads(name):
    return value(name, "f32", ["B", 2, "S", 8])


def attention(on_keys=keep, on_product=keep, on_scaled=keep, on_masked=keep, on_weights=keep):
    product = heads("q") @ on_keys(op.Transpose(heads("k"), perm=[0, 1, 3, 2]))
    masked = on_scaled(on_product(product) * 0.35) + value("mask", "f32", ["B", 1, "S", "S"])
    softmax = op.Softmax(on_masked(masked), axis=-1)
    return op.Where(op.IsNaN(on_weights(softmax)), 0, softmax) @ heads("v")


def rope(x, on_upper=keep, rotated=None):
    rotated = x if rotated is None else rotated
    turned = op.Concat(-on_upper(rotated[..., 4:]), rotated[..., :4], axis=-1)
    return x * rows("cos") + turned * rows("sin")


def quantised_product(x):
    integers = op.QuantizeLinear(x, 0.1)
    return op.MatMulInteger(integers, np.eye(8, dtype=np.uint8)).cast("f32") * 0.1


def kinds(nodes):
    return [node.op.type for node in nodes]


@pytest.mark.parametrize(
    ("stranger", "words", "blockers"),
    [
        (relu, "Relu stands", ["Relu"]),
        (lambda s: s.cast("f16").cast("f32"), "Cast to float16 and back stands", ["Cast", "Cast"]),
        (lambda s: s + 0.25, "Add of 0.25 stands", ["Add"]),
        (lambda s: -op.Abs(relu(s)), "Relu, Abs and Neg stand", ["Relu", "Abs", "Neg"]),
    ],
)
def test_a_foreign_node_is_named(stranger, words, blockers):
    x = rows()
    miss = only_miss(x * stranger(sigmoid(x)))
    assert (miss.rule, miss.cause) == ("silu", Cause.FOREIGN_NODE)
    assert miss.reason == f"{words} between Sigmoid and Mul"
    assert kinds(miss.blockers) == blockers
    assert kinds(miss.matched) == ["Mul", "Sigmoid"]
    assert all(name in miss.hint for name in miss.blocker_names)


def test_a_foreign_node_on_one_use_of_a_hole():
    x = rows()
    miss = only_miss(x * sigmoid(x * 1.702))
    assert miss.reason == "Mul by 1.702 stands between the input x and Sigmoid"


def test_a_pattern_that_spans_two_dtypes():
    x = rows(dtype="f16")
    miss = only_miss(x * sigmoid(x.cast("f32")).cast("f16"))
    assert "Cast to float16 stands between Sigmoid and Mul" in miss.reason
    assert kinds(miss.blockers) == ["Cast", "Cast"]


def test_two_flaws_are_both_told():
    miss = only_miss(gelu(rows(), root=1.5, curve=lambda x: relu(erf(x))))
    assert "Relu stands between Erf and Add" in miss.reason
    assert "Div has 1.5 where the pattern has 1.414214" in miss.reason


def test_a_wrong_constant_comes_with_both_values():
    miss = only_miss(gelu(rows(), root=1.41))
    assert (miss.rule, miss.cause) == ("gelu", Cause.CONSTANT)
    assert miss.reason == "Div has 1.41 where the pattern has 1.414214"
    assert miss.hint.endswith(f"to {math.sqrt(2):.7g}")
    (wrong,) = [part for part in miss.parts if part.fit is Fit.MISMATCHED]
    assert (wrong.pattern, wrong.found) == ("1.414214", "1.41")


def test_an_overridable_constant():
    miss = only_miss(rms_norm(rows(), overridable("eps", 1e-6)))
    assert (miss.rule, miss.cause) == ("rms_norm", Cause.NOT_CONSTANT)
    assert miss.reason == "eps is also a graph input, so a caller may override it"
    assert "eps" in miss.blocker_names


def test_an_input_where_a_constant_belongs():
    miss = only_miss(rms_norm(rows(), value("eps", "f32", [])))
    assert (miss.cause, miss.hint) == (Cause.NOT_CONSTANT, "make eps an initializer")


def test_two_sources_for_one_hole():
    miss = only_miss(rope(rows("q"), rotated=rows("k")))
    assert (miss.rule, miss.cause) == ("apply_rope", Cause.SOURCES)
    assert miss.reason.startswith("RotateHalf reads k and Mul reads ")


def test_a_wrong_operator():
    miss = only_miss(gelu(rows(), curve=op.Sin))
    assert (miss.rule, miss.reason) == ("gelu", "Sin stands where the pattern has Erf")
    assert kinds(miss.blockers) == ["Sin"]


def test_a_product_where_a_quotient_belongs():
    x = rows()
    assert only_miss(x * sqrt(mean(x**2) + 1e-6)).reason == "Mul stands where the pattern has Div"


def test_a_wrong_constant_in_the_part_that_a_fusion_left_out():
    softmax = op.Softmax(rows() * 0.5, axis=-1)
    miss = only_miss(op.Where(op.IsNaN(softmax), 0.125, softmax))
    assert miss.reason.startswith("Where has 0.125 where the pattern has 0, so a smaller fusion")


def test_a_failed_guard_holds_up_the_larger_fusion():
    x = rows()
    miss = only_miss(x / sqrt(op.ReduceSum(x * x, axes=[-1]) / 7 + 1e-6))
    assert (miss.rule, miss.cause, miss.hint) == ("mean_of_squares", Cause.GUARD, "divide by 8")
    assert "0.142857, which is not 1/8" in miss.reason
    assert [follower.rule for follower in miss.followers] == ["rms_norm"]


def test_a_second_consumer_is_the_blocker():
    product = rows() @ weights("w", 8, 4)
    miss = only_miss([product + weights("b", 4), op.Abs(product)])
    assert (miss.rule, kinds(miss.blockers)) == ("matmul_add", ["Abs"])


def test_a_miss_that_follows_is_listed_under_its_cause():
    explanation = ask(rope(rows(), on_upper=relu))
    (miss,) = explanation.misses
    (follower,) = miss.followers
    assert (miss.rule, follower.rule) == ("rotate_half", "apply_rope")
    assert follower.blocker_names == miss.blocker_names
    assert {t.rule for t in explanation.census if t.missed} == {"rotate_half", "apply_rope"}


@pytest.mark.parametrize("place", ["after_mean", "before_square", "before_scale", "before_bias"])
def test_a_layer_norm_that_fuses_in_part_or_as_another_norm(place):
    miss = only_miss(layer_norm(rows(), **{place: relu}))
    assert (miss.rule, kinds(miss.blockers)) == ("layer_norm", ["Relu"])
    assert ("a smaller fusion fires" in miss.reason) == (place != "before_square")


@pytest.mark.parametrize(
    ("place", "rule"),
    [
        ("on_keys", "attention"),
        ("on_product", "attention"),
        ("on_scaled", "scaled_masked_softmax"),
        ("on_masked", "scaled_masked_softmax"),
        ("on_weights", "scaled_masked_softmax"),
    ],
)
def test_attention_with_a_foreign_node_anywhere(place, rule):
    miss = only_miss(attention(**{place: op.Trilu}))
    assert (miss.rule, kinds(miss.blockers)) == (rule, ["Trilu"])


def test_of_two_constants_in_a_row_both_are_named():
    x = rows()
    miss = only_miss(x / sqrt(mean(x**2) + 1e-6 + 0.25))
    assert kinds(miss.blockers) == ["Add", "Add"]
    assert miss.hint.startswith("merge ")


@pytest.mark.parametrize(
    "ordinary",
    [
        lambda: rows() * sigmoid(rows("gate")),
        lambda: relu(rows() @ weights("a", 8, 8)) @ weights("b", 8, 8),
        lambda: rows() + rows("y") @ weights("a", 8, 8) + rows("z"),
        lambda: op.ReduceSum(rows() * rows("mask"), axes=[1]),
        lambda: mean(rows() * rows("y")),
        lambda: rms_norm(rows()).cast("f16") * weights("scale", 8).cast("f16"),
        lambda: rms_norm(rows()) * weights("scale", 8) @ weights("a", 8, 8) + weights("b", 8),
        lambda: op.Softmax(rows() @ weights("a", 8, 8), axis=-1),
        lambda: layer_norm(rows()) + rows("residual"),
        lambda: relu(layer_norm(rows())) * weights("gain", 8),
        lambda: rms_norm(rows()) * weights("scale", 8) * 0.125,
        lambda: quantised_product(layer_norm(rows())) + weights("b", 8),
        attention,
    ],
)
def test_a_coincidence_is_no_miss(ordinary):
    assert ask(ordinary()).misses == ()


def test_equal_layers_are_one_group_and_an_odd_one_is_found():
    x = rows()
    for layer in range(40):
        gate = sigmoid(x)
        x = x * (op.Abs(gate) if layer == 30 else relu(gate) if layer % 4 == 0 else gate)
    explanation = ask(x)
    assert [(kinds(g.first.blockers), g.size) for g in explanation.groups] == [
        (["Relu"], 10),
        (["Abs"], 1),
    ]
    assert ("silu", 29, 11) in explanation.census
