"""Experiments: a graph goes to the tool, and each site comes back as fused or not."""

from __future__ import annotations

import shutil
from collections.abc import Hashable, Mapping
from pathlib import Path

from graphdbg.evaluate import Evaluator, Feeds
from graphdbg.formats.nnef import is_nnef, save_nnef
from graphdbg.formats.onnx_writer import save_onnx
from graphdbg.graph import Graph
from graphdbg.recorders.process import ToolProcess
from graphdbg.recorders.protocol import Unwritable
from graphdbg.recorders.recording import load_result
from graphdbg.respell.cutouts import Cutout, Cutter
from graphdbg.respell.formulas import Formula
from graphdbg.respell.leftovers import Prints, ToolResult
from graphdbg.respell.sites import Site


class Bench:
    """`notes` gathers what a reader should know about how far the answers can be trusted."""

    def __init__(self, process: ToolProcess, model: Path, dims: Mapping[str, int] | None) -> None:
        self.process, self.dims, self.tool = process, dims, process.tool.name
        self.in_nnef = is_nnef(model)
        self.notes: list[str] = []

    def fuses(self, cutout: Cutout, site: Site) -> bool:
        """Whether the tool fuses a cut-out wholly. Raises GraphdbgError if it refuses it."""
        result = self._run(cutout.graph, cutout.feeds)
        if isinstance(result, Unwritable):
            outside = len(cutout.formula.weighted(cutout.graph)) + cutout.has_reader
            return len(result.operators) <= site.fused_size + outside
        leftovers = result.leftovers(cutout.formula)
        return leftovers is not None and leftovers < site.fused_size

    def survey(
        self, graph: Graph, feeds: Feeds, sites: Mapping[Site, Formula], path: Path | None = None
    ) -> dict[Site, bool]:
        """Whether each site of a whole model is fused, leaving out those where none can tell."""
        result = self._run(graph, feeds, path)
        if isinstance(result, Unwritable):
            return self._survey_cutouts(Cutter(Evaluator(graph, feeds)), sites)
        counts = {site: result.leftovers(formula) for site, formula in sites.items()}
        if None in counts.values():
            self._note(f"Some sites are left out, since {result.trouble or 'they are empty'}.")
        return {site: n < site.fused_size for site, n in counts.items() if n is not None}

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _survey_cutouts(self, cutter: Cutter, sites: Mapping[Site, Formula]) -> dict[Site, bool]:
        self._note(f"Where {self.tool} could not write its result, sites were tried alone.")
        fused: dict[Hashable, bool] = {}
        for site, formula in sites.items():
            if (site.kind, formula.term) not in fused:
                fused[site.kind, formula.term] = self.fuses(cutter.cut(formula), site)
        return {site: fused[site.kind, formula.term] for site, formula in sites.items()}

    def _run(self, graph: Graph, feeds: Feeds, path: Path | None = None) -> ToolResult | Unwritable:
        name = "trial.nnef.tar" if self.in_nnef else "trial.onnx"
        job = self.process.job(path or self.process.folder / name, feeds, self.dims)
        try:
            if path is None:
                (save_nnef if self.in_nnef else save_onnx)(graph, job.model)
            result = self.process.optimise(job)
            if isinstance(result, Unwritable):
                return result
            return ToolResult(Prints(graph, feeds), load_result(result), feeds)
        finally:
            shutil.rmtree(job.folder, ignore_errors=True)
