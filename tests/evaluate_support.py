"""Traces made by hand, one replacement at a time, and ONNX models from their text."""

from support import model_from_text

from graphdbg.evaluate import check
from graphdbg.formats.onnx_reader import from_model
from graphdbg.graph import build, replace
from graphdbg.trace import RuleInfo, Trace

BY_HAND = RuleInfo("by_hand")


def swap(trace, name, make):
    """Record the step that replaces a value. `make` is given a function that finds values."""
    graph = trace.last
    patch = replace(graph, {graph.value_named(name): make(graph.value_named)})
    return trace.record(BY_HAND, patch)


def one_step(old, new, **options):
    """The trace from the expression `old` to `new`, which reads the same inputs."""
    trace = Trace(build({"y": old}, **options))
    swap(trace, "y", lambda _: new)
    return trace


def judged(old, new, feeds=None, **options):
    return check(one_step(old, new, **options), feeds).result(1)


def verdicts(report):
    return [str(result.verdict) for result in report.results]


def parsed(text, opset=20, **domains):
    others = {domain.replace("_", "."): version for domain, version in domains.items()}
    return from_model(model_from_text(text, {"": opset, **others}))


ENDLESS_LOOP = """
    endless (float[2] x) => (float[2] y) <bool yes = {1}> {
        y = Loop ("", yes, x) <body = turn (int64 i, bool go, float[2] a) => (bool on, float[2] b) {
            on = Identity (go)
            b = Neg (a)
        }>
    }"""
