"""Each tool as its users call it, and a way to compare graphs that ignores names."""

from collections import Counter

import onnx

from graphdbg.formats.onnx_reader import load_onnx
from graphdbg.recorders import record
from graphdbg.trace import Trace


def run_onnxruntime(source, target, level="EXTENDED"):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = getattr(levels, f"ORT_ENABLE_{level}")
    options.optimized_model_filepath = str(target)
    options.log_severity_level = 4
    onnxruntime.InferenceSession(onnx.load(source).SerializeToString(), options)


def run_onnxscript(source, target):
    import onnx_ir
    from onnxscript import optimizer
    from onnxscript.rewriter.ort_fusions import optimize_for_ort

    model, _ = optimize_for_ort(optimizer.optimize(onnx_ir.from_proto(onnx.load(source))))
    onnx_ir.save(model, target)


def run_onnxslim(source, target):
    import onnxslim

    onnx.save(onnxslim.slim(str(source)), target)


def run_onnxoptimizer(source, target):
    import onnxoptimizer

    onnx.save(onnxoptimizer.optimize(onnx.load(source)), target)


def run_onnxsim(source, target):
    import onnxsim

    onnx.save(onnxsim.simplify(onnx.load(source))[0], target)


PLAIN_RUNS = {
    "onnxruntime": run_onnxruntime,
    "onnxscript": run_onnxscript,
    "onnxslim": run_onnxslim,
    "onnxoptimizer": run_onnxoptimizer,
    "onnxsim": run_onnxsim,
}


def plain_result(tool, source, folder, **options):
    PLAIN_RUNS[tool](source, folder / "plain.onnx", **options)
    return load_onnx(folder / "plain.onnx")


def recorded(path, tool, **options):
    trace = Trace(load_onnx(path))
    record(trace, path, tool, **options)
    return trace


def structure(graph):
    """A hash for each node, of its operator and of all that it reads, and those of the outputs."""
    hashes = {None: 0} | {value: hash(value.name) for value in graph.inputs}
    for value in graph.constants():
        array = value.const.array
        hashes[value] = hash((value.dtype, array.shape, array.tobytes()))
    for node in graph.sorted_nodes():
        read = tuple(hashes[value] for value in graph.inputs_of(node))
        hashes.update({value: hash((node.op, read, value.index)) for value in node.outputs})
    outputs = {name: hashes[value] for name, value in graph.named_outputs.items()}
    return Counter(hashes[node.output] for node in graph.nodes), outputs
