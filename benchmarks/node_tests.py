"""How many of ONNX's own node tests `graphdbg eval` passes.

    python benchmarks/node_tests.py [--backend numpy] [NAME_PART ...]

Only tests whose inputs and outputs are all plain tensors count. Each is held to its own tolerances.
"""

from __future__ import annotations

import argparse
import warnings

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import evaluate
from graphdbg.evaluate.compare import is_inexact
from graphdbg.evaluate.kernels import BACKENDS
from graphdbg.formats.onnx_reader import from_model
from graphdbg.formats.tensor_files import fit_inputs
from graphdbg.trace import Trace


def plain_cases() -> list[TestCase]:
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    return [
        case
        for case in cases
        if all(
            info.type.HasField("tensor_type")
            for info in (*case.model.graph.input, *case.model.graph.output)
        )
    ]


def as_array(data: object) -> np.ndarray:
    is_message = isinstance(data, onnx.TensorProto)
    return onnx.numpy_helper.to_array(data) if is_message else np.asarray(data)


def mismatch(actual: np.ndarray, expected: np.ndarray, case: TestCase) -> str | None:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{actual.shape} in place of {expected.dtype}{expected.shape}"
    if not is_inexact(expected.dtype):
        return None if np.array_equal(actual, expected) else "other values"
    actual, expected = actual.astype(np.complex128), expected.astype(np.complex128)
    if np.allclose(actual, expected, case.rtol, case.atol, equal_nan=True):
        return None
    return f"off by {np.nanmax(np.abs(actual - expected)):.3g}"


def failure_of(case: TestCase, backend: str) -> str | None:
    try:
        graph = from_model(case.model)
        for inputs, outputs in case.data_sets:
            given = {v.name: as_array(x) for v, x in zip(graph.inputs, inputs, strict=False)}
            results = evaluate(Trace(graph), feeds=fit_inputs(given, graph), backend=backend)
            for actual, expected in zip(results.values(), outputs, strict=True):
                if problem := mismatch(actual, as_array(expected), case):
                    return problem
    except GraphdbgError as error:
        return str(error)
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[""])
    parser.add_argument("--backend", choices=BACKENDS, default=BACKENDS[0])
    args = parser.parse_args()
    cases = [case for case in plain_cases() if any(part in case.name for part in args.parts)]
    passed = 0
    for case in cases:
        if problem := failure_of(case, args.backend):
            print(f"{case.name}: {problem}", flush=True)
        else:
            passed += 1
    print(f"{passed} of {len(cases)} pass ({passed / len(cases):.1%})")


if __name__ == "__main__":
    main()
