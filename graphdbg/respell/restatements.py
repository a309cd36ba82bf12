"""A site as its textbook writes it, which is too far from some spellings to reach edit by edit."""

from __future__ import annotations

from collections.abc import Iterator

from graphdbg.ops import Fused, Gelu, GeluTanh, Silu
from graphdbg.respell.formulas import MEAN_OF, Edit, parts_of
from graphdbg.respell.sites import Site
from graphdbg.rewrite.patterns import variables
from graphdbg.rewrite.terms import Apply, Hole, Literal, Term, term_of, text_of

_ACTIVATIONS = {"silu": Silu, "gelu": Gelu, "bias_gelu": Gelu, "gelu_tanh": GeluTanh}
_MEAN = "a ReduceSum that is divided by its count is written ReduceMean"


def restatement(site: Site) -> tuple[Edit, ...]:
    """The edits that lead there; none if no such form is known."""
    term = site.formula.term
    if site.rule in _ACTIVATIONS:
        argument = _argument(term)
        return () if argument == term else (_as_defined(term, _ACTIVATIONS[site.rule], argument),)
    return tuple(_means(term)) if site.formula.is_norm else ()


def _as_defined(term: Term, activation: Fused, argument: Term) -> Edit:
    (x,) = variables("x")
    formula = term_of(activation.formula(x))
    new = Edit(term_of(x), argument, "").applied_to(formula)
    return Edit(term, new, f"it is written {text_of(formula)}")


def _argument(term: Term) -> Term:
    """The smallest part through which every input of `term` flows."""

    def hides_all(part: Term) -> bool:
        rest = Edit(part, Literal(0.0), "").applied_to(term)
        return not any(isinstance(other, Hole) for other in parts_of(rest))

    return min(filter(hides_all, parts_of(term)), key=_size)


def _size(term: Term) -> int:
    return len(parts_of(term))


def _means(term: Term) -> Iterator[Edit]:
    """A rule has found the site to be a norm, so a number beside a sum is the count."""
    # Outermost first, so that no edit changes what a later one looks for.
    for part in sorted(parts_of(term), key=_size, reverse=True):
        match part:
            case Apply(
                kind="Mul" | "Div",
                args=(Apply(kind="ReduceSum") as total, Literal())
                | (Literal(), Apply(kind="ReduceSum") as total),
            ):
                mean = Apply("ReduceMean", total.args[:1], ((MEAN_OF, total),))
                yield Edit(part, mean, _MEAN)
