"""What a step's own constants say about where its two sides may part.

A window of 64 tokens, a bound of 10,000 or one row of a table lies beyond the general probes. If
only one side of a step has such a number, it is a lead, and a probe is aimed at it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from itertools import product
from typing import NamedTuple

import numpy as np

from graphdbg.evaluate.sites import nodes_above
from graphdbg.graph import Array, Change, DType, Inputs, Node, Value
from graphdbg.graph.dims import is_known


class Aim(Enum):
    FLOATS = auto()
    INTEGERS = auto()
    LENGTH = auto()


class Lead(NamedTuple):
    aim: Aim
    number: float


# Operators that do one thing below a constant operand, and another above it.
_BOUNDED = frozenset("Clip Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mod Trilu".split())
_BOUNDING_ATTRIBUTES = ("min", "max", "local_window_size")
_ROUNDERS = frozenset({"Ceil", "Floor", "Round"})
_SIGNED = frozenset({"Abs", "Relu", "Sign"})
# Operators that read only some elements of a constant.
_READERS = frozenset(
    """EmbedLayerNormalization Gather GatherBlockQuantized GatherElements GatherND
    GroupQueryAttention RotaryEmbedding Slice""".split()
)

# A larger bound stands for infinity.
_LARGEST_BOUND = 1e15
# One token past a window weighs too little to show in the outputs.
_WIDEST_MARGIN = 16
_PAST_INT32 = 2**31 + 1
_MOST_CONDITION_NODES = 12


def leads_of(change: Change, inputs_of: Callable[[Node], Inputs]) -> list[Lead]:
    """The leads of a step. `inputs_of` wires up the nodes that lie above it."""
    sides = change.removed, change.added
    old, new = (
        {(node.op.type, lead): None for node in side for lead in _bounds(node, side[node])}
        for side in sides
    )
    leads = [bound[1] for bound in old | new if bound not in old or bound not in new]
    for node, inputs in change.added.items():
        if node.op.kind in ("If", "Where"):
            above = nodes_above(inputs[:1], inputs_of, _MOST_CONDITION_NODES)
            leads += [lead for maker in above for lead in _bounds(maker, above[maker])]
    for tables in product(*map(_tables, sides)):
        leads += [lead for index in _parting(*tables) for lead in _at_index(index)]
    return list(dict.fromkeys(leads))


def _bounds(node: Node, inputs: Inputs) -> Iterator[Lead]:
    op = node.op
    varying = [value for value in inputs if value and not _is_fixed(value)]
    if not varying:
        return
    numbers = [op.attrs[name] for name in _BOUNDING_ATTRIBUTES if name in op.attrs]
    if op.type in _BOUNDED:
        constants = (value.const for value in inputs if value and value.const)
        numbers += [c.array.item() for c in constants if c.fact.size == 1]
    is_shape = all(_is_shape(value) for value in varying)
    for number in numbers:
        if type(number) is int and abs(number) < _LARGEST_BOUND:
            if not is_shape:
                yield Lead(Aim.INTEGERS, number)
            if is_shape or op.type != "Equal":
                yield Lead(Aim.LENGTH, abs(number) + min(abs(number) // 4 + 1, _WIDEST_MARGIN))
        elif isinstance(number, float) and 0 < abs(number) < _LARGEST_BOUND:
            yield Lead(Aim.FLOATS, number)
    if is_shape:
        return
    source, target = varying[0].dtype, node.output.dtype
    if op.type in _ROUNDERS:
        yield Lead(Aim.FLOATS, 0.5)
    elif op.type in _SIGNED and source.is_signed_int:
        yield Lead(Aim.INTEGERS, -1)
    elif op.type == "Cast" and source == DType.I64 and target not in (source, DType.BOOL):
        yield Lead(Aim.INTEGERS, _PAST_INT32)


def _is_shape(value: Value) -> bool:
    elements = value.fact.elements
    return value.dtype.is_int and elements is not None and all(map(is_known, elements))


def _is_fixed(value: Value) -> bool:
    elements = value.fact.elements or [None]
    return value.const is not None or all(isinstance(element, int) for element in elements)


def _tables(side: Mapping[Node, Inputs]) -> list[Value]:
    read = (value for node, inputs in side.items() if node.op.type in _READERS for value in inputs)
    return list(dict.fromkeys(v for v in read if v and v.const and v.fact.elements is None))


def _parting(old: Value, new: Value) -> list[int]:
    """The indices of the first element in which two versions of one table differ."""
    assert old.const is not None and new.const is not None
    if old.const is new.const or (old.dtype, old.fact.rank) != (new.dtype, new.fact.rank):
        return []
    a, b = old.const.array, new.const.array
    if a.shape != b.shape:
        shorter = [min(sizes) for sizes in zip(a.shape, b.shape, strict=True) if len({*sizes}) > 1]
        return shorter if _agree_where_both_are(a, b) else []
    unequal = np.asarray(a != b)
    # Where most elements differ, any probe meets one.
    if not 0 < 2 * np.count_nonzero(unequal) <= unequal.size:
        return []
    return [int(index) for index in np.unravel_index(unequal.argmax(), a.shape)]


def _agree_where_both_are(a: Array, b: Array) -> bool:
    common = tuple(slice(min(sizes)) for sizes in zip(a.shape, b.shape, strict=True))
    return np.array_equal(a[common], b[common])


def _at_index(index: int) -> list[Lead]:
    return [Lead(Aim.INTEGERS, index), Lead(Aim.LENGTH, index)]
