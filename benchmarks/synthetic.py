"""Models that the benchmarks make: `python synthetic.py KIND OUT.onnx ARGUMENT`."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH = 16
NODES_PER_BLOCK = 10
HEAVY_WIDTH = 4096


def _block(number, source):
    """No-ops and two SiLUs. In every tenth block, a Relu keeps one of them from fusing."""
    wiring = [
        ("Add", [source, f"bias{number}"], "shifted"),
        ("Identity", ["shifted"], "x"),
        ("Sigmoid", ["x"], "gate"),
        ("Mul", ["x", "gate"], "silu"),
        ("Cos", ["silu"], "y"),
        ("Sigmoid", ["y"], "other_gate"),
        ("Identity" if number % 10 else "Relu", ["other_gate"], "between"),
        ("Mul", ["y", "between"], "other_silu"),
        ("Sub", ["other_silu", "x"], "rest"),
        ("Tanh", ["rest"], "out"),
    ]
    own = {output: f"/blocks.{number}/{output}" for _, _, output in wiring}
    return [
        helper.make_node(kind, [own.get(name, name) for name in inputs], [own[output]], own[output])
        for kind, inputs, output in wiring
    ]


def _model(nodes, weights, width):
    source, result = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", width])
        for name in ("input", nodes[-1].output[0])
    )
    graph = helper.make_graph(nodes, "synthetic", [source], [result], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def _biases(count, width):
    rows = np.random.default_rng(0).standard_normal((count, width), np.float32)
    return [numpy_helper.from_array(row, f"bias{number}") for number, row in enumerate(rows)]


def chain(path, size):
    """Each block reads the one before it."""
    count, nodes = int(size) // NODES_PER_BLOCK, []
    for number in range(count):
        nodes += _block(number, nodes[-1].output[0] if nodes else "input")
    return _model(nodes, _biases(count, WIDTH), WIDTH)


def fan(path, size):
    """Every block reads one value, and one node reads every block."""
    blocks = [_block(number, "hub") for number in range(int(size) // NODES_PER_BLOCK)]
    nodes = [
        helper.make_node("Tanh", ["input"], ["hub"]),
        *(node for block in blocks for node in block),
        helper.make_node("Sum", [block[-1].output[0] for block in blocks], ["total"]),
    ]
    return _model(nodes, _biases(len(blocks), WIDTH), WIDTH)


def heavy(path, gibibytes):
    """A chain with a matrix before each block. The matrices are zeros, in a sparse file."""
    data, length = path.with_suffix(".data"), 4 * HEAVY_WIDTH**2
    count = (int(gibibytes) << 30) // length
    nodes, weights = [], _biases(count, HEAVY_WIDTH)
    for number in range(count):
        matrix = TensorProto(name=f"matrix{number}", data_type=TensorProto.FLOAT)
        matrix.dims[:], matrix.data_location = [HEAVY_WIDTH] * 2, TensorProto.EXTERNAL
        for key, value in {"location": data.name, "offset": number * length}.items():
            matrix.external_data.add(key=key, value=str(value))
        source = nodes[-1].output[0] if nodes else "input"
        nodes.append(helper.make_node("MatMul", [source, matrix.name], [f"product{number}"]))
        nodes += _block(number, f"product{number}")
        weights.append(matrix)
    with data.open("wb") as file:
        file.truncate(count * length)
    return _model(nodes, weights, HEAVY_WIDTH)


def wrong_constant(path, original):
    """The model in `original`, with the scale of its middle norm off by a tenth."""
    model = onnx.load(original)
    scales = [weight for weight in model.graph.initializer if weight.name.endswith("norm.weight")]
    scale = scales[len(scales) // 2]
    scale.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(scale) * 1.1, scale.name))
    return model


if __name__ == "__main__":
    kind, target, argument = sys.argv[1:]
    onnx.save(globals()[kind](Path(target), argument), target)
