"""Each operator's answers, held against onnxruntime."""

import itertools

import numpy as np
import pytest
from axes_support import (
    CASES,
    NEED_SIZES,
    assert_equal_results,
    assert_equals_single_runs,
    assert_facts_hold,
    kinds,
    parsed,
    random_feeds,
)
from support import run_in_onnxruntime

from graphdbg.axes import Blocked, Site, answer_of, batchify, inputs_to_slice, with_axes_changed
from graphdbg.axes.questions import as_it_is
from graphdbg.graph import build, call, op, value
from graphdbg.trace import Trace

FIXED_LAYOUT = {
    *"BatchNormalization Conv ConvTranspose DepthToSpace DynamicQuantizeLinear GatherND".split(),
    *"GlobalAveragePool GridSample InstanceNormalization MatMulInteger MaxPool Resize".split(),
    *"GRU LSTM QLinearMatMul ScatterND Attention Linear Mixed".split(),
}


def site_in(graph):
    return Site.of(graph, graph.outputs[0].producer)


@pytest.mark.parametrize("name", CASES)
def test_the_batch_axis_gets_through_whichever_inputs_have_it(name):
    rng = np.random.default_rng(0)
    for symbolic, size in [(False, "B"), (False, 3)] + [(True, "B")] * (name not in NEED_SIZES):
        graph = CASES[name].graph(symbolic=symbolic)
        names = [value.name for value in graph.inputs]
        # Each input alone, all but each, and all.
        subsets = {(), *((n,) for n in names), *itertools.combinations(names, len(names) - 1)}
        for shared in sorted(subsets - {tuple(names)}):
            if "x0" in shared and name in ("CastLike", "Reshape allowzero"):
                continue
            trace = Trace(graph)
            batchify(trace, size, shared)
            callers = [random_feeds(graph, rng) for _ in range(3)]
            outputs = assert_equals_single_runs(graph, trace.last, callers, shared)
            assert_facts_hold(trace.last, outputs)


def layouts_of(shape, rng):
    axes = list(range(len(shape)))
    yield from itertools.islice(itertools.permutations(axes), 1, 8)
    yield from ((*axes[:place], -2, *axes[place:]) for place in range(len(axes) + 1))
    real = [axis for axis in axes if shape[axis] != 1]
    yield tuple(real)
    yield tuple(map(int, rng.permutation([*real, -2, -3])))


@pytest.mark.parametrize("name", CASES)
def test_an_operator_computes_the_same_with_its_axes_changed_or_says_why_not(name):
    rng = np.random.default_rng(0)
    graph = CASES[name].graph()
    site, feeds = site_in(graph), random_feeds(graph, rng)
    expected = run_in_onnxruntime(graph, feeds)
    changed = 0
    for slot, source in enumerate(site.inputs):
        for layout in layouts_of(source.shape, rng) if source in graph.inputs else ():
            try:
                results = with_axes_changed(site, slot, layout, supply_from(graph))
            except Blocked as blocked:
                assert site.op.type in str(blocked)
                continue
            pairs = zip(graph.named_outputs.items(), results, strict=True)
            outputs = {name: new.to(as_it_is(old).term) for (name, old), new in pairs}
            rewritten = build(outputs, graph.inputs, opset=CASES[name].opset)
            assert_equal_results(run_in_onnxruntime(rewritten, feeds), expected)
            changed += 1
    is_fixed = site.op.type in FIXED_LAYOUT or "vector" in name or "diagonal" in name
    assert changed or is_fixed or site.inputs[0] not in graph.inputs


def supply_from(graph):
    def supply(source, layout):
        return as_it_is(source).to(layout) if not source.producer else rebuilt(source).to(layout)

    def rebuilt(source):
        inputs = [supply(v, as_it_is(v).term) for v in graph.inputs_of(source.producer)]
        return as_it_is(source)._replace(expr=call(source.producer.op, *inputs))

    return supply


