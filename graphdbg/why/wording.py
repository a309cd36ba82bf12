"""Says what is wrong at a site, and the smallest change that would mend it."""

from __future__ import annotations

from typing import NamedTuple

from graphdbg.graph import DType, Node, NotStatic
from graphdbg.graph.nodes import facts_of
from graphdbg.rewrite.matcher import Mismatch, Problem
from graphdbg.rewrite.terms import Hole, Label, Literal, text_of
from graphdbg.why.foreign import Effect, Run
from graphdbg.why.misses import Cause
from graphdbg.why.phrases import action, contents, listed, name_of, number, operator, origin
from graphdbg.why.sites import Site
from graphdbg.why.tolerant import Flaw

_FAMILIES = {"Sub": "Add", "Div": "Mul"}


class Finding(NamedTuple):
    cause: Cause
    reason: str
    hint: str = ""


def findings(site: Site) -> list[Finding]:
    """One for each flaw, and one for the guard that fails."""
    found = [_about_flaw(site, flaw) for flaw in site.flaws]
    if refusal := site.refusal:
        reason = f"{name_of(refusal.subject)} {refusal.reason}"
        found.append(Finding(Cause.GUARD, reason, refusal.hint))
    return list(dict.fromkeys(found))


def _about_flaw(site: Site, flaw: Flaw) -> Finding:
    if flaw.run:
        return Finding(flaw.cause, *_about_run(site, flaw.run))
    assert flaw.mismatch is not None
    about = {
        Cause.OPERATOR: _about_operator,
        Cause.UNFUSED_PART: _about_unfused_part,
        Cause.CONSTANT: _about_constant,
        Cause.NOT_CONSTANT: _about_variable,
        Cause.ATTRIBUTE: _about_attribute,
        Cause.SOURCES: _about_sources,
    }[flaw.cause]
    return Finding(flaw.cause, *about(site, flaw, flaw.mismatch))


def _about_run(site: Site, run: Run) -> tuple[str, str]:
    readers = [
        node for node in dict.fromkeys(site.binding.nodes) if run.result in site.wiring[node]
    ]
    what = listed(action(node, site.wiring[node]) for node in run.nodes)
    verb = "stands" if len(run.nodes) == 1 else "stand"
    if [node.op.kind for node in run.nodes] == ["Cast", "Cast"] and run.effect is Effect.ELEMENTS:
        what, verb = f"{action(run.nodes[0], ())} and back", "stands"
    after = listed(dict.fromkeys(node.op.type for node in readers))
    reason = f"{what} {verb} between {origin(run.source)} and {after}"
    names, them = listed(map(name_of, run.nodes)), "it" if len(run.nodes) == 1 else "them"
    if twin := twin_of(site, run):
        return reason, f"merge {names} with {name_of(twin)}, or remove one of them"
    if run.effect in (Effect.SHAPE, Effect.LAYER):
        return reason, f"move {names} out of the pattern"
    if run.effect is Effect.DTYPE or all(node.op.kind == "Cast" for node in run.nodes):
        return reason, f"remove {names}, so that the whole pattern is computed in one dtype"
    return reason, f"remove {names}, or move {them} out of the pattern"


def twin_of(site: Site, run: Run) -> Node | None:
    """The matched node next to a foreign one that could as well be the stranger of the two."""
    if len(run.nodes) != 1:
        return None
    (stranger,) = run.nodes
    free = set(site.binding.values.values())
    for node in site.matched:
        inputs = site.wiring[node]
        if node is run.source.producer or run.result in inputs:
            kinds = {_FAMILIES.get(n.op.kind, n.op.kind) for n in (node, stranger)}
            takes_any = any(value and value.const and value in free for value in inputs)
            has_constant = any(value and value.const for value in site.wiring[stranger])
            if len(kinds) == 1 and (len(inputs) == 1 or (takes_any and has_constant)):
                return node
    return None


def wanted_by(mismatch: Mismatch) -> str:
    """What the pattern has at the place of a mismatch."""
    if mismatch.form:
        return operator(mismatch.form.kind)
    term = mismatch.pattern.term
    return term.name if isinstance(term, Hole | Label) else text_of(term)


def _reader(mismatch: Mismatch) -> str:
    return mismatch.reader.op.type if mismatch.reader else "the rule"


