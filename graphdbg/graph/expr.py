"""Expressions: formulas over tensors, written with Python's operators.

An expression is only a description. `graphdbg.graph.builder` turns it into nodes at a model's
own opset, and `graphdbg.rewrite` reads it as a pattern. A value of a graph is an expression too.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.graph.dims import Shape
from graphdbg.graph.dtypes import DType
from graphdbg.graph.facts import Fact
from graphdbg.graph.operators import Op, kind_of
from graphdbg.graph.schemas import newest_schema

# An expression, a number, a list or array of numbers, or None for an input that is left out.
Operand: TypeAlias = Any

# Makes the operator of a call from its inputs' facts, its parameters and the model's opsets.
OpMaker: TypeAlias = Callable[[Sequence[Fact | None], Mapping[str, Any], Mapping[str, int]], Op]

END = 2**63 - 1


def _operator(op_type: str, *, swapped: bool = False) -> Callable[[Expr, Operand], Expr]:
    if swapped:
        return lambda self, other: Call(op_type, (other, self))
    return lambda self, other: Call(op_type, (self, other))


def _comparison(op_type: str) -> Callable[[Expr, Operand], Expr]:
    return lambda self, other: Comparison(op_type, (self, other))


class Expr:
    """Anything that stands for a tensor. `==` compares identity: write `op.Equal` for ONNX's."""

    __slots__ = ()

    # Makes `array * expr` call `__rmul__` once, where NumPy would loop over the array.
    __array_ufunc__ = None
    # `__getitem__` never runs out, so Python's fallback for iteration would not end.
    __iter__ = None

    if TYPE_CHECKING:

        @property
        def fact(self) -> Fact: ...

    __add__, __radd__ = _operator("Add"), _operator("Add", swapped=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", swapped=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", swapped=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", swapped=True)
    __pow__, __rpow__ = _operator("Pow"), _operator("Pow", swapped=True)
    __matmul__, __rmatmul__ = _operator("MatMul"), _operator("MatMul", swapped=True)
    __and__, __rand__ = _operator("And"), _operator("And", swapped=True)
    __or__, __ror__ = _operator("Or"), _operator("Or", swapped=True)
    __xor__, __rxor__ = _operator("Xor"), _operator("Xor", swapped=True)
    __lt__, __le__ = _comparison("Less"), _comparison("LessOrEqual")
    __gt__, __ge__ = _comparison("Greater"), _comparison("GreaterOrEqual")

    def __neg__(self) -> Expr:
        return Call("Neg", (self,))

    def __abs__(self) -> Expr:
        return Call("Abs", (self,))

    def __invert__(self) -> Expr:
        return Call("Not", (self,))

    def __getitem__(self, index: Any) -> Expr:
        """NumPy's slices, with at most one `...`: `x[..., :4]`."""
        items = list(index) if isinstance(index, tuple) else [index]
        gap = items.index(...) if ... in items else len(items)
        cuts = []
        for position, item in enumerate(items):
            if position != gap and not isinstance(item, slice):
                raise GraphdbgError(f"an expression takes slices, not {item!r}: use op.Gather")
            if position != gap and item != slice(None):
                step = item.step or 1
                first, last = (0, END) if step > 0 else (-1, -END)
                start = first if item.start is None else item.start
                end = last if item.stop is None else item.stop
                cuts.append((start, end, position - len(items) * (position > gap), step))
        if not cuts:
            return self
        starts, ends, axes, steps = zip(*cuts, strict=True)
        params = {"starts": starts, "ends": ends, "axes": axes}
        return Call("Slice", (self,), params | ({"steps": steps} if set(steps) != {1} else {}))

    @property
    def dtype(self) -> DType:
        return self.fact.dtype

    @property
    def shape(self) -> Shape | None:
        return self.fact.shape

    @property
    def rank(self) -> int | None:
        return self.fact.rank

    def cast(self, dtype: Any) -> Expr:
        """This tensor in another dtype. It adds no node where the dtype is that already."""
        return Call("Cast", (self,), {"to": DType.of(dtype)}, optional=True)

    def named(self, name: str) -> Expr:
        """The same tensor under a name: of its value in a graph, or of `m.name` in a pattern."""
        return Named(self, name)


class Derived(Expr):
    """An expression that is computed from others."""

    __slots__ = ("known_fact",)

    known_fact: Fact

    @property
    def fact(self) -> Fact:
        from graphdbg.graph.builder import fact_of

        return fact_of(self)


class Call(Derived):
    """One operator applied to operands. As an expression it stands for the first output."""

    __slots__ = ("args", "domain", "maker", "optional", "outputs", "params", "type")

    def __init__(
        self,
        type: str,
        args: Sequence[Operand],
        params: Mapping[str, Any] | None = None,
        *,
        domain: str = "",
        outputs: int = 1,
        maker: OpMaker | None = None,
        optional: bool = False,
    ) -> None:
        self.type, self.domain, self.outputs = type, domain, outputs
        self.args, self.params = tuple(args), params or {}
        self.maker, self.optional = maker, optional

    def __repr__(self) -> str:
        return f"{self.type}(...)"

    @property
    def kind(self) -> str:
        return kind_of(self.domain, self.type)

    def results(self) -> tuple[Expr, ...]:
        return (self, *(Pick(self, index) for index in range(1, self.outputs)))


class Comparison(Call):
    """`x > 0` is a tensor. Taken for a truth, it would silently always hold."""

    __slots__ = ()

    def __bool__(self) -> bool:
        raise GraphdbgError(
            "comparing a tensor makes a node, not a truth: compare m.tensor_of(...).array, "
            "or match a number(...)"
        )


class Pick(Derived):
    """One output of an operator that has several."""

    __slots__ = ("call", "index")

    def __init__(self, call: Call, index: int) -> None:
        self.call, self.index = call, index


class Named(Derived):
    __slots__ = ("inner", "name")

    def __init__(self, inner: Expr, name: str) -> None:
        self.inner, self.name = inner, name


def call(operator: Op, *inputs: Operand, outputs: int = 1) -> Call:
    """An existing operator, attributes and all, on other inputs: `call(node.op, a, b)`."""
    return Call(
        operator.type, inputs, domain=operator.domain, outputs=outputs, maker=lambda *_: operator
    )


class Operators:
    """Every operator of a domain by name: `op.Softmax(x, axis=-1)`, `op["com.microsoft"].Gelu(x)`.

    A keyword names an attribute or an input, and the builder writes whichever the opset wants.
    With `outputs=n` the result is a tuple of n expressions.
    """

    def __init__(self, domain: str = "") -> None:
        self._domain = domain

    def __getitem__(self, domain: str) -> Operators:
        return Operators(domain)

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        if op_type.startswith("_"):
            raise AttributeError(op_type)
        if not self._domain and newest_schema("", op_type) is None:
            import onnx

            known = {schema.name for schema in onnx.defs.get_all_schemas()}
            raise unknown_name("operator", op_type, known)

        def make(*args: Operand, outputs: int | None = None, **params: Any) -> Any:
            made = Call(op_type, args, params, domain=self._domain, outputs=outputs or 1)
            return made if outputs is None else made.results()

        setattr(self, op_type, make)
        return make


op = Operators()


def _function(op_type: str) -> Callable[[Operand], Expr]:
    return lambda x: Call(op_type, (x,))


erf = _function("Erf")
exp = _function("Exp")
log = _function("Log")
relu = _function("Relu")
sigmoid = _function("Sigmoid")
sqrt = _function("Sqrt")
tanh = _function("Tanh")
