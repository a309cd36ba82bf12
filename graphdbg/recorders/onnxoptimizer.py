"""onnxoptimizer: `onnxoptimizer.optimize(model)`, with its default passes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import onnx
import onnxoptimizer

from graphdbg.formats.onnx_file import read_model
from graphdbg.recorders.prefixes import record_prefixes
from graphdbg.recorders.protocol import Emit, Job
from graphdbg.recorders.shelf import Shelf
from graphdbg.trace import RuleInfo

# Some passes take time in the square of the graph, and each prefix would run them again.
_MOST_NODES_TO_RERUN = 3000


def passes(job: Job) -> list[str]:
    return list(onnxoptimizer.get_fuse_and_elimination_passes())


def setting(job: Job) -> str:
    return (
        "onnxoptimizer.optimize(model, [name for name in "
        f"onnxoptimizer.get_fuse_and_elimination_passes() if name not in {sorted(job.skip)}])"
    )


def optimise(job: Job) -> Path:
    result = job.folder / "result.onnx"
    _run(Shelf(job.folder).copy(job.model), _wanted(job), result)
    return result


def record(job: Job, emit: Emit) -> None:
    rules = [
        RuleInfo(name, "A pass of onnxoptimizer.", location=f"onnxoptimizer/passes/{name}.h")
        for name in _wanted(job)
    ]
    is_large = len(read_model(job.model).graph.node) > _MOST_NODES_TO_RERUN
    record_prefixes(job, emit, rules, _run, chained=is_large)


def _wanted(job: Job) -> list[str]:
    return [name for name in passes(job) if name not in job.skip]


def _run(source: Path, names: Sequence[str], target: Path) -> None:
    onnx.save(onnxoptimizer.optimize(onnx.load(source), list(names)), target)
