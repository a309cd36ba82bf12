"""Real optimisers, public faults, and short slices of the two sweeps in benchmarks/."""

import json
import shutil

import numpy as np
import onnx
import pytest
from diff_support import diffed, false_alarms, judged, planted_faults, scrambled
from support import LLAMA, SHARED, needs_shared, run_in_onnxruntime, shared

from graphdbg.evaluate import Verdict, compare, make_probes, make_repro
from graphdbg.formats.onnx_reader import load_onnx


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("optimised")


@pytest.mark.parametrize("tool", false_alarms.TOOLS)
def test_a_sound_optimiser_raises_no_alarm(tool, cache):
    models = [onnx.load(LLAMA), scrambled(onnx.load(false_alarms.optimised(LLAMA, tool, cache)))]
    for pair in (models, models[::-1]):
        trace, report, _ = judged(*pair)
        assert report.exit_code == 0
        assert all(false_alarms.size_of(step) <= 30 for step in trace.steps)


@pytest.mark.parametrize("path", shared("models/*.onnx"))
def test_onnxruntime_raises_no_alarm(path, cache):
    after = onnx.load(false_alarms.optimised(path, "onnxruntime", cache))
    trace, report, _ = judged(onnx.load(path), after, false_alarms.inputs_beside(path))
    assert report.exit_code == 0
    assert np.median([false_alarms.size_of(step) for step in trace.steps]) <= 12


def test_planted_faults_lie_in_small_steps(cache, tmp_path):
    model = shutil.copy(LLAMA, tmp_path / LLAMA.name)
    np.savez(model.with_suffix(".inputs.npz"), **make_probes(load_onnx(model))[0].feeds)
    outcomes = list(planted_faults.outcomes([model], 14, 0, cache))
    assert [outcome.flagged for outcome in outcomes] == [True] * 14
    assert sum(o.located and o.size <= planted_faults.SMALL_STEP for o in outcomes) >= 13


@pytest.mark.parametrize("path", shared("cases/*/after.onnx"))
@pytest.mark.parametrize("blind", [False, True], ids=["as given", "scrambled, no inputs"])
def test_a_public_fault_is_blamed_at_its_site(path, blind):
    before, after = onnx.load(path.with_name("before.onnx")), onnx.load(path)
    feeds = None if blind else dict(np.load(path.with_name("inputs.npz")))
    trace, report, bad = judged(before, scrambled(after) if blind else after, feeds)
    assert report.exit_code == 1
    sites = json.loads(path.with_name("case.json").read_text())["fault_site"]
    makers = [trace.first.value_named(name).producer for name in sites]
    just_above = {value.name for node in makers for value in trace.first.inputs_of(node) if value}
    assert {old.name for old, _ in bad.change.replaced} <= {*sites, *just_above}
    repro = make_repro(report)
    old, new = (run_in_onnxruntime(model, repro.feeds) for model in (repro.before, repro.after))
    assert compare.error(list(old.values()), list(new.values())) > report.limit


@needs_shared
@pytest.mark.parametrize("blind", [False, True], ids=["as given", "scrambled, no inputs"])
@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("wrong_epsilon", "epsilon 1e-6 → 1e-5"),
        ("wrong_mask_dropped", "Or added"),
        ("wrong_silu_alpha", "Sigmoid, Mul → QuickGelu"),
        ("right_fused_by_onnxscript", None),
        ("right_renamed", None),
    ],
)
def test_edits_of_llama(name, rule, blind):
    path = SHARED / "models/llama_dynamo.onnx"
    after = onnx.load(SHARED / f"cases/llama/{name}.onnx")
    feeds = None if blind else false_alarms.inputs_beside(path)
    _, report, bad = judged(onnx.load(path), scrambled(after) if blind else after, feeds)
    assert (report.exit_code, bad and bad.rule) == (int(bool(rule)), rule)


@needs_shared
def test_a_model_that_does_not_run_is_invalid_where_it_stops():
    before = onnx.load(SHARED / "models/gpt2_dynamo.onnx")
    _, report, bad = judged(before, onnx.load(SHARED / "cases/broken/gpt2_after_onnxscript.onnx"))
    result = report.result(bad.index)
    assert (result.verdict, result.failure.node.name) == (Verdict.INVALID, "node_addmm_1")
    assert "MultiHeadAttention" in bad.rule
    repro = make_repro(report)
    with pytest.raises(Exception, match=r"Gemm.*rank 2"):
        run_in_onnxruntime(repro.after, repro.feeds)


@needs_shared
def test_two_exports_that_share_no_structure_still_end_at_the_second():
    before, after = (onnx.load(SHARED / f"models/llama_{kind}.onnx") for kind in ("ts", "dynamo"))
    assert len(diffed(before, after)) > 10


@pytest.mark.parametrize("path", shared("models/*fp16*.onnx"))
def test_half_precision_raises_no_alarm_from_the_optimised_model_back(path, cache):
    before = onnx.load(false_alarms.optimised(path, "onnxruntime", cache))
    assert judged(before, onnx.load(path))[1].exit_code == 0
