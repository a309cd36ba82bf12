"""A trace: a first graph and its steps. Every source makes one; every view reads one."""

from graphdbg.trace.steps import RuleInfo, Step, Stop
from graphdbg.trace.trace import Cursor, Trace

__all__ = ["Cursor", "RuleInfo", "Step", "Stop", "Trace"]
