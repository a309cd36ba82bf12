"""Why a fusion did not fire: the near misses of a trace, each with its cause and a remedy."""

from graphdbg.why.inquiry import explain
from graphdbg.why.misses import Cause, Explanation, Fit, Group, Miss, Part, Tally

__all__ = ["Cause", "Explanation", "Fit", "Group", "Miss", "Part", "Tally", "explain"]
