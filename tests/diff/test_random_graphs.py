"""Whatever two graphs are, the patches lead from one to the other, and the verdict is right."""

import numpy as np
from diff_support import judged, parsed, scrambled
from hypothesis import given, settings
from hypothesis import strategies as st
from support import run_in_onnxruntime

from graphdbg.evaluate import compare

ARITY = {
    "Add": 2, "Sub": 2, "Mul": 2, "Max": 2, "Tanh": 1, "Neg": 1, "Relu": 1, "Identity": 1,
    "Transpose": 1, "Softmax": 1,
}  # fmt: skip

statements = st.tuples(st.sampled_from(sorted(ARITY)), st.integers(0, 5), st.integers(0, 5))


def model_of(program):
    """Each statement reads values that lie the given distances back."""
    names, lines = ["c", "z", "x"], []
    for index, (kind, *distances) in enumerate(program):
        operands = [names[-1 - distance % len(names)] for distance in distances[: ARITY[kind]]]
        lines.append(f"v{index} = {kind}({', '.join(operands)})")
        names.append(f"v{index}")
    body = f"{' '.join(lines)} y = Add({names[-1]}, x) w = Neg({names[-2]})"
    signature = "(float[2,2] x, float[2,2] z) => (float[2,2] y, float[2,2] w)"
    return parsed(body, signature, "float[2,2] c = {0.5, -1, 2, 0}")


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(
    st.lists(statements, min_size=1, max_size=14),
    st.lists(
        st.tuples(st.integers(0, 13), st.integers(0, 1), st.lists(statements, max_size=2)),
        max_size=3,
    ),
)
def test_any_edit(program, edits):
    edited = program.copy()
    for place, dropped, added in edits:
        edited[place : place + dropped] = added
    before, after = model_of(program), model_of(edited)
    _, report, bad = judged(before, scrambled(after))
    feeds = report.probes[0].feeds
    outputs = [list(run_in_onnxruntime(model, feeds).values()) for model in (before, after)]
    if compare.error(*outputs) > 1e-3:
        assert bad
    elif all(
        np.array_equal(a, b)
        for probe in report.probes
        for a, b in zip(
            *(run_in_onnxruntime(m, probe.feeds).values() for m in (before, after)), strict=True
        )
    ):
        assert report.exit_code == 0