def _about_operator(site: Site, flaw: Flaw, mismatch: Mismatch) -> tuple[str, str]:
    value, wanted = mismatch.value, wanted_by(mismatch)
    if not flaw.is_gap:
        assert value.producer is not None
        reason = f"{origin(value)} stands where the pattern has {wanted}"
        return reason, f"replace {name_of(value.producer)} with {wanted}"
    if mismatch.reader:
        reason = f"{_reader(mismatch)} reads {origin(value)} where the pattern has {wanted}"
        return reason, f"compute {value.name} as {wanted}"
    kinds = sorted(operator(kind) for kind in site.rule.kinds or () if kind)
    hint = f"compute {value.name} as {site.rule.formula}"
    if site.root.op.type in kinds:
        return f"what this {site.root.op.type} reads is nothing like the pattern", hint
    return f"the node is {origin(value)}, and the pattern ends in {listed(kinds, 'or')}", hint


def _about_unfused_part(site: Site, flaw: Flaw, mismatch: Mismatch) -> tuple[str, str]:
    assert mismatch.value.producer is not None
    place = name_of(mismatch.value.producer)
    return f"{wanted_by(mismatch)} was not fused at {place}", f"mend the miss at {place}"


def _about_constant(site: Site, flaw: Flaw, mismatch: Mismatch) -> tuple[str, str]:
    value, term, reader = mismatch.value, mismatch.pattern.term, _reader(mismatch)
    assert value.const is not None
    if mismatch.problem is Problem.WIDENS:
        reason = f"the constant of {reader} is {value.fact}, and broadcasts the other operand"
        return reason, f"make {value.name} a scalar"
    wanted = number(term.number, value.const.uniform) if isinstance(term, Literal) else None
    if value.const.uniform is None:
        reason = f"the constant of {reader} is {value.fact}, and not one number throughout"
        return reason, f"make {value.name} {wanted or 'a scalar'}"
    if not isinstance(term, Literal):
        return f"{reader} divides by 0", f"give {value.name} another value"
    found = number(value.const.uniform, term.number)
    return f"{reader} has {found} where the pattern has {wanted}", f"set {value.name} to {wanted}"


def _about_variable(site: Site, flaw: Flaw, mismatch: Mismatch) -> tuple[str, str]:
    value = mismatch.value
    if value.default is not None:
        reason = f"{value.name} is also a graph input, so a caller may override it"
        return reason, "take the initializer off the list of graph inputs"
    reason = f"{_reader(mismatch)} reads {origin(value)} where the pattern has a constant"
    return f"{reason}, {wanted_by(mismatch)}", f"make {value.name} an initializer"


def _about_attribute(site: Site, flaw: Flaw, mismatch: Mismatch) -> tuple[str, str]:
    node, form, name = mismatch.value.producer, mismatch.form, mismatch.parameter
    assert node is not None
    assert form is not None
    inputs = site.wiring[node]
    if mismatch.problem is Problem.INPUTS:
        given, wanted = sum(value is not None for value in inputs), len(form.slots)
        reason = f"{node.op.type} has {given} of its inputs, and the pattern {wanted}"
        return reason, f"give {name_of(node)} the inputs that the pattern has"
    wanted_text = _parameter(name, dict(form.params)[name])
    try:
        found = f"has {name}={_parameter(name, node.op.param(name, facts_of(inputs)))}"
    except (NotStatic, ValueError):
        found = f"has no constant {name}"
    reason = f"{node.op.type} {found} where the pattern has {wanted_text}"
    return reason, f"set {name}={wanted_text} on {name_of(node)}"


def _parameter(name: str, parameter: object) -> str:
    if name == "to":
        return DType.of(parameter).long_name
    if isinstance(parameter, float):
        return number(parameter)
    return str(list(parameter) if isinstance(parameter, tuple) else parameter)


def _about_sources(site: Site, flaw: Flaw, mismatch: Mismatch) -> tuple[str, str]:
    assert flaw.bound is not None
    here, there = (contents(v) if v.const else v.name for v in (mismatch.value, flaw.bound))
    others = [node for node in site.matched if flaw.bound in site.wiring[node]]
    other = next((node.op.type for node in others if node is not mismatch.reader), "it")
    other = f"the other {other}" if other == _reader(mismatch) else other
    reason = (
        f"{_reader(mismatch)} reads {here} and {other} reads {there}, "
        f"where the pattern has one {wanted_by(mismatch)}"
    )
    return reason, "let both read the same value"
