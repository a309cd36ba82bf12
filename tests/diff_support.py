"""What the diff's tests share: small models from text, and the checks that every diff must pass."""

import random
import sys

import onnx
from support import ROOT

from graphdbg.diff import append_diff
from graphdbg.evaluate import check
from graphdbg.formats.onnx_reader import from_model
from graphdbg.trace import Trace

sys.path.insert(0, str(ROOT / "benchmarks"))

import false_alarms
import planted_faults
from support import model_from_text

__all__ = [
    "assert_leads_to",
    "diffed",
    "false_alarms",
    "judged",
    "parsed",
    "planted_faults",
    "scrambled",
]


def parsed(body, signature="(float[B,8] x) => (float[B,8] y)", constants="", opset=17):
    """A model from the statements of ONNX's text form."""
    listed = f"<{constants}>" if constants else ""
    text = f"g {signature} {listed} {{ {body.replace(';', ' ')} }}"
    return model_from_text(text, {"": opset, "com.microsoft": 1, "acme": 1}, ir_version=9)


def diffed(before, after, **options):
    trace, target = Trace(from_model(before)), from_model(after)
    append_diff(trace, target, **options)
    assert_leads_to(trace, target)
    return trace


def judged(before, after, feeds=None):
    """The trace, its report and its first bad step, if any."""
    trace = diffed(before, after, feeds=feeds)
    report = check(trace, feeds)
    return trace, report, report.first_bad and trace.step(report.first_bad)


def assert_leads_to(trace, target):
    """The last graph is `target`; every graph on the way is acyclic and has unique names."""
    assert false_alarms.structure(trace.last) == false_alarms.structure(target)
    cursor = trace.cursor()
    for index in range(0, len(trace) + 1, 1 + len(trace) // 12):
        graph = cursor.seek(index)
        made = set()
        for node in graph.sorted_nodes():
            assert all(v.producer in made for v in graph.inputs_of(node) if v and v.producer)
            made.add(node)
        names = [value.name for value in graph.values()]
        assert len(set(names)) == len(names)
        assert len({node.name for node in graph.nodes}) == len(graph)
    assert cursor.seek(None).same_as(trace.last)


def scrambled(model, seed=0):
    """`model` with its inner names dealt out anew, so that each one misleads, and its nodes too."""
    rng, model = random.Random(seed), onnx.ModelProto.FromString(model.SerializeToString())
    graph = model.graph
    outer = {"", *(info.name for info in (*graph.input, *graph.output))}
    inner = [name for node in graph.node for name in node.output if name not in outer]
    inner += [tensor.name for tensor in graph.initializer if tensor.name not in outer]
    new = dict(zip(inner, rng.sample(inner, len(inner)), strict=True))
    nodes = rng.sample(list(graph.node), len(graph.node))
    for node, name in zip(nodes, [node.name for node in graph.node], strict=True):
        node.name = name
        node.input[:] = [new.get(name, name) for name in node.input]
        node.output[:] = [new.get(name, name) for name in node.output]
    for tensor in graph.initializer:
        tensor.name = new.get(tensor.name, tensor.name)
    del graph.value_info[:], graph.node[:]
    graph.node.extend(nodes)
    return model
