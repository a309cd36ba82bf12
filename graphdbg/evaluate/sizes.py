"""The shapes of generated inputs: which axes are open, and how they are tied to each other."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TypeAlias

from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.evaluate.roles import Kind, Role
from graphdbg.graph import Dim, Fact, Graph, NotStatic, Sym, Value, symbol
from graphdbg.graph.dims import is_known, product, substitute, symbols_in
from graphdbg.graph.nodes import facts_of
from graphdbg.graph.params import axes_param, shape_of

Sizes: TypeAlias = dict[str, int]

# For each of the three generated sizes: that of the batch, and those of the other symbols in turn.
# They are small, so that a check is quick, and distinct, so that a swapped axis shows.
_BATCHES = (2, 3, 1)
_LENGTHS = ((5, 3, 7, 4, 6, 8, 9), (11, 6, 9, 10, 7, 12, 13), (1,))
_FURTHEST_BOUND = 512

_USUAL_SIZES = {r"^(num_)?channels$": 3, r"^(image_)?(height|width)$": 32}
_ODD_SIZES = {r"^(image_)?height$": 35, r"^(image_)?width$": 41}
_FORMULA = re.compile(r"\w+(\s*[-+*]\s*\w+)+")


@dataclass(frozen=True)
class Plan:
    """How to make inputs. `ties` give a symbol a number, or a formula in the other symbols.

    `rank` is for inputs that declare none. `plain` puts one number in place of all unexplained
    integers, and `kept` are tensors to use as they are.
    """

    ties: Mapping[str, Dim] = field(default_factory=dict)
    rank: int = 2
    plain: int | None = None
    kept: Mapping[str, object] = field(default_factory=dict)

    def tied(self, ties: Mapping[str, Dim]) -> Plan:
        return replace(self, ties={**self.ties, **ties})


def element_fact(value: Value) -> Fact:
    """The fact of `value`, or of the tensors in it if it is a sequence or an optional."""
    declared = value.fact.to_proto() if value.fact.container else None
    while declared and (kind := declared.WhichOneof("value")) in ("sequence_type", "optional_type"):
        declared = getattr(declared, kind).elem_type
    return value.fact if declared is None else Fact.from_proto(declared)


def formula_of(name: str) -> Dim | None:
    """What a symbol such as "past_sequence_length + 1" or "2*s0" spells, if it spells anything."""
    if not _FORMULA.fullmatch(name):
        return None
    total: Dim = 0
    for sign, term in re.findall(r"([-+]?)([^-+]+)", name):
        factors = [factor.strip() for factor in term.split("*")]
        size = product(int(factor) if factor.isdecimal() else symbol(factor) for factor in factors)
        total = total - size if sign == "-" else total + size
    return total


def input_symbols(graph: Graph) -> list[str]:
    """The named sizes of the inputs, then any more that those are formulas of."""
    dims = [dim for value in graph.inputs for dim in element_fact(value).shape or ()]
    return _symbols([*dims, *filter(None, map(formula_of, _symbols(dims)))])


def slice_bounds(graph: Graph) -> Sizes:
    """For each symbol, the furthest constant index at which a Slice cuts an axis of that size."""
    bounds: Sizes = {}
    for node in (node for node in graph.nodes if node.op.kind == "Slice"):
        inputs = facts_of(graph.inputs_of(node))
        with contextlib.suppress(NotStatic, IndexError, TypeError):
            starts, ends = (node.op.param(name, inputs) for name in ("starts", "ends"))
            axes = axes_param(node.op, inputs) or range(len(starts))
            for axis, index in (*zip(axes, starts, strict=False), *zip(axes, ends, strict=False)):
                for name in symbols_in(shape_of(inputs[0])[axis]):
                    if abs(index) <= _FURTHEST_BOUND:
                        bounds[name] = max(abs(index), bounds.get(name, 0))
    return bounds


def _symbols(dims: Iterable[Dim]) -> list[str]:
    return list(dict.fromkeys(name for dim in dims for name in sorted(symbols_in(dim))))


class Axes:
    """The open axes of a graph's inputs. One without a name goes by its place: "axis 0"."""

    def __init__(self, graph: Graph, roles: Mapping[Value, Role], dims: Mapping[str, int]) -> None:
        self.roles, self.pinned = roles, dict(dims)
        known = {*input_symbols(graph), *_symbols(chain(*self.shapes(Plan()).values()))}
        for name, size in dims.items():
            if name not in known and not (name.startswith("axis ") and self.has_open_rank):
                raise unknown_name("symbol", name, known)
            if size < 0:
                raise GraphdbgError(f"the size of {name!r} cannot be {size}")

    @property
    def has_open_rank(self) -> bool:
        return any(element_fact(value).shape is None for value in self.roles)

    def shapes(self, plan: Plan) -> dict[Value, list[Dim]]:
        def axes_of(value: Value) -> list[Dim]:
            shape = element_fact(value).shape
            declared = [None] * plan.rank if shape is None else shape
            return [
                dim if dim is not None and is_known(dim) else symbol(f"axis {axis}")
                for axis, dim in enumerate(declared)
            ]

        return {value: axes_of(value) for value in self.roles}

    def open_symbols(self, plan: Plan) -> list[str]:
        dims = [dim for shape in self.shapes(plan).values() for dim in shape]
        return [name for name in _symbols([*dims, *plan.ties.values()]) if name not in self.pinned]

    def batch_symbols(self, plan: Plan) -> set[str]:
        shapes = self.shapes(plan).values()
        leading = _symbols(shape[0] for shape in shapes if len(shape) > 1)
        named = {name for name in self.open_symbols(plan) if "batch" in name.lower()}
        return named or set(leading[:1])

    def first_plan(self) -> Plan:
        """The ties that the names of the symbols and the roles of the inputs suggest."""
        ties = self._named_sizes(_USUAL_SIZES)
        ties |= {name: tie for name in self.open_symbols(Plan()) if (tie := formula_of(name))}
        rank = max(Plan.rank, sum(name.startswith("axis ") for name in self.pinned))
        return Plan(ties | self._cache_ties(), rank)

    def uneven(self, plan: Plan) -> Plan | None:
        """A plan with an image that is not square and that no stride divides, if there is one."""
        ties = self._named_sizes(_ODD_SIZES)
        return plan.tied(ties) if ties else None

    def cached(self, plan: Plan, axis: Dim, size: int) -> Plan | None:
        """A plan with `axis` at `size`, if there is a KV cache and that axis is free."""
        name = axis.name if isinstance(axis, Sym) and self.past_axis(plan) else None
        is_free = name in self.open_symbols(plan) and name not in plan.ties
        return plan.tied({name: size}) if name and is_free else None

    def _named_sizes(self, sizes: Mapping[str, int]) -> dict[str, Dim]:
        names = self.open_symbols(Plan())
        return {n: size for n in names for pattern, size in sizes.items() if re.search(pattern, n)}

    def longer_than(self, plan: Plan, length: int) -> Plan | None:
        """A plan with more than `length` tokens, or else rows, unless a variant has them."""
        names = symbols_in(self.token_axis(plan)) or self.batch_symbols(plan)
        return self.beyond(plan, dict.fromkeys(names, length), margin=1)

    def beyond(self, plan: Plan, bounds: Sizes, margin: int = 2) -> Plan | None:
        """A plan with sizes past `bounds`, unless the larger variant of `plan` has them already."""
        sizes = self.sizes(plan, 1)
        free = [name for name in self.open_symbols(plan) if name not in plan.ties]
        ties = {name: bounds[name] + margin for name in free if sizes[name] <= bounds.get(name, 0)}
        single = dict.fromkeys(self.batch_symbols(plan).intersection(free), 1)
        return plan.tied(single | ties) if ties else None

    def _cache_ties(self) -> dict[str, Dim]:
        """With a KV cache, a mask covers the past and the new tokens, whatever it declares."""
        past, new = self.past_axis(Plan()), self.token_axis(Plan())
        shapes = self.shapes(Plan())
        masks = [
            v for v, role in self.roles.items() if role.kind in (Kind.MASK, Kind.ADDITIVE_MASK)
        ]
        others = {dim for value, shape in shapes.items() if value not in masks for dim in shape}
        totals = [shapes[mask][-1] for mask in masks if shapes[mask] and past and new]
        return {
            total.name: past + new
            for total in totals
            if isinstance(total, Sym) and total.name and total not in others
        }

    def token_axis(self, plan: Plan) -> Dim:
        """The length of the token ids, or else of the first input's last open axis; or 0."""
        shapes = self.shapes(plan)
        for value, role in self.roles.items():
            if role.kind is Kind.INDEX and len(shapes[value]) == 2:
                return shapes[value][1]
        lengths = (dim for shape in shapes.values() for dim in shape[:0:-1] if isinstance(dim, Sym))
        return next(lengths, 0)

    def past_axis(self, plan: Plan) -> Dim:
        """The length of the KV cache, or 0 if there is none."""
        for value, shape in self.shapes(plan).items():
            if re.search("past|cache", value.name.lower()) and value.dtype.is_float:
                return next((dim for dim in shape[:0:-1] if isinstance(dim, Sym)), 0)
        return 0

    def sizes(self, plan: Plan, variant: int) -> Sizes:
        """The size of every symbol, in one of the three variants."""
        names, batches = self.open_symbols(plan), self.batch_symbols(plan)
        lengths = _LENGTHS[variant]
        free = [name for name in names if name not in batches and name not in plan.ties]
        sizes = dict.fromkeys(names, _BATCHES[variant]) | self.pinned
        sizes |= {name: lengths[place % len(lengths)] for place, name in enumerate(free)}
        # A tie may name another, so each pass settles at least one more.
        for _ in plan.ties:
            for name, tie in plan.ties.items():
                if name not in self.pinned:
                    sizes[name] = size_of(tie, sizes)
        return sizes


def size_of(dim: Dim, sizes: Mapping[str, int]) -> int:
    size = substitute(dim, sizes)
    return max(size, 0) if isinstance(size, int) else 1
