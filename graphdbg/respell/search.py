"""The search for a change that makes the tool fuse one kind of site."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate import Feeds
from graphdbg.respell.bench import Bench
from graphdbg.respell.cutouts import Cutout, Cutter
from graphdbg.respell.edits import Repairs, Variant, variants
from graphdbg.respell.formulas import Edit
from graphdbg.respell.repairs import ModelRepair, repairs_for
from graphdbg.respell.restatements import restatement
from graphdbg.respell.sites import Site
from graphdbg.respell.wording import condition, outline
from graphdbg.text import counted

# Variants tried: of the site, of its textbook form, and with the nodes above it or a repair.
_MOST_VARIANTS = 250
_MOST_RESTATED_VARIANTS = 100
_MOST_COSTLY_VARIANTS = 12
_CONTEXT_NODES = 120
_MOST_QUOTED = 4


def _variants_of(site: Site, repairs: Repairs) -> list[Variant]:
    term, restating = site.formula.term, restatement(site)
    near = list(islice(variants(term, repairs), _MOST_VARIANTS))
    far = islice(variants(term, repairs, restating), _MOST_RESTATED_VARIANTS) if restating else ()
    seen = {variant.term for variant in near}
    return near + [variant for variant in far if variant.term not in seen]


class Search:
    """`tried` gathers the variants that the tool took."""

    def __init__(self, bench: Bench, cutter: Cutter, site: Site) -> None:
        self.bench, self.cutter, self.site = bench, cutter, site
        self.tried: dict[tuple[Edit, ...], None] = {}
        self.tried_repairs: list[str] = []
        self.refusal: GraphdbgError | None = None
        self._bare = cutter.cut(site.formula)
        self._variants = _variants_of(site, repairs_for(cutter.graph, site.formula))
        self.fuses_alone = self._fuses(self._bare)

    def candidates(self, siblings: Sequence[Site]) -> Iterator[tuple[Edit, ...]]:
        """Edits worth a run of the whole model. `siblings` are sites that the tool does fuse."""
        proven = [outline(sibling.formula.term) for sibling in siblings]
        changed = self._variants[1:]
        yield from islice((v.edits for v in changed if outline(v.term) in proven), 1)
        if not self.fuses_alone:
            yield from self._fused_among(self._bare, changed)
        # Some fusions also look at where the site's inputs come from.
        wide = self.cutter.cut(self.site.formula, _CONTEXT_NODES)
        if len(wide.graph) > len(self._bare.graph) and not self._fuses(wide):
            yield from self._fused_among(wide, changed[:_MOST_COSTLY_VARIANTS])

    def candidates_with(self, repair: ModelRepair, feeds: Feeds) -> Iterator[tuple[Edit, ...]]:
        """Edits, perhaps none, with which the site is fused once `repair` is made."""
        whole, bare = self.cutter.graph, self._bare
        if repair.patch(whole, self.site.formula.operands(whole), feeds) is None:
            return
        self.tried_repairs.append(repair.text)
        patch = repair.patch(bare.graph, bare.graph.inputs, bare.feeds)
        repaired = bare.patched(patch) if patch else bare
        yield from self._fused_among(repaired, self._variants[:_MOST_COSTLY_VARIANTS])

    def _fused_among(self, cutout: Cutout, some: Iterable[Variant]) -> Iterator[tuple[Edit, ...]]:
        for _, edits in some:
            if self._fuses(cutout, edits):
                yield edits

    def _fuses(self, cutout: Cutout, edits: tuple[Edit, ...] = ()) -> bool:
        try:
            fused = self.bench.fuses(cutout.edited(edits), self.site)
        except GraphdbgError as error:
            self.refusal = error
            return False
        self.tried[edits] = None
        return fused

    @cached_property
    def account(self) -> str:
        """What was tried, for when nothing helped."""
        if not self.tried:
            return f"Nothing could be tried, since on the site alone {self.refusal}"
        tried = [edits for edits in self.tried if edits]
        quoted = list(dict.fromkeys(edits[0].text for edits in tried))[:_MOST_QUOTED]
        if self.fuses_alone:
            sentences = ["It is fused when cut out, so what surrounds it is in the way."]
        elif (edits := self._edits_with_reader()) is not None:
            needs = condition(["a node reads it instead", *(edit.text for edit in edits)])
            return f"Its result is a graph output. Cut out, it is fused if {needs}."
        elif tried:
            count = counted(len(tried), "equal form")
            which = "in which" if len(tried) == len(quoted) else "such as those in which"
            sentences = [f"Tried {count}, {which} {'; '.join(quoted)}."]
        else:
            sentences = ["No equal way to write it is known."]
        sentences += [f"Nor does it help if {text}." for text in self.tried_repairs]
        return " ".join(sentences)

    def _edits_with_reader(self) -> tuple[Edit, ...] | None:
        """What would do, were the site's result no graph output."""
        if self._bare.has_reader:
            return None
        return next(self._fused_among(self._bare.with_reader(), self._variants), None)
