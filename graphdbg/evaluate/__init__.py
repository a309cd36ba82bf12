"""Running graphs node by node, and judging steps by what they do to the numbers."""

from graphdbg.evaluate.evaluator import Evaluator, Feeds
from graphdbg.evaluate.failures import Failure, NodeError
from graphdbg.evaluate.probes import Probe, make_probes
from graphdbg.evaluate.report import Verdict

__all__ = ["Evaluator", "Failure", "Feeds", "NodeError", "Probe", "Verdict", "make_probes"]
