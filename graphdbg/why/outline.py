"""A site as a tree: the pattern over the real nodes, with what matched and what did not."""

from __future__ import annotations

from collections.abc import Iterator

from graphdbg.graph import Node, Value
from graphdbg.why.misses import Cause, Fit, Part
from graphdbg.why.phrases import action, contents, name_of
from graphdbg.why.sites import Site
from graphdbg.why.wording import wanted_by


def parts_of(site: Site) -> tuple[Part, ...]:
    """Root first. A node that is read twice shows its own operands once."""
    return tuple(_Outline(site).of(site.root.output, None, 0))


class _Outline:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._covered = {site.root, *site.binding.nodes}
        self._shown: set[Node] = set()
        self._runs = {run.result: run for run in site.runs}
        self._holes = {value: name for name, value in reversed(list(site.binding.values.items()))}
        self._flaws = {
            (flaw.mismatch.value, flaw.mismatch.reader): flaw
            for flaw in site.flaws
            if flaw.mismatch and not flaw.run
        }
        self._refused = site.refusal and site.refusal.subject

    def of(self, value: Value, reader: Node | None, depth: int) -> Iterator[Part]:
        if run := self._runs.get(value):
            for stranger in reversed(run.nodes):
                yield Part(depth, "", self._found(stranger), Fit.FOREIGN, stranger)
                depth += 1
            value = run.source
        node, flaw = value.producer, self._flaws.get((value, reader))
        is_refused = self._refused is not None and self._refused in (value, node)
        fit = Fit.MISMATCHED if flaw or is_refused else Fit.MATCHED
        wanted = wanted_by(flaw.mismatch) if flaw and flaw.mismatch else None
        is_open = not flaw or (flaw.cause in (Cause.OPERATOR, Cause.ATTRIBUTE) and not flaw.is_gap)
        if node and node in self._covered and is_open:
            found = self._found(node) if wanted else name_of(node)
            yield Part(depth, wanted or node.op.type, found, fit, node)
            if node not in self._shown:
                self._shown.add(node)
                for operand in self._site.wiring[node]:
                    if operand and self._is_shown(operand, node):
                        yield from self.of(operand, node, depth + 1)
        elif node and flaw and flaw.is_gap:
            yield Part(depth, wanted or "", f"{node.op.type} {name_of(node)}", fit, node)
        else:
            label = self._holes.get(value) or (contents(value) if value.const else "·")
            found = value.name if label == contents(value) and not wanted else contents(value)
            yield Part(depth, wanted or label, found, fit)

    def _is_shown(self, operand: Value, reader: Node) -> bool:
        """Axes, bounds and shapes are left out, unless the pattern or a guard names them."""
        named = (
            operand in self._holes or (operand, reader) in self._flaws or operand is self._refused
        )
        is_data = operand is self._site.wiring[reader][0] or operand.dtype == reader.output.dtype
        return named or is_data or operand.dtype.is_float or operand.producer in self._site.wiring

    def _found(self, node: Node) -> str:
        return f"{action(node, self._site.wiring[node])}  {name_of(node)}"
