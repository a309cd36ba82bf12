"""Every rule, on random sites and near misses, against onnxruntime."""

import random

import numpy as np
import pytest
from graphdbg.samples import SAMPLES
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel
from rules_support import SITES, Maker
from support import run_in_onnxruntime

import graphdbg
from graphdbg import build
from graphdbg.evaluate.probes import default_feeds
from graphdbg.graph.dims import substitute
from graphdbg.rewrite import rewrite
from graphdbg.rules import DEFAULT, RULES, SETS

TOLERANCE = {"f16": 3e-2, "f32": 1e-4, "f64": 1e-4}


def assert_same_results(before, after, feeds, tolerance):
    try:
        expected = run_in_onnxruntime(before, feeds)
    except NoKernel:
        return
    for name, actual in run_in_onnxruntime(after, feeds).items():
        assert (actual.dtype, actual.shape) == (expected[name].dtype, expected[name].shape)
        np.testing.assert_allclose(actual, expected[name], rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("off", [False, True], ids=["site", "near miss"])
@pytest.mark.parametrize("name", SITES)
def test_random_sites(name, off):
    for seed in range(24):
        dice = random.Random(f"{name} {seed}")
        dtype, opset = dice.choice(["f32", "f32", "f16", "f64"]), dice.choice([13, 17, 20])
        maker = Maker(dice, dtype, off)
        graph = build({"y": SITES[name](maker)}, opset=opset)
        trace = rewrite(graph, [DEFAULT])
        assert trace.stop == "fixed point", trace.steps[-1].fault
        assert off or name in trace.rule_counts(), f"seed {seed}: {trace.rule_counts()}"
        sizes = {"B": 3, "S": 4}
        feeds = {
            v.name: (
                maker.numbers.normal(size=[substitute(d, sizes) for d in v.shape]).clip(
                    0 if v.dtype.long_name == "bool" else -3, 3
                )
            ).astype(v.dtype.numpy)
            for v in graph.inputs
        }
        assert_same_results(graph, trace.last, feeds, TOLERANCE[dtype])


@pytest.mark.parametrize("name", RULES)
def test_each_rule_has_a_sample_on_which_it_fires_and_is_sound(name):
    home = next(rule_set for rule_set in SETS.values() if RULES[name] in rule_set.rules)
    session = graphdbg.open(name, rules=home)
    assert name in session.trace.rule_counts()
    assert session.check().exit_code == 0
    graph = SAMPLES[name].load()
    assert_same_results(graph, session.graph(), default_feeds(graph, {}), 1e-3)
    assert RULES[name].info.doc
    assert RULES[name].formula
