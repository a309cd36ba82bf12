"""Assertions for the tests of your own rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphdbg import session
from graphdbg.formats.models import Model
from graphdbg.graph import Expr, build
from graphdbg.rewrite import Rule
from graphdbg.rules import RuleSpec
from graphdbg.session import Session


def _run(rule: Rule, model: Model | Expr, among: Sequence[RuleSpec], **options: Any) -> Session:
    graph = build(model) if isinstance(model, Expr) else model
    return session.open(graph, rules=[*among, rule], **options)


def assert_fires(
    rule: Rule,
    model: Model | Expr,
    *,
    times: int | None = None,
    among: Sequence[RuleSpec] = (),
    **options: Any,
) -> Session:
    """Assert that `rule` fires on `model`, and that every step is checked and keeps the results.

    `times` is how often it must fire, `among` the rules or sets that run with it, and `options`
    those of `graphdbg.open`. Where it does not fire, the message says why not.
    """
    __tracebackhide__ = True
    run = _run(rule, model, among, **options)
    report = run.check()
    for result in (*report.results, report.outputs):
        if not result.verdict.is_good:
            is_step = result is not report.outputs
            what = f"step {result.index} ({run.trace.step(result.index).rule})" if is_step else ""
            detail = result.reason or f"error {result.error:.2g} on the probe {result.probe!r}"
            raise AssertionError(f"{what or 'the final outputs'}: {result.verdict}: {detail}")
    fired = run.trace.rule_counts().get(rule.name, 0)
    if fired != times and (times is not None or not fired):
        misses = [f"\n  {miss['node']}: {miss['reason']}" for miss in _misses(run, rule)]
        wanted = "" if times is None else f", not {times}"
        raise AssertionError(f"{rule.name} fired {fired} times{wanted}{''.join(misses[:5])}")
    return run


def assert_refuses(
    rule: Rule, model: Model | Expr, *, because: str = "", among: Sequence[RuleSpec] = ()
) -> None:
    """Assert that `rule` does not fire on `model`, and that a reason for it contains `because`."""
    __tracebackhide__ = True
    run = _run(rule, model, among)
    if step := next((step for step in run.trace.steps if step.rule == rule.name), None):
        raise AssertionError(step.fault or f"{rule.name} fired, at step {step.index}")
    reasons = [miss["reason"] for miss in _misses(run, rule)] if because else []
    if because and not any(because in reason for reason in reasons):
        raise AssertionError(f"no reason contains {because!r}: {reasons}")


def _misses(run: Session, rule: Rule) -> list[dict[str, Any]]:
    misses: list[dict[str, Any]] = run.why(rule.name).as_json()["misses"]
    return misses
