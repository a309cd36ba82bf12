"""Real exports, untouched and with foreign nodes. benchmarks/foreign_nodes.py has all trials."""

import pytest
from support import SHARED, needs_shared, shared
from why_support import sweep

import graphdbg
from graphdbg.sources import load


@pytest.mark.parametrize("model", ["llama", "resnet", *shared("models/*.onnx")])
def test_a_model_in_which_everything_fused_lists_nothing(model):
    assert graphdbg.open(model).why().misses == ()


@pytest.mark.parametrize("model", shared("models/*.nnef.tgz"))
def test_what_other_tools_wrote_lists_next_to_nothing(model):
    assert len(graphdbg.open(model).why().misses) <= 3


@pytest.mark.parametrize(
    ("model", "trials"),
    [
        ("llama", 30),
        ("resnet", 10),
        *(pytest.param(*p.values, 10, id=p.id) for p in shared("models/[bgp]*_ts.onnx")),
        *(pytest.param(*p.values, 10, id=p.id) for p in shared("models/llama_eager_dynamo.onnx")),
    ],
)
def test_a_foreign_node_on_an_inner_edge_is_named(model, trials):
    broken = [outcome for outcome in sweep(load(model), trials) if not outcome.fused_anyway]
    assert broken
    assert sum(outcome.is_named for outcome in broken) >= 0.95 * len(broken)


@needs_shared
@pytest.mark.parametrize(("case", "rule"), [("rope", "apply_rope"), ("silu", "silu")])
def test_the_cast_sites_are_named_first(case, rule):
    edited = SHARED / "cases" / "llama" / f"{case}_cast_f16.onnx"
    for source in ([edited], [SHARED / "models" / "llama_dynamo.onnx", edited]):
        first = graphdbg.open(*source).why().misses[0]
        assert (first.rule, first.blocker_names) == (rule, ("planted_cast1", "planted_cast2"))
