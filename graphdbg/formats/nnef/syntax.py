"""The text of graph.nnef as a tree, and how names and literals are spelt in it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import lark

from graphdbg.errors import GraphdbgError


class Reference(NamedTuple):
    name: str


class Invocation(NamedTuple):
    """A call. `a + b` is a call of `add`, marked as `is_operator`."""

    name: str
    args: Sequence[Term]
    keywords: dict[str, Term]
    generic: str | None = None
    is_operator: bool = False


# Arrays and tuples are both lists.
Term: TypeAlias = "bool | int | float | str | list[Term] | Reference | Invocation"
Target: TypeAlias = "str | list[Target]"


class Assignment(NamedTuple):
    target: Target
    term: Term
    line: int


class Fragment(NamedTuple):
    """`parameters` has the default of each, or None."""

    parameters: dict[str, Term | None]
    results: list[str]
    body: list[Assignment]


class Document(NamedTuple):
    fragments: dict[str, Fragment]
    name: str
    inputs: list[str]
    outputs: list[str]
    body: list[Assignment]


class _Keyword(NamedTuple):
    name: str
    term: Term


_BINARY = {
    "+": "add", "-": "sub", "*": "mul", "/": "div", "^": "pow", "&&": "and", "||": "or",
    "<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne",
}  # fmt: skip
_RESERVED = frozenset(
    "version extension graph fragment tensor integer scalar logical string shape_of length_of "
    "range_of for in yield if else NaN".split()
)
# tract takes the start of "infer" or "true_value" for a literal.
_PLAIN_IDENTIFIER = re.compile(r"(?!inf|true|false)[A-Za-z_][A-Za-z0-9_]*")


def is_plain(name: str) -> bool:
    """Whether `name` is an identifier as it stands."""
    return name not in _RESERVED and _PLAIN_IDENTIFIER.fullmatch(name) is not None


def quoted(text: str) -> str:
    return '"' + re.sub(r"""["'\\]""", r"\\\g<0>", text) + '"'


def _unquoted(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1], flags=re.DOTALL)


def _number(text: str) -> int | float:
    return int(text) if text.isdigit() and len(text) <= 20 else float(text)


@lark.v_args(inline=True)
class _ToTerms(lark.Transformer[lark.Token, Document]):
    """One method for each rule of grammar.lark."""

    def document(self, version: str, fragments: Any, *graph: Any) -> Document:
        if not version.startswith("1."):
            raise GraphdbgError(f"it is NNEF {version[:20]}, and only version 1 is read")
        return Document(fragments, *graph)

    def fragments(self, *fragments: tuple[str, Fragment | None]) -> dict[str, Fragment]:
        return {name: fragment for name, fragment in fragments if fragment}

    def fragment(self, name: str, parameters: Any, results: Any, body: Any) -> Any:
        return name, None if body is None else Fragment(parameters, list(results), body)

    def declared_only(self) -> None:
        return None

    def parameters(self, *parameters: tuple[str, Term | None]) -> dict[str, Term | None]:
        return dict(parameters)

    def items(self, *items: Any) -> list[Any]:
        return list(items)

    names = body = parameter = items

    def assignment(self, *parts: Any) -> Assignment:
        *targets, equals, term = parts
        return Assignment(targets if len(targets) > 1 else targets[0], term, equals.line)

    def binary(self, left: Term, operator: str, right: Term) -> Term:
        return Invocation(_BINARY[operator], (left, right), {}, is_operator=True)

    def unary(self, operator: str, operand: Term) -> Term:
        if operator == "+":
            return operand
        if operator == "-" and isinstance(operand, int | float):
            return -operand
        return Invocation("neg" if operator == "-" else "not", (operand,), {}, is_operator=True)

    def logical(self, token: str) -> Term:
        return token == "true"

    def number(self, token: str) -> Term:
        return _number(token)

    def integers(self, token: str) -> Term:
        return [_number(part) for part in token[1:-1].split(", ")]

    def string(self, token: str) -> Term:
        return _unquoted(token)

    def name(self, token: lark.Token) -> str:
        return str(token) if token.type == "IDENTIFIER" else _unquoted(token[1:])

    def reference(self, name: str) -> Term:
        return Reference(name)

    def keyword(self, name: str, equals: str, term: Term) -> _Keyword:
        return _Keyword(name, term)

    def invocation(self, name: str, generic: str | None, *arguments: Term | _Keyword) -> Term:
        args = [arg for arg in arguments if not isinstance(arg, _Keyword)]
        keywords = {arg.name: arg.term for arg in arguments if isinstance(arg, _Keyword)}
        return Invocation(name, args, keywords, generic and generic[1:-1].strip())


@cache
def _parser() -> lark.Lark:
    return lark.Lark.open(
        "grammar.lark", __file__, start="document", parser="lalr", transformer=_ToTerms()
    )


def parse(text: str) -> Document:
    try:
        document: Any = _parser().parse(text)
    except lark.UnexpectedInput as error:
        if isinstance(error, lark.UnexpectedToken) and error.token.type == "$END":
            raise GraphdbgError("the graph's text ends too early") from None
        found = text[error.pos_in_stream :][:24].partition("\n")[0]
        raise GraphdbgError(f"line {error.line}: a syntax error at {found!r}") from None
    assert isinstance(document, Document)
    return document
