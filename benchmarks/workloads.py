"""Work that is timed without start-up: `python workloads.py NAME ARGUMENT...`.

Each workload prepares, and returns the function to time. It imports only what it needs, since its
process is also measured for memory.
"""

import io
import json
import sys
import time


def _first_nodes(model, count):
    """The graph of the first `count` operators, whose loose ends are its outputs."""
    from dataclasses import replace

    import graphdbg
    from graphdbg.graph import Port

    graph = graphdbg.load(model)
    if count is None:
        return graph
    nodes = {node: graph.inputs_of(node) for node in graph.sorted_nodes()[: int(count)]}
    last = next(reversed(nodes)).output
    return graphdbg.Graph(replace(graph.header, ports=(Port(last.name),)), nodes, [last])


def _edges(graph):
    reads = ((value, node) for node in graph.nodes for value in graph.inputs_of(node) if value)
    return sorted({(value.producer.id, node.id) for value, node in reads if value.producer})


def lay_out(model, count=None):
    from graphdbg.draw import Folding, Outline

    graph = _first_nodes(model, count)
    return lambda: Outline(graph).picture(graph, Folding(flat=True))


def paint(model, count):
    from graphdbg.draw import make_look
    from graphdbg.draw.console import picture_lines

    picture, look = lay_out(model, count), make_look("dark")
    return lambda: list(picture_lines(picture(), look))


def netext(model, count):
    from netext import ConsoleGraph
    from rich.console import Console

    graph = _first_nodes(model, count)
    nodes, edges = {node.id: {} for node in graph.nodes}, _edges(graph)
    console = Console(file=io.StringIO())
    return lambda: list(console.render(ConsoleGraph(nodes, edges, console=console)))


def fast_sugiyama(model):
    from fast_sugiyama import from_edges

    edges = _edges(_first_nodes(model, None))
    return lambda: from_edges(edges)


def _tokens():
    import numpy as np

    ids = np.arange(14).reshape(2, 7)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)}


def tensors_by_graphdbg(model):
    import onnxruntime  # noqa: F401  (graphdbg would import it while it is timed)

    from graphdbg import open

    feeds = _tokens()

    def work():
        session = open(model, rules="none", inputs=feeds)
        nodes = session.trace.first.nodes
        return session.eval(values=[value.name for node in nodes for value in node.outputs])

    return work


def tensors_by_onnxruntime(model):
    import onnx
    import onnxruntime

    feeds = _tokens()

    def work():
        proto = onnx.load(model)
        listed = {info.name for info in proto.graph.output}
        inner = [name for node in proto.graph.node for name in node.output if name not in listed]
        proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner)
        return onnxruntime.InferenceSession(proto.SerializeToString()).run(None, feeds)

    return work


def tensors_by_reference(model):
    import onnx.reference.ops

    feeds = _tokens()
    return lambda: onnx.reference.ReferenceEvaluator(onnx.load(model)).run(
        None, feeds, intermediate=True
    )


def python_open(model):
    from graphdbg import open

    return lambda: open(model)


def python_call(model, method):
    return getattr(python_open(model)(), method)


if __name__ == "__main__":
    timed = globals()[sys.argv[1]](*sys.argv[2:])
    start, busy = time.perf_counter(), time.process_time()
    timed()
    print(json.dumps([time.perf_counter() - start, time.process_time() - busy]))
