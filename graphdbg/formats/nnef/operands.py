"""What the arguments of an NNEF operator mean: their types, their dtypes and how they broadcast."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from graphdbg.errors import GraphdbgError
from graphdbg.formats.nnef.tensor_file import DTYPES
from graphdbg.graph import DType, Expr, Shape, Tensor, Value, constant, op
from graphdbg.graph.dims import is_fixed
from graphdbg.graph.params import shape_of

# A literal, a list of data, or a tensor.
Datum: TypeAlias = Any
# The size of an axis: a number, or an int64 tensor of shape [1] where it depends on the inputs.
Size: TypeAlias = int | Expr

MOST_AXES = 32

_F = TypeVar("_F", bound=Callable[..., Any])


class Operator:
    """Turns a call of an NNEF operator into an expression.

    The function's parameters are the operator's, and their annotations say how to convert them.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.signature = inspect.signature(function)

    def __call__(self, args: Sequence[Datum], keywords: Mapping[str, Datum]) -> Any:
        converted = {}
        for name, datum in self.signature.bind(*args, **keywords).arguments.items():
            annotation = self.signature.parameters[name].annotation.removesuffix(" | None")
            try:
                converted[name] = _CONVERSIONS[annotation](datum)
            except TypeError as error:
                raise TypeError(f"{name} {error}") from None
        return self.function(**converted)


OPERATORS: dict[str, Operator] = {}


def reads(names: str) -> Callable[[_F], _F]:
    def register(function: _F) -> _F:
        OPERATORS.update(dict.fromkeys(names.split(), Operator(function)))
        return function

    return register


def tensor(datum: Datum) -> Expr:
    """Literal numbers are float32 or int64, and a list may mix them with tensors."""
    if isinstance(datum, Expr):
        return datum
    if isinstance(datum, list) and _holds_tensor(datum):
        parts = [op.Unsqueeze(part, axes=[0]) for part in of_one_dtype(*map(tensor, datum))]
        return concatenated(parts, 0)
    array = np.array(datum)
    if array.dtype.kind not in "bif":
        raise TypeError("is not a tensor")
    with np.errstate(over="ignore"):
        return constant(array.astype(np.float32) if array.dtype.kind == "f" else array)


def _holds_tensor(datum: Datum) -> bool:
    return any(map(_holds_tensor, datum)) if isinstance(datum, list) else isinstance(datum, Expr)


def _known(datum: Datum) -> Datum:
    """A small tensor as a literal, if its elements do not depend on the inputs."""
    elements = datum.fact.elements if isinstance(datum, Expr) else None
    if not is_fixed(elements):
        return datum
    return list(elements) if datum.rank else elements[0]


def _literal(kind: type, wanted: str, *accepted: type) -> Callable[[Datum], Any]:
    def convert(datum: Datum) -> Any:
        datum = _known(datum)
        if type(datum) not in (kind, *accepted):
            raise TypeError(f"is not {wanted}")
        return kind(datum)

    return convert


_integer = _literal(int, "a constant integer")
_string = _literal(str, "a string")
_list = _literal(list, "a list")


def _size(datum: Datum) -> Size:
    datum = _known(datum)
    if isinstance(datum, Expr):
        size: Expr = datum if datum.rank == 1 else op.Reshape(datum, [1])
        return size.cast(DType.I64)
    number: int = _integer(datum[0] if isinstance(datum, list) and len(datum) == 1 else datum)
    return number


def _sizes(datum: Datum) -> list[Size]:
    datum = _known(datum)
    if isinstance(datum, Expr) and datum.rank == 1 and 0 < (datum.fact.size or 0) <= MOST_AXES:
        datum = [datum[index : index + 1] for index in range(fixed_shape(datum)[0])]
    return [_size(item) for item in _list(datum)]


def _dtype(datum: Datum) -> DType:
    name = _string(datum).upper()
    dtype = DType.I64 if name == "TDIM" else DType.__members__.get(name)
    if dtype is None or dtype not in DTYPES:
        raise GraphdbgError(f"the dtype {datum!r} is not supported")
    return dtype


