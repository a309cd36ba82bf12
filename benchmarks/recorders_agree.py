"""Records each tool on each model, and compares the last graph with the tool's own result.

    python benchmarks/recorders_agree.py [--tools onnxruntime,onnxslim] MODEL.onnx...

The tool's own result comes from its public call, in this process, with nothing wrapped.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from recorders_support import PLAIN_RUNS, plain_result, recorded, structure

from graphdbg.evaluate import check


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--tools", default=",".join(PLAIN_RUNS))
    args = parser.parse_args()
    disagreements = 0
    for model in args.models:
        for tool in args.tools.split(","):
            disagreements += not agrees(model, tool)
    return int(disagreements > 0)


def agrees(model, tool):
    label = f"{model.name:36}{tool:14}"
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        try:
            expected = plain_result(tool, model, Path(folder))
        except Exception as error:
            print(f"{label}refused by the tool: {type(error).__name__}", flush=True)
            return True
        middle = time.perf_counter()
        trace = recorded(model, tool)
        end = time.perf_counter()
        equal = structure(trace.last) == structure(expected)
    report = check(trace)
    bad = f"first bad: {trace.step(report.first_bad).rule}" if report.first_bad else ""
    print(
        f"{label}{'equal' if equal else 'DIFFERENT':10}{len(trace):5} steps  "
        f"tool {middle - start:5.1f} s  recorded {end - middle:5.1f} s  "
        f"exit {report.exit_code} {bad}",
        flush=True,
    )
    return equal


if __name__ == "__main__":
    sys.exit(main())
