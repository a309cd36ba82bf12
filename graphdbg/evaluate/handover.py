"""A diff and its check both start by running the first graph on all probes. Once is enough."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from weakref import WeakKeyDictionary

from graphdbg.evaluate import declared
from graphdbg.evaluate.evaluator import Feeds
from graphdbg.evaluate.probes import Baseline
from graphdbg.graph import Inputs, Node
from graphdbg.progress import Progress, silent
from graphdbg.trace import Trace

# No check may follow, so a pass is kept only if it takes little memory.
_LARGEST_KEPT_BYTES = 32 << 20

_kept: WeakKeyDictionary[Trace, tuple[Feeds | None, object, Baseline]] = WeakKeyDictionary()


def baseline_of(
    trace: Trace,
    inputs_of: Callable[[Node], Inputs],
    feeds: Feeds | None,
    dims: Mapping[str, int],
    progress: Progress,
    *,
    keep: bool = False,
) -> Baseline:
    """The first graph of `trace`, on probes that suit its steps. `keep` serves the next caller."""
    steps = trace.steps[:]
    sizes, aliases = {**dims, **declared.pinned_sizes(steps)}, declared.input_aliases(steps)
    fed, settings, kept = _kept.pop(trace, (None, None, None))
    if kept and fed is feeds and settings == (sizes, aliases):
        baseline = kept.forked(inputs_of, progress)
    else:
        baseline = Baseline(trace.first, feeds, sizes, progress, inputs_of, aliases)
    if keep and baseline.evaluation.kept_bytes <= _LARGEST_KEPT_BYTES:
        _kept[trace] = feeds, (sizes, aliases), baseline.forked(trace.first.inputs_of, silent)
    return baseline
