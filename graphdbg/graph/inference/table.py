"""The table of inferences by operator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from graphdbg.graph.facts import Fact

# Called as f(op, inputs, *facts): `inputs` has None where an input is left out, for `Op.param`.
Inference: TypeAlias = Callable[..., Fact | Sequence[Fact]]
_F = TypeVar("_F", bound=Inference)

INFERENCES: dict[str, Inference] = {}


def infers(kinds: str) -> Callable[[_F], _F]:
    def register(inference: _F) -> _F:
        INFERENCES.update(dict.fromkeys(kinds.split(), inference))
        return inference

    return register
