"""onnxslim: `onnxslim.slim(model)`, which repeats five phases to a fixed point.

It has no hooks, so its internals are wrapped, and the versions that this fits are bounded. A phase
leaves the graph broken until onnxslim tidies it, so its snapshot is taken as the next one starts.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import onnx
import onnxslim
from onnxslim import core
from onnxslim.core import optimization
from onnxslim.core.pattern.registry import get_fusion_patterns
from onnxslim.third_party import onnx_graphsurgeon as surgeon

from graphdbg.recorders.introspection import rule_info
from graphdbg.recorders.protocol import Emit, Job, Snapshot, Started
from graphdbg.recorders.shelf import Shelf
from graphdbg.trace import RuleInfo

# By the name that `skip_optimizations` takes: where the function of each phase is.
_PHASES = {
    "constant_folding": (surgeon.Graph, "fold_constants"),
    "graph_fusion": (optimization, "graph_fusion"),
    "dead_node_elimination": (optimization, "dead_node_elimination"),
    "subexpression_elimination": (optimization, "subexpression_elimination"),
    "weight_tying": (optimization, "tie_weights"),
}


def passes(job: Job) -> list[str]:
    return [*_PHASES, *get_fusion_patterns()]


def setting(job: Job) -> str:
    options = ", ".join(f"{name}={names}" for name, names in _options(job).items() if names)
    return f"onnxslim.slim(model, {options})"


def optimise(job: Job) -> Path:
    shelf = Shelf(job.folder)
    return shelf.put(onnxslim.slim(onnx.load(shelf.copy(job.model)), **_options(job)))


def record(job: Job, emit: Emit) -> None:
    shelf = Shelf(job.folder)
    watcher = _Watcher(shelf, emit)
    with ExitStack() as stack:
        for name, (owner, function) in _PHASES.items():
            watched = watcher.phase(name, getattr(owner, function))
            stack.enter_context(patch.object(owner, function, watched))
        for name, matchers in get_fusion_patterns().items():
            for matcher in matchers:
                stack.enter_context(patch.multiple(matcher, **watcher.pattern(name, matcher)))
        result = onnxslim.slim(onnx.load(shelf.copy(job.model)), **_options(job))
    watcher.snapshot(result)


def _options(job: Job) -> dict[str, list[str]]:
    return {
        "skip_optimizations": sorted(job.skip.intersection(_PHASES)),
        "skip_fusion_patterns": sorted(job.skip.difference(_PHASES)),
    }


class _Watcher:
    def __init__(self, shelf: Shelf, emit: Emit) -> None:
        self.shelf, self.emit = shelf, emit
        self._phase = rule_info("freeze", core.freeze)
        self._authors: dict[str, RuleInfo] = {}
        self._within_phase = False
        self._root: Any = None

    def snapshot(self, model: onnx.ModelProto) -> None:
        self.emit(Snapshot(self._phase, self.shelf.put(model), self._authors))
        self._authors = {}

    def phase(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        info = rule_info(name, function)

        def watched(graph: Any, *args: Any, **options: Any) -> Any:
            # A phase calls itself on the bodies of If and Loop.
            if self._within_phase:
                return function(graph, *args, **options)
            self.snapshot(surgeon.export_onnx(graph))
            self.emit(Started(info))
            self._phase, self._within_phase = info, True
            result = function(graph, *args, **options)
            self._within_phase = False
            return result

        return watched

    def pattern(self, name: str, matcher: Any) -> dict[str, Any]:
        """Stand-ins for the methods of `matcher`, which note the nodes that it rewrites."""
        info = rule_info(name, type(matcher))
        match, rewrite = matcher.match, matcher.rewrite

        def watched_match(node: Any) -> Any:
            self._root = node
            return match(node)

        def watched_rewrite(**options: Any) -> Any:
            names = [self._root.name, *(output.name for output in self._root.outputs)]
            self.emit(Started(info))
            made = rewrite(**options)
            self.emit(Started(self._phase))
            self._authors |= dict.fromkeys(filter(None, names), info)
            return made

        return {"match": watched_match, "rewrite": watched_rewrite}
