"""How a node is written: as a call of an NNEF operator, or as simpler ONNX operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from graphdbg.errors import GraphdbgError
from graphdbg.formats.nnef.operands import fixed_shape, rank_of
from graphdbg.formats.nnef.syntax import Invocation
from graphdbg.formats.nnef.tensor_file import DTYPES
from graphdbg.graph import Array, Expr, Fact, Inputs, Op, Value, op
from graphdbg.graph.nodes import facts_of
from graphdbg.graph.params import Facts, from_front


class Unwritable(GraphdbgError):
    """NNEF has no way to say this. The writer adds which node it is."""


@dataclass(frozen=True)
class Site:
    """A node whose inputs have fixed shapes. `results` are the facts of its outputs."""

    op: Op
    inputs: Inputs
    results: Sequence[Fact]

    @property
    def x(self) -> Value:
        first = self.inputs[0]
        assert first is not None
        return first

    @property
    def operands(self) -> list[Value]:
        return [value for value in self.inputs if value]

    @property
    def facts(self) -> Facts:
        return facts_of(self.inputs)

    @property
    def shape(self) -> list[int]:
        """Of the first output."""
        return fixed_shape(Value("", self.results[0]))

    @property
    def axis(self) -> int:
        return from_front([self.op.attrs["axis"]], rank_of(self.x))[0]

    def input(self, slot: int) -> Value | None:
        return self.inputs[slot] if slot < len(self.inputs) else None

    def arrays(self, first: int = 0) -> list[Array | None] | None:
        """The contents of the inputs from the `first` on, if they are all constant."""
        inputs = self.inputs[first:]
        if not all(value.const for value in inputs if value):
            return None
        return [value.const.array if value and value.const else None for value in inputs]

    def param(self, name: str, default: Any = None) -> Any:
        found = self.op.param(name, self.facts)
        return default if found is None else found


# The arguments of an invocation may be expressions. A sequence has one entry for each output.
Spelling: TypeAlias = Invocation | Expr | Sequence[Expr]
# Gives None to leave the node to its function body.
Speller: TypeAlias = Callable[[Site], Spelling | None]
_S = TypeVar("_S", bound=Speller)

SPELLERS: dict[str, Speller] = {}


def spells(*kinds: str, checked: bool = True) -> Callable[[_S], _S]:
    """Register a speller. A `checked` one sees only tensors that NNEF can hold."""

    def register(speller: _S) -> _S:
        def after_check(site: Site) -> Spelling | None:
            require_fit(*(value.fact for value in site.operands), site.results[0])
            return speller(site)

        SPELLERS.update(dict.fromkeys(" ".join(kinds).split(), after_check if checked else speller))
        return speller

    return register


def require_fit(*facts: Fact) -> None:
    for fact in facts:
        if fact.size is None:
            raise Unwritable(f"the shape of {fact} is not known before it runs")
        if fact.dtype not in DTYPES:
            raise Unwritable(f"NNEF has no {fact.dtype.long_name}")


def nnef(operator: str, /, *args: Any, **keywords: Any) -> Invocation:
    return Invocation(operator, args, keywords)


def with_rank(x: Expr, rank: int) -> Expr:
    """`x` with leading axes of size 1, which ONNX's broadcasting implies and NNEF's does not."""
    missing = rank - rank_of(x)
    return op.Unsqueeze(x, axes=list(range(missing))) if missing > 0 else x


def of_one_rank(*operands: Expr) -> list[Expr]:
    rank = max(map(rank_of, operands))
    return [with_rank(x, rank) for x in operands]


def along(x: Expr, axis: int, rank: int) -> Expr:
    """A vector or a scalar, shaped to broadcast along one axis of a tensor of that rank."""
    shaped: Expr = op.Reshape(x, [-1, *[1] * (rank - 1 - axis)]) if x.rank else x
    return shaped
