"""What each input of a model is for, from the nodes that read it and from its name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from graphdbg.graph import DType, Graph, Node, Value


class Kind(Enum):
    DATA = auto()
    INDEX = auto()
    POSITION = auto()
    MASK = auto()
    ADDITIVE_MASK = auto()
    LENGTH = auto()
    LAST_POSITION = auto()
    SAMPLE_RATE = auto()
    FLAG = auto()
    TARGET_SHAPE = auto()
    COUNT = auto()
    OFFSET = auto()


class Role(NamedTuple):
    """`bound` is the length of the shortest table that the input indexes, if that is known."""

    kind: Kind
    bound: int | None = None


# These hand on the elements of their first input.
_VIEWS = frozenset(
    """Cast Expand Flatten Gather Identity Reshape Slice Split Squeeze Tile Transpose
    Unsqueeze""".split()
)
_MOST_VIEWS = 256

_PARAMETERS = {
    Kind.TARGET_SHAPE: "Reshape:1",
    Kind.COUNT: """ConstantOfShape:0 Expand:1 Tile:1 TopK:1 Range:1 Range:2 Loop:0 Slice:2 Slice:4
        Resize:2 Resize:3 Upsample:1 OneHot:1 Pad:1 NonMaxSuppression:2 QuantizeLinear:1
        DequantizeLinear:1""",
    Kind.OFFSET: """Range:0 Slice:1 Slice:3 CumSum:1 Trilu:1 Unsqueeze:1 Squeeze:1 Dropout:1
        ReduceSum:1 ReduceMean:1 ReduceMax:1 ReduceMin:1 ReduceProd:1 SequenceAt:1""",
    Kind.LENGTH: "LSTM:4 GRU:4 RNN:4 ReverseSequence:1 GroupQueryAttention:6",
    Kind.LAST_POSITION: "GroupQueryAttention:5",
}
_KIND_BY_SLOT = {slot: kind for kind, slots in _PARAMETERS.items() for slot in slots.split()}

# For each slot that takes indices: the slot of the table, and the default of its axis.
_TABLES = {
    "Gather:1": (0, 0),
    "GatherBlockQuantized:1": (0, 0),
    "GatherElements:1": (0, 0),
    "GatherND:1": (0, 0),
    "ScatterElements:1": (0, 0),
    "ScatterND:1": (0, 0),
    "EmbedLayerNormalization:0": (2, 0),
    "EmbedLayerNormalization:1": (4, 0),
    "NegativeLogLikelihoodLoss:1": (0, 1),
    "SoftmaxCrossEntropyLoss:1": (0, 1),
}

_INTEGERS_BY_NAME = {
    r"position|^pos(_|$)": Kind.POSITION,
    r"(^|_)(len|lens|length|lengths)$": Kind.LENGTH,
    r"^sr$|sampl(e|ing)_rate": Kind.SAMPLE_RATE,
}


def roles_of(graph: Graph) -> dict[Value, Role]:
    """The role of each input that has no default."""
    roles = {value: _role(graph, value) for value in graph.inputs if value.default is None}
    tokens = {v.fact.shape for v, role in roles.items() if role.kind is Kind.INDEX and role.bound}
    for value, role in roles.items():
        beside_tokens = value.fact.shape in tokens and value.fact.rank == 2
        if role.kind is Kind.DATA and beside_tokens and not value.dtype.is_float:
            roles[value] = Role(Kind.MASK)
    return roles


def _role(graph: Graph, value: Value) -> Role:
    name, dtype = value.name.lower(), value.dtype
    readers = list(_readers(graph, value))
    if dtype == DType.BOOL and value.fact.size == 1:
        return Role(Kind.FLAG)
    if "mask" in name:
        added = any(node.op.type in ("Add", "Attention") for node, _ in readers)
        return Role(Kind.ADDITIVE_MASK if added and dtype.is_float else Kind.MASK)
    tables = [_table_length(graph, *use) for use in readers if _slot_name(*use) in _TABLES]
    bound = min(filter(None, tables), default=None)
    for pattern, kind in _INTEGERS_BY_NAME.items():
        if dtype.is_int and re.search(pattern, name):
            return Role(kind, bound)
    if tables or (dtype.is_int and re.search(r"(ids?|tokens?|ind(ex|ices))$", name)):
        return Role(Kind.INDEX, bound)
    kinds = filter(None, (_KIND_BY_SLOT.get(_slot_name(*use)) for use in readers))
    return Role(next(kinds, Kind.DATA))


def _slot_name(node: Node, slot: int) -> str:
    return f"{node.op.type}:{slot}"


def _readers(graph: Graph, source: Value) -> Iterator[tuple[Node, int]]:
    """The uses of the elements of `source`, however they were moved about on the way."""
    values = [source]
    for value in values:
        for node, slot in graph.uses(value):
            if node is None:
                continue
            if not (node.op.type == "Concat" or (node.op.type in _VIEWS and slot == 0)):
                yield node, slot
            elif len(values) < _MOST_VIEWS:
                values += node.outputs


def _table_length(graph: Graph, node: Node, slot: int) -> int | None:
    table_slot, axis = _TABLES[_slot_name(node, slot)]
    axis = node.op.attrs.get("axis", axis)
    table = dict(enumerate(graph.inputs_of(node))).get(table_slot)
    shape = (table.fact.shape if table else None) or ()
    if not -len(shape) <= axis < len(shape):
        return None
    lengths = shape if node.op.type.endswith("ND") else [shape[axis]]
    return min((length for length in lengths if isinstance(length, int)), default=None)
