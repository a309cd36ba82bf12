"""The sentences in which the findings are told."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from graphdbg.graph import Graph
from graphdbg.respell.formulas import call_text
from graphdbg.respell.sites import Site
from graphdbg.rewrite.terms import Apply, Hole, Term
from graphdbg.text import counted

_DEEPEST = 64

_NOUNS = {
    "apply_rope": "RoPE",
    "attention": "attention block",
    "conv_batchnorm": "Conv+BatchNorm pair",
    "gelu": "GELU",
    "gelu_tanh": "tanh GELU",
    "bias_gelu": "biased GELU",
    "layer_norm": "LayerNorm",
    "matmul_add": "MatMul+Add pair",
    "rms_norm": "RMSNorm",
    "silu": "SiLU",
}


def noun_for(rule: str) -> str:
    return _NOUNS.get(rule, f"{rule} site")


def condition(texts: Iterable[str]) -> str:
    """Edits as what follows "if"."""
    *first, last = dict.fromkeys(texts)
    return f"{', '.join(first)} and {last}" if first else last


def headline(tool: str, rule: str, fused: int, conditions: Sequence[str | None]) -> str:
    """`conditions` has, for each missed site, what makes the tool fuse it, if anything does."""
    total = fused + len(conditions)
    sites = counted(total, noun_for(rule))
    if total == 1:
        sentences = [f"{tool} {'fuses' if fused else 'does not fuse'} the {noun_for(rule)}."]
    elif conditions:
        sentences = [f"{tool} fuses {fused or 'none'} of {sites}."]
    else:
        sentences = [f"{tool} fuses all {sites}."]
    for text, count in Counter(filter(None, conditions)).most_common():
        everything = "it" if total == 1 else f"all {total:,}"
        which = everything if count == len(conditions) else f"{count:,} more"
        sentences.append(f"It fuses {which} if {text}.")
    if hopeless := conditions.count(None):
        rest = "" if hopeless == len(conditions) else f" the other {hopeless:,}"
        sentences.append(f"No respelling that was tried helps{rest}.")
    return " ".join(sentences)


def difference(site: Site, siblings: Sequence[Site]) -> str:
    """How a site that the tool missed differs from those that it fused."""
    own = outline(site.formula.term)
    if twin := next((other for other in siblings if outline(other.formula.term) == own), None):
        return f"It fuses {twin.root.name}, which is written in the same way."
    sibling = siblings[0]
    mine, theirs = _innermost_difference(site.formula.term, sibling.formula.term)
    depth = next(n for n in range(1, _DEEPEST) if outline(mine, n) != outline(theirs, n))
    return (
        f"It fuses {sibling.root.name}, which has {call_text(theirs, depth)} "
        f"where this has {call_text(mine, depth)}."
    )


def outline(term: Term | None, depth: int = _DEEPEST - 1) -> object:
    """`term` without the names of its inputs, which depend on the order of operands."""
    if isinstance(term, Apply):
        return term.kind, [outline(arg, depth - 1) for arg in term.args if depth]
    return None if isinstance(term, Hole) else term


def _innermost_difference(
    mine: Term | None, theirs: Term | None
) -> tuple[Term | None, Term | None]:
    while isinstance(mine, Apply) and isinstance(theirs, Apply):
        if (mine.kind, len(mine.args)) != (theirs.kind, len(theirs.args)):
            break
        pairs = zip(mine.args, theirs.args, strict=True)
        differing = [(a, b) for a, b in pairs if outline(a) != outline(b)]
        if len(differing) != 1:
            break
        mine, theirs = differing[0]
    return mine, theirs


def outside_readers(graph: Graph, site: Site) -> dict[str, str]:
    """A sentence for each node or output that reads from the inside of `site`, by its name."""
    readers = {}
    for value in (value for node in site.nodes[:-1] for value in node.outputs):
        for reader, _ in graph.uses(value):
            if reader is None:
                readers[value.name] = f"{value.name}, inside it, is also a graph output."
            elif reader not in site.nodes and reader.op.kind != "Shape":
                readers[reader.name] = f"{reader.name} also reads {value.name}, inside it."
    return readers
