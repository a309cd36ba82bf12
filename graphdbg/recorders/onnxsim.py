"""onnxsim: `onnxsim.simplify(model)`, which repeats folding and its passes to a fixed point."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import onnxsim
from onnxsim import onnxsim_cpp2py_export as native

from graphdbg.recorders.prefixes import record_prefixes
from graphdbg.recorders.protocol import Emit, Job, Note
from graphdbg.recorders.shelf import Shelf
from graphdbg.trace import RuleInfo

_FOLDING = "constant_folding"
# Without these the other passes find their own leavings again, and never reach a fixed point.
_TIDYING = ("eliminate_deadend", "eliminate_unused_initializer")
# It runs by default, although onnxsim lists it among the passes that do not.
_UNLISTED = "fuse_matmul_add_bias_into_gemm_batched"


def passes(job: Job | None = None) -> list[str]:
    # This call registers onnxsim's own passes, without which the next gives only onnxoptimizer's.
    native._list_other_optimizers()
    return list(dict.fromkeys([*_TIDYING, _FOLDING, *native._list_optimizers(), _UNLISTED]))


def setting(job: Job) -> str:
    options = ["skip_constant_folding=True"] if _FOLDING in job.skip else []
    if skipped := sorted(job.skip - {_FOLDING}):
        options.append(f"skipped_optimizers={skipped}")
    return f"onnxsim.simplify(model, {', '.join(options)})"


def optimise(job: Job) -> Path:
    result = job.folder / "result.onnx"
    _run(Shelf(job.folder).copy(job.model), _wanted(job), result)
    return result


def record(job: Job, emit: Emit) -> None:
    emit(Note("The order is reconstructed: onnxsim is run again with more of its passes on."))
    doc = "A pass of onnxsim, with what the earlier passes go on to do with its result."
    record_prefixes(job, emit, [RuleInfo(name, doc) for name in _wanted(job)], _run)


def _wanted(job: Job) -> list[str]:
    return [name for name in passes() if name not in job.skip]


def _run(source: Path, names: Sequence[str], target: Path) -> None:
    onnxsim.simplify(
        str(source),
        skip_constant_folding=_FOLDING not in names,
        skipped_optimizers=[name for name in passes() if name not in (_FOLDING, *names)],
        output_path=str(target),
    )
