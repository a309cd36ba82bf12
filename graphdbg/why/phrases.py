"""Short words for nodes, values and lists."""

from __future__ import annotations

from collections.abc import Iterable

from graphdbg.graph import Inputs, Node, Value

_WITH_OPERAND = {"Add": "of", "Sub": "of", "Mul": "by", "Div": "by", "Pow": "to"}
_MOST_LISTED = 4


def listed(items: Iterable[str], conjunction: str = "and") -> str:
    """ "a", "a and b", "a, b and c"."""
    words = list(items)
    if len(words) > _MOST_LISTED + 1:
        words[_MOST_LISTED:] = [f"{len(words) - _MOST_LISTED} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def number(found: float, unlike: float | None = None) -> str:
    """With as many digits as it takes to tell it from `unlike`."""
    alike = unlike is not None and f"{found:.7g}" == f"{unlike:.7g}"
    return f"{found:.12g}" if alike else f"{found:.7g}"


def operator(kind: str) -> str:
    return kind.rpartition(".")[2]


def action(node: Node, inputs: Inputs) -> str:
    """ "Relu", "Cast to float16", "Mul by 1.5"."""
    if node.op.kind in ("Cast", "CastLike") and node.output.dtype:
        return f"Cast to {node.output.dtype.long_name}"
    if node.op.kind in _WITH_OPERAND:
        operands = inputs if node.op.kind in ("Add", "Mul") else inputs[1:]
        for value in operands:
            if value and value.const and value.const.uniform is not None:
                return f"{node.op.type} {_WITH_OPERAND[node.op.kind]} {number(value.const.uniform)}"
    return node.op.type


def origin(value: Value) -> str:
    """What makes a value: "Sigmoid", or else "the input x"."""
    if value.producer:
        return value.producer.op.type
    return f"the {'constant' if value.const else 'input'} {value.name}"


def contents(value: Value) -> str:
    """A constant's one number, or else the name and type of the value."""
    if value.const and value.const.uniform is not None:
        return number(value.const.uniform)
    return f"{value.name} {value.fact}"


def name_of(subject: Node | Value) -> str:
    """What the user's own file calls it."""
    return subject.stem if isinstance(subject, Node) else subject.name
