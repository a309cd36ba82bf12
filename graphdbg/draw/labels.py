"""How an operator reads in its box: `Mul 0.5`, `Slice 4: on axis 3`, `MatMul W[32,64]`."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from functools import lru_cache
from typing import Any

from graphdbg.graph import DType, Fact, Graph, Inputs, Node, NotStatic, Op, Tensor, Value
from graphdbg.graph.params import TO_THE_END
from graphdbg.text import short_exponent

_COMMUTATIVE = frozenset(
    "Add And BitwiseAnd BitwiseOr BitwiseXor Equal Max Mean Min Mul Or Sum Xor".split()
)
_MOST_LISTED = 6
# Stands for an operand that arrives by wire.
_WIRED = "_"

# For each operand, its fact if it is written into the label.
_Operands = tuple[Fact | None, ...]


def label(graph: Graph, node: Node) -> str:
    return f"{node.op.type} {arguments(node.op, graph.inputs_of(node))}".rstrip()


def operand_order_matters(op: Op) -> bool:
    return op.kind not in _COMMUTATIVE


def arguments(op: Op, inputs: Inputs, inlined: Container[Value] = ()) -> str:
    """What follows the operator's name: its constants, the `inlined` values, its attributes."""
    written = tuple([v.fact if v and (v.const or v in inlined) else None for v in inputs])
    if not op.attributes and not any(written):
        return ""
    wired = tuple([v is not None and not fact for v, fact in zip(inputs, written, strict=True)])
    rank = inputs[0].fact.rank if inputs and inputs[0] else None
    return _arguments(op, written, wired, rank)


def constant_text(fact: Fact) -> str:
    """The numbers themselves if they are few, and otherwise the shape."""
    elements = fact.elements
    if elements is None or len(elements) > _MOST_LISTED:
        return f"W{fact.shape_text}" if fact.dtype.is_float and fact.shape else str(fact)
    # Brackets show the rank, which decides how a constant broadcasts.
    depth = fact.rank or 0
    if len(elements) != 1 and depth > 1:
        return f"{_listed(elements)} as {fact.shape_text}"
    return "[" * depth + ",".join(map(_scalar, elements)) + "]" * depth


@lru_cache(maxsize=1024)
def facts_text(facts: tuple[Fact, ...]) -> str:
    """The dtypes and shapes of a card's values; nothing if nothing is known."""
    if all(fact == Fact() for fact in facts):
        return ""
    texts = [str(fact) for fact in facts]
    if len(texts) > 1 and len(set(texts)) == 1:
        return f"{len(texts)}× {texts[0]}"
    return " ".join(texts)


def _scalar(item: Any) -> str:
    if isinstance(item, float):
        return short_exponent(f"{item:.6g}")
    if isinstance(item, Tensor):
        return constant_text(item.fact)
    if isinstance(item, tuple):
        return _listed(item)
    return str(item).lower() if isinstance(item, bool) else str(item)


def _listed(items: Iterable[Any]) -> str:
    return f"[{','.join(map(_scalar, items))}]"


