"""Changes that are no spellings, and may make a tool fuse a site all the same."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from graphdbg import graph as graphs
from graphdbg.evaluate import Evaluator, Feeds
from graphdbg.formats.input_fitting import symbol_sizes
from graphdbg.graph import Graph, Patch, Value, constant
from graphdbg.respell.cutouts import varying_values
from graphdbg.respell.edits import Repairs
from graphdbg.respell.formulas import ONES, ZEROS, Edit, Formula, parts_of, without_weight
from graphdbg.rewrite.terms import Apply, Term


def norm_repairs(term: Term) -> Iterator[Edit]:
    """Neutral weights of full width. A tool would drop a scalar 0 or 1 before it looked."""
    scaled = without_weight(term, "Add")
    if without_weight(scaled, "Mul") == scaled and ONES not in parts_of(term):
        yield Edit(scaled, Apply("Mul", (scaled, ONES)), "a scale of ones is added")
    if scaled == term and ZEROS not in parts_of(term):
        yield Edit(term, Apply("Add", (term, ZEROS)), "a bias of zeros is added")


def repairs_for(graph: Graph, formula: Formula) -> Repairs:
    return norm_repairs if formula.is_norm and formula.width(graph) else lambda term: ()


class ModelRepair(NamedTuple):
    """A change outside the sites themselves.

    `patch` is given the values that the sites read, and inputs that the model can run. It gives
    None where it has nothing to change.
    """

    text: str
    patch: Callable[[Graph, Collection[Value], Feeds], Patch | None]


def store_weights(graph: Graph, values: Collection[Value], feeds: Feeds) -> Patch | None:
    varying = varying_values(graph)
    fixed = [v for v in values if v.producer and v.dtype.is_float and v not in varying]
    arrays = Evaluator(graph, feeds).get_all(fixed)
    return graphs.replace(graph, dict(zip(fixed, arrays, strict=True))) if fixed else None


def freeze_weights(graph: Graph, values: Collection[Value], feeds: Feeds) -> Patch | None:
    weights = [value for value in graph.inputs if value.default and value in values]
    swaps = {old: constant(old.default, name=old.name) for old in weights}
    return graph.swapping_inputs(swaps) if swaps else None


def pin_sizes(graph: Graph, values: Collection[Value], feeds: Feeds) -> Patch | None:
    sizes, swaps = symbol_sizes(graph, feeds), {}
    for old in graph.inputs:
        if (pinned := old.fact.at_sizes(sizes)).shape != old.shape:
            swaps[old] = Value(old.name, pinned)
            swaps[old].default = old.default
    return graph.swapping_inputs(swaps) if swaps else None


STORE = ModelRepair(
    "the weights that the model computes for it are stored as constants", store_weights
)
FREEZE = ModelRepair("its weights are taken off the list of graph inputs", freeze_weights)
PIN = ModelRepair("the sizes of the model's inputs are fixed", pin_sizes)
INTERFACE_REPAIRS = (FREEZE, PIN)
