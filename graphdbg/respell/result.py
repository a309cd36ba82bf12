"""What respelling found, and the model with its changes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import Feeds, check
from graphdbg.evaluate.declared import pinned_sizes
from graphdbg.formats.onnx_writer import save_onnx
from graphdbg.graph import Graph, Node
from graphdbg.text import counted
from graphdbg.trace import Trace
from graphdbg.why import Explanation, Miss


@dataclass(frozen=True, kw_only=True)
class Respelling(Explanation):
    """The misses of a tool, with a sentence for each rule in `notes`.

    `trace` leads from the user's graph to the one that the tool fuses, one edit in each step. Its
    first `harmless` steps keep the interface.
    """

    trace: Trace
    harmless: int
    steps: Mapping[Node, tuple[int, ...]]
    feeds: Feeds | None
    dims: Mapping[str, int] | None

    @property
    def graph(self) -> Graph:
        """The graph that has the nodes of the misses."""
        return self.trace.first

    def steps_of(self, miss: Miss) -> tuple[int, ...]:
        """The steps of `trace` that make the tool fuse that site."""
        return self.steps.get(miss.node, ())

    def save(self, path: Path | str, fix_interface: bool = False) -> str:
        """Write the respelt model, if it gives the same results, and say what was written."""
        count = len(self.trace) if fix_interface else self.harmless
        wanted = self.trace.branch(count)
        pinned = [] if self.feeds else pinned_sizes(wanted.steps)
        if unsized := [f"--dim {name}=N" for name in pinned if name not in (self.dims or {})]:
            raise GraphdbgError(f"a repair fixes the sizes of the inputs: add {' '.join(unsized)}")
        if count and (doubt := doubt_about(wanted, self.feeds, self.dims)):
            raise GraphdbgError(f"{path} was not written: {doubt}")
        save_onnx(wanted.last, path, self.trace.files)
        changed = f"with {counted(count, 'change')}; it gives the same results"
        message = f"Wrote {path}, {changed if count else 'unchanged'}."
        if count < len(self.trace):
            message += " --fix-interface also makes the repairs that change its inputs."
        return message


def doubt_about(trace: Trace, feeds: Feeds | None, dims: Mapping[str, int] | None) -> str | None:
    """Why the last graph of `trace` is not known to give the results of the first, if so."""
    report = check(trace, feeds, dims)
    if report.exit_code == 0:
        return None
    if report.first_bad:
        return f"the results change if {trace.step(report.first_bad).title}"
    return "its results differ" if report.exit_code == 1 else "its results could not be checked"