class _Reading:
    """An operator whose parameters and operands are ticked off as they are put into words."""

    def __init__(self, op: Op, written: _Operands, wired: Sequence[bool], rank: int | None) -> None:
        self.op, self.rank = op, rank
        self.facts = [Fact() if w else fact for fact, w in zip(written, wired, strict=True)]
        self.operands = {
            slot: constant_text(fact) if fact else _WIRED
            for slot, fact in enumerate(written)
            if fact or wired[slot]
        }
        self.told: set[str] = set()

    def take(self, name: str) -> Any:
        """A parameter. Raises NotStatic if it arrives by wire."""
        parameter = self.op.param(name, self.facts, symbolic=True)
        self.told.add(name)
        if self.op.schema and name in self.op.schema.slots:
            self.operands.pop(self.op.schema.slots[name], None)
        return parameter

    def take_each(self, name: str) -> tuple[Any, ...]:
        parameter = self.take(name)
        return () if parameter is None else parameter if type(parameter) is tuple else (parameter,)

    def from_front(self, axis: Any) -> Any:
        return axis + self.rank if self.rank and isinstance(axis, int) and axis < 0 else axis

    def untold_operands(self) -> str:
        texts = list(self.operands.values())
        if not operand_order_matters(self.op):
            return ", ".join(text for text in texts if text != _WIRED)
        if texts.count(_WIRED) == 1 and texts[0] == _WIRED:
            del texts[0]
        return ", ".join(texts) if any(text != _WIRED for text in texts) else ""

    def untold_attributes(self) -> list[str]:
        defaults = self.op.schema.defaults if self.op.schema else ()
        return [
            f"{attribute.name}={_scalar(self.op.attrs[attribute.name])}"
            for attribute in self.op.attributes
            if attribute.name not in self.told
            and isinstance(self.op.attrs[attribute.name], int | float | str | tuple | Tensor)
            and not attribute.graphs
            and not any(_same_setting(attribute, default) for default in defaults)
        ]


def _same_setting(a: Any, b: Any) -> bool:
    return (a.name, a.i, a.f, a.s, a.ints) == (b.name, b.i, b.f, b.s, b.ints)


def _axes_text(axes: Sequence[Any]) -> str:
    return f"{'axis' if len(axes) == 1 else 'axes'} {','.join(map(str, axes))}" if axes else ""


def _on_axes(reading: _Reading) -> str:
    name = "axis" if "axis" in reading.op.attrs else "axes"
    return _axes_text([reading.from_front(axis) for axis in reading.take_each(name)])


def _slice(reading: _Reading) -> str:
    def window(start: Any, end: Any, step: Any) -> str:
        backwards = isinstance(step, int) and step < 0
        endless = isinstance(end, int) and (-end if backwards else end) >= TO_THE_END
        text = f"{'' if start == 0 and step == 1 else start}:{'' if endless else end}"
        return text if step == 1 else f"{text}:{step}"

    def bounds(name: str) -> tuple[Any, ...]:
        try:
            return reading.take_each(name)
        except NotStatic:
            return (_WIRED,) * max(len(axes), 1)

    axes = [reading.from_front(axis) for axis in reading.take_each("axes")]
    starts, ends = bounds("starts"), bounds("ends")
    steps = bounds("steps") or (1,) * len(starts)
    windows = ",".join(map(window, starts, ends, steps))
    return f"{windows} on {_axes_text(axes or range(len(starts)))}"


def _convolution(reading: _Reading) -> str:
    """Leaves out what the weight's shape tells, and settings that change nothing."""
    reading.told.add("kernel_shape")
    for name, neutral in (("dilations", 1), ("strides", 1), ("pads", 0)):
        if set(reading.op.attrs.get(name) or ()) == {neutral}:
            reading.told.add(name)
    return ""


_PHRASES: dict[str, Callable[[_Reading], str]] = {
    "Cast": lambda reading: f"→ {DType(reading.take('to'))}",
    "Conv": _convolution,
    "Slice": _slice,
    "Transpose": lambda reading: ",".join(map(str, reading.take_each("perm"))),
    # These axes count in the result, whose rank is another.
    "Unsqueeze": lambda reading: _axes_text(reading.take_each("axes")),
}


@lru_cache(maxsize=4096)
def _arguments(op: Op, written: _Operands, wired: tuple[bool, ...], rank: int | None) -> str:
    reading = _Reading(op, written, wired, rank)
    try:
        phrase = _PHRASES.get(op.kind, _on_axes)(reading)
    except (NotStatic, TypeError):
        # The parameter arrives by wire, or a broken model gives it the wrong type.
        reading, phrase = _Reading(op, written, wired, rank), ""
    parts = [reading.untold_operands(), phrase, *reading.untold_attributes()]
    return " ".join(filter(None, parts))
