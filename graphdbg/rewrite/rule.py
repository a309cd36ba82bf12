"""Rules: declaring one, and trying it at a node."""

from __future__ import annotations

import inspect
import linecache
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.graph import Expr, Graph, Node, Patch, Value, op
from graphdbg.graph.builder import OpsetTooOld
from graphdbg.graph.expr import Call, Operand
from graphdbg.ops import Fused
from graphdbg.rewrite import terms
from graphdbg.rewrite.compiler import REST, Pattern, compile_pattern
from graphdbg.rewrite.match import Context, Match, Refusal
from graphdbg.rewrite.matcher import EMPTY, Binding, Matcher
from graphdbg.trace import RuleInfo

RuleFunction = Callable[[Match], Any]

_PACKAGE = Path(__file__).resolve().parents[1]

# How far above its node a plain function is assumed to look.
_FUNCTION_DEPTH = 3

_CHAIN_OF = {"Add": "Add", "Sub": "Add", "Mul": "Mul", "Div": "Mul"}


class Found(NamedTuple):
    """A rule's patch at one site, and the nodes that it matched there, root first."""

    patch: Patch
    nodes: tuple[Node, ...]


class Screen(NamedTuple):
    """A rule's first guard, which turns most nodes away before a `Match` is made for them."""

    passes: Callable[[Graph, Node], bool]
    reason: str


class Rule:
    """Made by `@rule`. `term` is its pattern; a plain function has none."""

    def __init__(
        self,
        function: RuleFunction,
        term: terms.Term | None,
        kinds: frozenset[str] | None,
        *,
        cleanup: bool,
        regroup: bool,
        formula: str,
        screen: Screen | None = None,
    ) -> None:
        self.function, self.name, self.term = function, function.__name__, term
        self.cleanup, self.regroup, self.screen = cleanup, regroup, screen
        self.formula = formula or (terms.text_of(term) if term else "")
        self.file = Path(function.__code__.co_filename)
        self._kinds = kinds
        try:
            inspect.signature(function).bind("m")
        except TypeError:
            raise GraphdbgError(f"a rule takes the match alone: def {self.name}(m)") from None
        parts = list(terms.walk(term)) if term else []
        self._fused = {p.kind: p.definition for p in parts if isinstance(p, terms.Apply)}
        self.holes = frozenset(p.name for p in parts if isinstance(p, terms.Hole | terms.Label))
        for name in self.holes & {"graph", "node", *vars(Match)}:
            raise GraphdbgError(f"a part of a pattern cannot be called {name!r}: m.{name} is taken")

    def __repr__(self) -> str:
        return f"<rule {self.name}>"

    @cached_property
    def pattern(self) -> Pattern | None:
        return compile_pattern(self.term, regroup=self.regroup) if self.term else None

    @cached_property
    def _integer_pattern(self) -> Pattern | None:
        if self.term is None:
            return None
        return compile_pattern(self.term, integers=True, regroup=self.regroup)

    def pattern_at(self, node: Node) -> Pattern | None:
        return self._integer_pattern if node.output.dtype.is_int else self.pattern

    @cached_property
    def kinds(self) -> frozenset[str | None] | None:
        """The operators that can be its root, or None for any."""
        return self.pattern.kinds if self.pattern else self._kinds

    @cached_property
    def depth(self) -> int:
        """How far above its root a change can matter."""
        return terms.depth(self.pattern.term) + 1 if self.pattern else _FUNCTION_DEPTH

    def location(self, line: int | None = None) -> str:
        built_in = self.file.is_relative_to(_PACKAGE)
        file = self.file.relative_to(_PACKAGE.parent).as_posix() if built_in else self.file.name
        return f"{file}:{line or self.function.__code__.co_firstlineno}"

    @cached_property
    def info(self) -> RuleInfo:
        linecache.checkcache(str(self.file))
        lines = linecache.getlines(str(self.file))[self.function.__code__.co_firstlineno - 1 :]
        source = "".join(inspect.getblock(lines)) if lines else ""
        doc = inspect.getdoc(self.function) or ""
        return RuleInfo(self.name, doc, self.formula, self.location(), source, self.cleanup)

    def outcomes(self, context: Context, node: Node) -> Iterator[Found | Refusal]:
        """For each way in which the pattern matches at `node`: a patch, or the reason against."""
        if self.term is None or (pattern := self.pattern_at(node)) is None:
            yield self.judge(context, node, EMPTY)
            return
        for binding in Matcher(context.graph).match(pattern, node.output):
            yield self.judge(context, node, binding)

    def find(self, context: Context, node: Node) -> Found | None:
        if self.screen and not self.screen.passes(context.graph, node):
            return None
        for outcome in self.outcomes(context, node):
            if isinstance(outcome, Found):
                return outcome
        return None

    def judge(self, context: Context, node: Node, binding: Binding) -> Found | Refusal:
        """Run the rule's own function on one match."""
        m = Match(context, self.name, node, binding, self.holes)
        try:
            if self.screen:
                m.identify(self.screen.passes(context.graph, node), node, self.screen.reason)
            rest = binding.values.get(REST.name)
            m.identify(rest is None or rest not in m.inputs, node, "lies outside the pattern")
            for part in binding.nodes:
                if fused := self._fused.get(part.op.kind):
                    reason = f"is called {fused.name}, and has another formula"
                    m.require(m.ask(fused.defines, part), part, reason, "add the rule set expand")
            result = self.function(m)
            if result is None or result is False:
                reason = f"is left alone: the rule returned {result}, and gave no reason"
                return Refusal(node, reason, is_site=self.term is not None)
            if rest is not None:
                result = _regrouped(m, result, rest)
            if not isinstance(result, Patch):
                result = m.patch(_replacements(node, result))
        except Refusal as refusal:
            return refusal.with_traceback(None)
        except OpsetTooOld as error:
            return Refusal(node, f"cannot be rewritten: {error}", "export at a newer opset")
        if not (result.shunts or result.drops or result.interface):
            return Refusal(node, "would not change", is_site=False)
        return Found(result, m.nodes)


