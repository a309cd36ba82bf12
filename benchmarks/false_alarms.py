"""Diff each model against what four sound optimisers make of it, and count the alarms.

python benchmarks/false_alarms.py MODEL.onnx... [--tools onnxslim,onnxsim] [--cache FOLDER]
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnx

import graphdbg
from graphdbg.evaluate import check
from graphdbg.formats.onnx_reader import load_onnx
from graphdbg.graph import Graph
from graphdbg.trace import Step

CACHE = Path(tempfile.gettempdir()) / "graphdbg-optimised"


def _onnxruntime(source: Path, target: Path) -> None:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    options.log_severity_level = 3
    onnxruntime.InferenceSession(str(source), options, providers=["CPUExecutionProvider"])


def _onnxslim(source: Path, target: Path) -> None:
    import onnxslim

    onnx.save(onnxslim.slim(onnx.load(source)), target)


def _onnxsim(source: Path, target: Path) -> None:
    import onnxsim

    onnx.save(onnxsim.simplify(onnx.load(source))[0], target)


def _onnxscript(source: Path, target: Path) -> None:
    import onnxscript.optimizer

    onnx.save(onnxscript.optimizer.optimize(onnx.load(source)), target)


TOOLS = {
    "onnxruntime": _onnxruntime,
    "onnxslim": _onnxslim,
    "onnxsim": _onnxsim,
    "onnxscript": _onnxscript,
}


def optimised(model: Path, tool: str, cache: Path = CACHE) -> Path:
    """The file that `tool` makes of `model`, made once."""
    target = cache / f"{model.stem}.{tool}.onnx"
    if not target.exists():
        cache.mkdir(parents=True, exist_ok=True)
        TOOLS[tool](model, target)
    return target


def size_of(step: Step) -> int:
    return len(step.change.removed) + len(step.change.added)


def structure(graph: Graph) -> tuple:
    """Equal for two graphs with the same operators, weights and wiring, whatever their names."""
    marks = {None: 0} | {value: hash(value.const.key) for value in graph.constants()}
    marks |= {v: hash((v.name, v.default and v.default.key)) for v in graph.inputs}
    for node in graph.sorted_nodes():
        made = hash((node.op, *(marks[value] for value in graph.inputs_of(node))))
        marks |= {v: hash((made, v.index, len(graph.uses(v)))) for v in node.outputs}
    return (
        [marks[value] for value in graph.inputs],
        [(name, marks[value]) for name, value in graph.named_outputs.items()],
        Counter(marks[node.output] for node in graph.nodes),
    )


def inputs_beside(model: Path) -> dict[str, np.ndarray] | None:
    path = model.with_suffix(".inputs.npz")
    return dict(np.load(path)) if path.exists() else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--tools", default=",".join(TOOLS))
    parser.add_argument("--cache", type=Path, default=CACHE)
    args = parser.parse_args()
    pairs, alarms, unequal, sizes = 0, 0, 0, []
    for model in args.models:
        for tool in args.tools.split(","):
            target, feeds = optimised(model, tool, args.cache), inputs_beside(model)
            start = time.process_time()
            trace = graphdbg.open(model, target, inputs=feeds).trace
            seconds = time.process_time() - start
            report = check(trace, feeds)
            is_equal = structure(trace.last) == structure(load_onnx(target))
            own = [size_of(step) for step in trace.steps]
            pairs, alarms, unequal = (
                pairs + 1,
                alarms + bool(report.exit_code),
                unequal + (not is_equal),
            )
            sizes += own
            print(
                f"{model.stem:28} {tool:12} exit {report.exit_code} {len(trace):5} steps, "
                f"median {statistics.median(own or [0]):3.0f}, largest {max(own, default=0):4}, "
                f"{seconds:5.2f} s{'' if is_equal else '  the last graph is not the file'}",
                flush=True,
            )
    print(f"{pairs} pairs: {alarms} alarms, {unequal} last graphs that are not the second file")
    print(f"{len(sizes)} steps, with a median of {statistics.median(sizes or [0]):g} nodes")
    return int(bool(alarms or unequal))


if __name__ == "__main__":
    raise SystemExit(main())
