"""Whole random graphs against onnxruntime. benchmarks/fuzz_rules.py goes on from here."""

import pytest
from rules_fuzz_support import try_seed


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(32))
def test_facts_are_true_and_exports_keep_their_results(seed):
    try_seed(seed)
