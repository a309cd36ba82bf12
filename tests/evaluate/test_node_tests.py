import runpy

from support import ROOT


def test_a_slice_of_onnxs_own_node_tests():
    script = runpy.run_path(str(ROOT / "benchmarks" / "node_tests.py"))
    cases = sorted(script["plain_cases"](), key=lambda case: case.name)[::5]
    failed = [case.name for case in cases if script["failure_of"](case, "onnxruntime")]
    assert len(cases) > 200
    assert len(failed) <= 0.05 * len(cases), failed