def _pair(datum: Datum) -> tuple[int, int]:
    before, after = map(_integer, _list(datum))
    return before, after


def _list_of(convert: Callable[[Datum], Any]) -> Callable[[Datum], list[Any]]:
    return lambda datum: [convert(item) for item in _list(datum)]


_CONVERSIONS: dict[str, Callable[[Datum], Any]] = {
    "Datum": lambda datum: datum,
    "Expr": tensor,
    "DType": _dtype,
    "Size": _size,
    "int": _integer,
    "float": _literal(float, "a constant number", int),
    "bool": _literal(bool, "true or false"),
    "str": _string,
    "Sequence[Expr]": _list_of(tensor),
    "Sequence[Size]": _sizes,
    # torch-to-nnef writes one axis without its brackets.
    "Sequence[int]": lambda datum: _list_of(_integer)([datum] if type(datum) is int else datum),
    "Sequence[tuple[int, int]]": _list_of(_pair),
}


def dims_of(x: Expr) -> Shape:
    return shape_of(x.fact)


def rank_of(x: Expr) -> int:
    return len(dims_of(x))


def fixed_shape(x: Expr) -> list[int]:
    shape = dims_of(x)
    if not is_fixed(shape):
        raise ValueError(f"it needs a fixed shape, not {x.fact.shape_text}")
    return list(shape)


def sizes_of(x: Expr) -> list[Size]:
    return [
        dim if isinstance(dim, int) else op.Shape(x, start=axis, end=axis + 1)
        for axis, dim in enumerate(dims_of(x))
    ]


def size_tensor(sizes: Sequence[Size]) -> Expr:
    if all(isinstance(size, int) for size in sizes):
        return constant(np.array(sizes, np.int64))
    return concatenated([tensor([s]) if isinstance(s, int) else s for s in sizes], 0)


def concatenated(parts: Sequence[Expr], axis: int) -> Expr:
    return parts[0] if len(parts) == 1 else op.Concat(*parts, axis=axis)


def _const(x: Expr) -> Tensor | None:
    return x.const if isinstance(x, Value) else None


def converted(x: Expr, dtype: DType) -> Expr:
    """`x` in `dtype`. A cast of a literal is how tract writes a constant of that dtype."""
    if x.dtype == dtype:
        return x
    if isinstance(elements := _known(x), Expr):
        return x.cast(dtype)
    with np.errstate(all="ignore"):
        array = np.array(elements, x.dtype.numpy).reshape(fixed_shape(x))
        return constant(array.astype(dtype.numpy))


def promoted(*operands: Expr) -> list[Expr]:
    """The operands in the dtype that holds them all, where any float outranks any integer."""
    dtypes = [x.dtype for x in operands]
    floats = [dtype for dtype in dtypes if dtype.is_float]
    widest = DType.of(np.result_type(*(dtype.numpy for dtype in floats or dtypes)))
    return [converted(x, widest) for x in operands]


def of_one_dtype(*operands: Expr) -> list[Expr]:
    """A literal has no dtype of its own, so constants take that of the other operands."""
    computed = {x.dtype for x in operands if _const(x) is None and _known(x) is x}
    typed = computed or {x.dtype for x in operands if x.fact.size != 1}
    if len(typed) != 1:
        return promoted(*operands)
    (dtype,) = typed
    return [converted(x, dtype) for x in operands]


def aligned(*operands: Expr) -> list[Expr]:
    """NNEF lines shapes up from the first axis and ONNX from the last, so add the missing ones."""
    rank = max(map(rank_of, operands))
    return [
        x
        if rank_of(x) == rank or x.fact.size == 1
        else op.Unsqueeze(x, axes=list(range(rank_of(x), rank)))
        for x in operands
    ]


def is_zero(x: Expr) -> bool:
    return (const := _const(x)) is not None and const.size == 1 and const.uniform == 0