def _replacements(node: Node, result: Any) -> Mapping[Value, Operand]:
    """What takes the place of which value, in each of the ways that a rule may say it."""
    if isinstance(result, Mapping):
        return result
    results = result.outputs if isinstance(result, Node) else result
    if not isinstance(results, tuple | list):
        results = (result,)
    for item in results:
        if not isinstance(item, Expr | Real | np.ndarray):
            raise GraphdbgError(f"it returned {item!r}, and must return an expression or a patch")
    return dict(zip(node.outputs, results, strict=False))


def _regrouped(m: Match, result: object, rest: Value) -> Expr:
    """The rule's result, joined with the operand that was mixed into its sum or product."""
    m.identify(isinstance(result, Expr), m.node, "has other operands mixed in")
    for reader in m.graph.consumers(rest):
        while reader in m.nodes and reader is not m.node:
            m.require_unshared(reader.output)
            reader = m.graph.consumers(reader.output)[0]
    return Call(_CHAIN_OF[m.node.op.kind], (result, rest))


@dataclass(frozen=True)
class RuleSet:
    """Rules that run together to a fixed point. An earlier one goes before a later one."""

    name: str
    rules: tuple[Rule, ...]


def rule(
    *where: Expr | Fused | str,
    cleanup: bool = False,
    regroup: bool = False,
    formula: str = "",
    screen: Screen | None = None,
) -> Callable[[RuleFunction], Rule]:
    """Declare a rule: `@rule(pattern)`, or `@rule("Relu", "Clip")` for a plain function.

    With no argument, the function sees every node. It receives a `Match`, and returns what
    replaces the root: an expression, a tuple of them for several outputs, or a `Patch`.

    `cleanup` marks tidying, which `why` does not list and the UI can skip. `regroup` lets a sum or
    product match with one more operand mixed in: (x * y) * sigmoid(x). `formula` is for display.
    A `screen` makes a rule that sees every node quicker.
    """
    if any(inspect.isfunction(place) for place in where):
        raise GraphdbgError("@rule needs brackets: @rule(op.Relu(x)), @rule('Relu') or @rule()")
    patterns = [place for place in where if isinstance(place, Expr)]
    kinds = [p.kind if isinstance(p, Fused) else p for p in where if not isinstance(p, Expr)]
    if patterns and kinds:
        raise GraphdbgError("a rule takes patterns or operator names, not both")
    for kind in kinds:
        if not isinstance(kind, str):
            raise unknown_name("pattern", repr(kind), ())
        if "." not in kind:
            getattr(op, kind)  # Raises for a misspelt operator.
    options = tuple(map(terms.term_of, patterns))
    term = terms.Choice(options) if len(options) > 1 else next(iter(options), None)
    if isinstance(term, terms.Hole | terms.Literal):
        raise GraphdbgError("a pattern needs at least one operator")
    roots = frozenset(kinds) or None
    return lambda function: Rule(
        function, term, roots, cleanup=cleanup, regroup=regroup, formula=formula, screen=screen
    )
