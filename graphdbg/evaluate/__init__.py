"""Running graphs node by node, and judging steps by what they do to the numbers."""

from graphdbg.evaluate.checker import check
from graphdbg.evaluate.evaluator import Evaluator, Feeds
from graphdbg.evaluate.failures import Failure, NodeError
from graphdbg.evaluate.inspection import Inspector, evaluate
from graphdbg.evaluate.probes import Probe, make_probes
from graphdbg.evaluate.report import Report, StepResult, Verdict
from graphdbg.evaluate.repro import Repro, make_repro

__all__ = [
    "Evaluator", "Failure", "Feeds", "Inspector", "NodeError", "Probe", "Report", "Repro",
    "StepResult", "Verdict", "check", "evaluate", "make_probes", "make_repro",
]  # fmt: skip
