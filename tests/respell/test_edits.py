"""Every variant of a formula computes what the formula does, in onnxruntime."""

from itertools import islice

import numpy as np
import pytest
from support import run_in_onnxruntime

from graphdbg.graph import build, erf, op, sqrt, tanh, value
from graphdbg.respell.cutouts import Cutout
from graphdbg.respell.edits import variants
from graphdbg.respell.formulas import read_formula
from graphdbg.respell.repairs import repairs_for

x, y, z = value("x", "f32", [3, 4]), value("y", "f32", [4]), value("z", "f32", [3, 1])
centred = x - op.ReduceMean(x, axes=[-1])

FORMULAS = {
    "gelu": x * 0.5 * (1 + erf(x / 2**0.5)),
    "gelu_tanh": 0.5 * x * (1 + tanh(0.8 * (x + 0.04 * x**3))),
    "layer_norm": centred / sqrt(op.ReduceMean(centred * centred, axes=[-1]) + 1e-5),
    "quotients": x / y / z / (2 / x),
    "differences": z - (x - y) - 3 - -x,
    "widening": y * np.ones((1, 1, 1), np.float32) * 2,
}


@pytest.mark.parametrize("name", FORMULAS)
def test_variants_are_equal(name):
    graph = build(FORMULAS[name])
    random = np.random.default_rng(0)
    feeds = {v.name: random.uniform(0.5, 2, v.shape).astype(np.float32) for v in graph.inputs}
    formula = read_formula(graph, graph.outputs[0], graph.sorted_nodes(), name == "layer_norm")
    (expected,) = run_in_onnxruntime(graph, feeds).values()
    some = list(islice(variants(formula.term, repairs_for(graph, formula)), 150))
    assert len({variant.term for variant in some}) == len(some) > 5
    for variant in some:
        edited = Cutout(graph, formula, feeds).edited(variant.edits).graph
        (actual,) = run_in_onnxruntime(edited, feeds).values()
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5, strict=True)
