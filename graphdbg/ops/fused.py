"""Fused operators, each defined once, by its formula.

The formula gives the operator's facts, its evaluation, its expansion and its ONNX function body.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.graph import Expr, Fact, Op, Value, build
from graphdbg.graph.builder import DEFAULT_OPSET
from graphdbg.graph.expr import Call, Operand
from graphdbg.graph.functions import function_of
from graphdbg.graph.operators import FUSED_DOMAIN, kind_of, make_op
from graphdbg.graph.protos import body_key, opsets_of


class FusedCall(Call):
    __slots__ = ("definition",)

    definition: Fused


class Fused:
    """Calling one makes an expression, for a graph, a pattern or a replacement alike."""

    def __init__(self, formula: Callable[..., Expr]) -> None:
        self.formula = formula
        self.name = formula.__name__
        self.kind = kind_of(FUSED_DOMAIN, self.name)
        self.__doc__ = formula.__doc__
        parameters = inspect.signature(formula).parameters.values()
        self.input_names = [p.name for p in parameters if p.kind != p.KEYWORD_ONLY]
        keywords = {p.name: p.default for p in parameters if p.kind == p.KEYWORD_ONLY}
        self.defaults = {k: tuple(v) if isinstance(v, list) else v for k, v in keywords.items()}
        self._bodies: set[bytes] = set()
        self._specialised = lru_cache(maxsize=1024)(self._specialise)

    def __repr__(self) -> str:
        return f"<fused operator {self.name}>"

    def __call__(self, *inputs: Operand, **attributes: Any) -> Expr:
        if len(inputs) > len(self.input_names):
            raise GraphdbgError(f"{self.name} takes only {', '.join(self.input_names)}")
        for name in attributes.keys() - self.defaults.keys():
            if name in self.input_names:
                raise GraphdbgError(
                    f"{name} is an input of {self.name}, and goes by position. "
                    f"To make it an attribute, define {self.name}(..., *, {name})"
                )
            raise unknown_name(f"attribute of {self.name}", name, self.defaults)
        attributes = {name: self._plain(name, given) for name, given in attributes.items()}
        made = FusedCall(self.name, inputs, attributes, domain=FUSED_DOMAIN, maker=self._make)
        made.definition = self
        return made

    def defines(self, op: Op, inputs: Sequence[Fact | None]) -> bool:
        """Whether `op` has this formula. A file or a rule may give the name to another one."""
        if op.function is None or op.function.digest in self._bodies:
            return op.function is not None
        try:
            ours = self._make(inputs, op.attrs, opsets_of(op.function.proto.opset_import)).function
        except (GraphdbgError, LookupError, TypeError, ValueError):
            return False
        return ours is not None and body_key(ours) == body_key(op.function)

    def _plain(self, name: str, given: Any) -> Any:
        """An attribute as a number, a string or a tuple of them."""
        if isinstance(given, Value) and given.const:
            given = given.const.array
        if isinstance(given, np.ndarray | np.generic):
            given = given.tolist()
        items = given if isinstance(given, list | tuple) else [given]
        if given is not None and not all(isinstance(item, Real | str) for item in items):
            raise GraphdbgError(
                f"the attribute {name} of {self.name} takes a number, a string or a list of them: "
                "make anything else an input"
            )
        return tuple(given) if isinstance(given, list) else given

    def _make(
        self, inputs: Sequence[Fact | None], given: Mapping[str, Any], opsets: Mapping[str, int]
    ) -> Op:
        attributes = {**self.defaults, **given}
        for name, attribute in attributes.items():
            if attribute is inspect.Parameter.empty:
                raise GraphdbgError(f"{self.name} needs the attribute {name!r}")
        return self._specialised(
            tuple(fact and fact._replace(elements=None) for fact in inputs),
            tuple(attributes.items()),
            opsets.get("", DEFAULT_OPSET),
        )

    def _specialise(
        self, inputs: tuple[Fact | None, ...], items: tuple[tuple[str, Any], ...], opset: int
    ) -> Op:
        attributes = dict(items)
        names = self.input_names
        formals = [Value(name, fact or Fact()) for name, fact in zip(names, inputs, strict=False)]
        given = [formal if fact else None for formal, fact in zip(formals, inputs, strict=True)]
        result = self.formula(*given, **attributes)
        if not isinstance(result, Expr):
            raise GraphdbgError(f"{self.name} must return one expression, not {result!r}")
        body = build({"result": result}, formals, opset=opset, name=self.name)
        function = function_of(body, FUSED_DOMAIN, attributes)
        self._bodies.add(function.digest)
        return make_op(self.name, FUSED_DOMAIN, 1, attributes, function)


def fused(formula: Callable[..., Expr]) -> Fused:
    """Define an operator by its formula.

    Positional parameters are its inputs (None if left out) and keyword-only ones its attributes.
    The formula runs once for each set of dtypes, shapes and attributes, and may look at them.
    """
    return Fused(formula)
