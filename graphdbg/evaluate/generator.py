"""Input tensors that a real model accepts, from a fixed seed."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import ml_dtypes
import numpy as np
from numpy.random import Generator

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate.compare import is_inexact
from graphdbg.evaluate.limits import LARGEST_PROBE_BYTES, size_text
from graphdbg.evaluate.roles import Kind, Role
from graphdbg.evaluate.sizes import Axes, Plan, element_fact, size_of
from graphdbg.formats.sequences import TensorList
from graphdbg.graph import Array, DType, Value

_WORDS = np.array(["the", "quick", "Brown", "fox", "jumps", "", "1", "naïve"], object)
_SEQUENCE_LENGTH = 3
_MASKED = -10_000.0
_SAMPLE_RATE = 16_000
_MOST_AXES = 64
_MOST_SIZES = 8
_LONGEST_SIZE = 4096


class TooLarge(GraphdbgError):
    """The generated inputs would be over the limit."""


def _normal(factor: float) -> Callable[[Generator, tuple[int, ...]], Array]:
    return lambda rng, shape: rng.standard_normal(shape, np.float32) * np.float32(factor)


_STANDARD_NORMAL = _normal(1)


@dataclass(frozen=True)
class Family:
    """One kind of probe. `variant` picks the sizes, and also the seed and the state of flags.

    With `integers`, ids, positions and integer data lie at that number and beside it.
    """

    name: str
    variant: int = 0
    ordinary: bool = False
    padding: Literal["left", "right", "none"] = "right"
    floats: Callable[[Generator, tuple[int, ...]], Array] = _STANDARD_NORMAL
    integers: int | None = None


NORMAL = Family("normal", ordinary=True)
LARGER = Family("normal 2", 1, ordinary=True, padding="none")
SIZE_ONE = Family("size 1", 2, ordinary=True, padding="none")
LEFT_PADDING = Family("left padding", padding="left", integers=0)
LONG = Family("long", padding="none")
UNEVEN = Family("odd sizes")
EMPTY_CACHE = Family("empty cache", padding="none")
ONE_TOKEN = Family("one token")
MIXED_FLAGS = Family("mixed flags")
FAMILIES = (
    NORMAL,
    LARGER,
    SIZE_ONE,
    LEFT_PADDING,
    Family("zeros", floats=lambda _, shape: np.zeros(shape, np.float32)),
    Family("tiny", floats=_normal(1e-3)),
    Family("huge", floats=_normal(100)),
    Family("positive", floats=lambda rng, shape: rng.random(shape, np.float32) * np.float32(1e3)),
    LONG,
    UNEVEN,
    EMPTY_CACHE,
    ONE_TOKEN,
    MIXED_FLAGS,
)


def floats_near(number: float) -> Family:
    """Every other element is `number` itself, and the rest spread well past it on both sides."""

    def floats(rng: Generator, shape: tuple[int, ...]) -> Array:
        return np.where(_every_other(shape), number, rng.standard_normal(shape) * 4 * number)

    return Family(f"values near {number:g}", floats=floats)


def _every_other(shape: tuple[int, ...]) -> Array:
    return np.resize([True, False], shape)


def generate(axes: Axes, plan: Plan, family: Family) -> dict[str, Any]:
    """One tensor for each input that has no default."""
    sizes = axes.sizes(plan, family.variant)
    shapes = {
        value: tuple(size_of(dim, sizes) for dim in shape)
        for value, shape in axes.shapes(plan).items()
    }
    _refuse_large(shapes)
    past, tokens = (size_of(dim, sizes) for dim in (axes.past_axis(plan), axes.token_axis(plan)))
    flags = [value for value, role in axes.roles.items() if role.kind is Kind.FLAG]
    filler = _Filler(plan, family, past, tokens, flags[1::2] if family is MIXED_FLAGS else [])
    return {
        value.name: plan.kept[value.name]
        if value.name in plan.kept
        else filler.data(value, axes.roles[value], shape)
        for value, shape in shapes.items()
    }


def _refuse_large(shapes: dict[Value, tuple[int, ...]]) -> None:
    needs = {
        value: math.prod(filter(None, shape)) * (value.dtype or DType.F32).numpy.itemsize
        for value, shape in shapes.items()
    }
    if sum(needs.values()) > LARGEST_PROBE_BYTES:
        largest = max(needs, key=needs.__getitem__)
        raise TooLarge(
            f"generated inputs would need {size_text(sum(needs.values()))}, with {largest.name!r} "
            f"of shape {list(shapes[largest])}; the limit is {size_text(LARGEST_PROBE_BYTES)}"
        )
    for value, shape in shapes.items():
        if len(shape) > _MOST_AXES:
            raise TooLarge(f"{value.name!r} has {len(shape)} axes; the limit is {_MOST_AXES}")


@dataclass(frozen=True)
class _Filler:
    plan: Plan
    family: Family
    past: int
    tokens: int
    flags_off: list[Value]

    def data(self, value: Value, role: Role, shape: tuple[int, ...]) -> Any:
        # Each input has its own stream, so that it is the same in every family that leaves it be.
        rng = np.random.default_rng([self.family.variant, zlib.crc32(value.name.encode())])
        dtype = element_fact(value).dtype or DType.F32

        def tensor() -> Array:
            with np.errstate(over="ignore"):
                made = value not in self.flags_off and self._elements(rng, role, dtype, shape)
                elements = np.asarray(self._aimed(made, role, dtype, shape)).astype(dtype.numpy)
            return np.broadcast_to(elements, shape).copy()

        declared = value.fact.to_proto() if value.fact.container else None
        if declared and declared.HasField("optional_type"):
            declared = declared.optional_type.elem_type
        if declared and declared.HasField("sequence_type"):
            return TensorList((tensor() for _ in range(_SEQUENCE_LENGTH)), dtype)
        if declared and declared.HasField("map_type"):
            keys = _WORDS if declared.map_type.key_type == DType.STRING else range(len(_WORDS))
            return dict(zip(keys, self.family.floats(rng, _WORDS.shape).tolist(), strict=True))
        return tensor()

    def _elements(self, rng: Generator, role: Role, dtype: DType, shape: tuple[int, ...]) -> Any:
        if dtype == DType.STRING:
            return _WORDS[rng.integers(len(_WORDS), size=shape)]
        length = shape[-1] if shape else 1
        match role.kind:
            case Kind.MASK:
                return self._mask(shape)
            case Kind.ADDITIVE_MASK:
                return np.where(self._mask(shape), 0.0, _MASKED)
            case Kind.FLAG:
                return self.family.variant != 1 if self.plan.plain is None else self.plan.plain
            case Kind.SAMPLE_RATE:
                return _SAMPLE_RATE
            case Kind.DATA if is_inexact(dtype.numpy):
                largest = float(ml_dtypes.finfo(dtype.numpy).max)
                return self.family.floats(rng, shape).clip(-largest, largest)
            case Kind.INDEX if role.bound and self.plan.plain != 0:
                return rng.integers(role.bound, size=shape)
            case _ if self.plan.plain is not None:
                return self.plan.plain
            case Kind.INDEX:
                return rng.integers(2, size=shape)
            case Kind.POSITION:
                positions = self.past + (np.arange(length) if shape else 0)
                return positions % role.bound if role.bound else positions
            case Kind.LENGTH:
                return max(self.past + self.tokens, 1)
            case Kind.LAST_POSITION:
                return max(self.past + self.tokens - 1, 0)
            case Kind.TARGET_SHAPE:
                return np.where(np.arange(length) == length - 1, -1, 1) if shape else -1
            case Kind.COUNT:
                return (2, 3, 1)[self.family.variant]
            case Kind.OFFSET:
                return 0
        # A few integers may be sizes, which must stay small.
        extreme = self.family.floats is not _STANDARD_NORMAL and math.prod(shape) > _MOST_SIZES
        if extreme and dtype.is_int:
            limits = np.iinfo(dtype.numpy)
            return np.clip(self.family.floats(rng, shape).round(), limits.min, limits.max)
        return _integers(rng, dtype, shape)

    def _aimed(self, elements: Any, role: Role, dtype: DType, shape: tuple[int, ...]) -> Any:
        """`elements`, moved to the family's `integers` as far as the input can hold those."""
        number = self.family.integers
        if number is None or not dtype.is_int:
            return elements
        limits = ml_dtypes.iinfo(dtype.numpy)
        aimed = np.resize(np.repeat([number, number + 1, number - 1], 2), shape)
        if role.kind is Kind.POSITION:
            aimed = elements + max(number - self.past - self.tokens // 2, 0)
        if role.kind in (Kind.INDEX, Kind.POSITION):
            fits = (aimed >= 0) & (aimed < min(role.bound or _LONGEST_SIZE, limits.max))
        else:
            may_be_sizes = math.prod(shape) <= _MOST_SIZES and abs(number) > _LONGEST_SIZE
            is_data = role.kind is Kind.DATA and not may_be_sizes
            fits = is_data & (aimed >= limits.min) & (aimed <= limits.max)
        return np.where(fits & _every_other(shape), aimed, elements)

    def _mask(self, shape: tuple[int, ...]) -> Array:
        """Ones, but for padding on one side of the last row of the batch."""
        mask = np.ones(shape, bool)
        if self.family.padding != "none" and mask.size and shape:
            padded = min(max(shape[-1] // 3, 2), shape[-1] - 1)
            row = mask[-1] if len(shape) > 1 else mask
            row = row if self.family.padding == "left" else row[..., ::-1]
            row[..., :padded] = False
        return mask


def _integers(rng: Generator, dtype: DType, shape: tuple[int, ...]) -> Any:
    """Bytes are pixels or quantised numbers. Wider ones stay small, and are never zero."""
    if dtype in (DType.U8, DType.I8):
        return rng.integers(256, size=shape)
    if not dtype.is_int:
        return rng.integers(2, size=shape)
    signs = rng.choice([-1, 1], shape) if dtype.is_signed_int and math.prod(shape) > 1 else 1
    return rng.integers(1, 10, shape) * signs