@pytest.mark.parametrize("name", CASES)
def test_slices_of_the_inputs_give_the_slice_of_the_output_wherever_it_says_so(name):
    graph = CASES[name].graph()
    site, feeds = site_in(graph), random_feeds(graph, np.random.default_rng(0))
    supply = supply_from(graph)
    whole = next(iter(run_in_onnxruntime(graph, feeds).values()))
    for axis in range(whole.ndim):
        try:
            cuts = inputs_to_slice(site, axis)
        except Blocked as blocked:
            assert site.op.type in str(blocked)
            continue
        inputs = [source and supply(source, as_it_is(source).term) for source in site.inputs]
        for slot, place in cuts.items():
            inputs[slot] = inputs[slot][(*[slice(None)] * place, slice(1, None))]
        result = call(site.op, *inputs, outputs=len(site.node.outputs))
        part = build({"part": result}, graph.inputs, opset=CASES[name].opset)
        expected = whole.take(range(1, whole.shape[axis]), axis)
        assert_equal_results(run_in_onnxruntime(part, feeds), {"part": expected})


@pytest.mark.parametrize(
    ("name", "sliceable"),
    [
        ("ReduceSum", [0, 2]),
        ("Softmax", [0, 2]),
        ("Softmax 11", [0, 1]),
        ("MatMul", [0, 1, 2, 3]),
        ("Conv", [0, 1]),
        ("Conv grouped", []),
        ("Gather", [0, 1, 2, 3]),
        ("RmsNorm", [0, 1]),
        ("Attention", [0, 1, 2, 3]),
        ("a user's", [0, 2]),
    ],
)
def test_which_axes_can_be_sliced(name, sliceable):
    site = site_in(CASES[name].graph())

    def can_slice(axis):
        try:
            return bool(inputs_to_slice(site, axis))
        except Blocked:
            return False

    assert list(filter(can_slice, range(site.node.output.rank))) == sliceable


def test_a_reduction_renumbers_its_axes_and_refuses_to_lose_one():
    graph = build(op.ReduceSum(value("x", "f32", [1, 4, 1]), axes=[2]))
    site, supply = site_in(graph), supply_from(graph)
    (result,) = with_axes_changed(site, 0, (2, 1), supply)
    rewritten = build(result.expr)
    assert rewritten.param(rewritten.outputs[0].producer, "axes") == (0,)
    with pytest.raises(Blocked, match="ReduceSum reduces the axis that would be lost"):
        with_axes_changed(site, 0, (0, 1), supply)


def test_an_operator_without_an_answer_blocks_by_name():
    with pytest.raises(Blocked, match="Det does not say how its axes correspond"):
        answer_of(site_in(build(op.Det(value("x", "f32", [3, 3])))))


@pytest.mark.parametrize(
    "name",
    ["Silu", "RmsNorm", "LayerNorm", "ApplyRope", "Linear", "RepeatKV", "Attention", "a user's"],
)
def test_a_fused_operator_keeps_its_identity_with_a_batch_axis(name):
    graph = CASES[name].graph()
    trace = Trace(graph)
    batchify(trace, "B", [value.name for value in graph.inputs[1:]])
    assert kinds(trace.last) == kinds(graph)


def test_a_users_axis_attribute_is_renumbered():
    trace = Trace(CASES["a user's"].graph())
    batchify(trace, "B")
    assert trace.last.outputs[0].producer.op.attrs["axis"] == 2


def test_a_local_function_answers_through_its_body():
    graph = parsed("""
        g (float[3,4] x) => (float[4] y, float[3,4] z) {
            axes = Constant<value_ints = [0]>()
            y, z = local.Both<alpha = 0.5>(x, axes)
        }
        <domain: "local", opset_import: ["": 20]>
        Both<alpha>(a, axes) => (b, c) {
            c = LeakyRelu<alpha: float = @alpha>(a)
            b = ReduceSum<keepdims = 0>(c, axes)
        }""")
    trace, rng = Trace(graph), np.random.default_rng(0)
    batchify(trace, "B")
    assert kinds(trace.last) == ["Both"]
    assert_equals_single_runs(graph, trace.last, [random_feeds(graph, rng) for _ in range(3)])
