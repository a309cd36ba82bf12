"""One small graph for each way in which an operator treats axes, and onnxruntime as the judge."""

from typing import NamedTuple

import numpy as np
from support import model_from_text, run_in_onnxruntime

from graphdbg import ops
from graphdbg.formats.onnx_reader import from_model
from graphdbg.graph import DType, build, op, value
from graphdbg.ops import fused
from graphdbg.ops.quantized import QuantizedReduce
from graphdbg.rewrite.match import Context


@fused
def Centred(x, shift, *, axis):
    """A user's own operator."""
    return x - op.ReduceMean(x, axes=[axis]) + shift


@fused
def Mixed(x, weight):
    """A user's own operator, with a Transpose and a Reshape that are fixed to one rank."""
    return op.Reshape(op.Transpose(x, perm=[1, 0, 2]) @ weight, [x.shape[1], -1])


class Case(NamedTuple):
    """`inputs` are shapes, each after a dtype unless it is f32."""

    formula: object
    inputs: tuple
    opset: int = 20

    def graph(self, *, symbolic=False):
        """With `symbolic`, each size above 2 is a symbol: n3, n4, ..."""
        inputs = []
        for index, spec in enumerate(self.inputs):
            dtype, *shape = spec if spec and isinstance(spec[0], str) else ("f32", *spec)
            shape = [f"n{size}" if symbolic and size > 2 else size for size in shape]
            inputs.append(value(f"x{index}", dtype, shape))
        return build(self.formula(*inputs), inputs, opset=self.opset)


def case(formula, *inputs, opset=20):
    return Case(formula, inputs, opset)


def weights(*shape, dtype=np.float32):
    return np.random.default_rng(len(shape)).uniform(0.5, 2, shape).astype(dtype)


def ints(*numbers, dtype=np.int64):
    return np.array(numbers, dtype)


X, IMAGE = (3, 4, 5), (2, 4, 5, 6)
SCALE, ZERO = np.array(0.02, np.float32), np.array(3, np.int8)
STATE = {"hidden_size": 2, "outputs": 2}

CASES = {
    "Relu": case(op.Relu, X),
    "Cast": case(lambda x: x.cast("f64"), X),
    "CastLike": case(op.CastLike, X, ("f64", 2)),
    "Clip": case(lambda x: op.Clip(x, -0.5, 0.5), X),
    "Add": case(op.Add, X, (4, 1)),
    "Add scalar": case(op.Add, (), (3,)),
    "Mul constant": case(lambda x: x * weights(4, 5), (3, 1, 5)),
    "Where": case(op.Where, ("bool", 4, 5), X, (1,)),
    "PRelu": case(op.PRelu, X, (5,)),
    "ReduceSum": case(lambda x: op.ReduceSum(x, axes=[1], keepdims=0), (3, 4, 1, 5)),
    "ReduceMax all": case(op.ReduceMax, X),
    "ReduceMean 11": case(lambda x: op.ReduceMean(x, axes=[-1, 0]), X, opset=11),
    "ReduceL2 scalar": case(op.ReduceL2, ()),
    "ReduceSum noop": case(lambda x: op.ReduceSum(x, noop_with_empty_axes=1), X),
    "ArgMax": case(lambda x: op.ArgMax(x, axis=1, select_last_index=1), ("i32", *X)),
    "ArgMin": case(lambda x: op.ArgMin(x, keepdims=0), X),
    "Softmax": case(lambda x: op.Softmax(x, axis=1), X),
    "Softmax 11": case(lambda x: op.Softmax(x, axis=2), IMAGE, opset=11),
    "LayerNormalization": case(lambda *a: op.LayerNormalization(*a, axis=-1), X, (5,), (5,)),
    "RMSNormalization": case(op.RMSNormalization, X, (5,), opset=23),
    "MeanVarianceNormalization": case(op.MeanVarianceNormalization, IMAGE),
    "CumSum": case(lambda x: op.CumSum(x, 1, reverse=1), X),
    "TopK": case(lambda x: op.TopK(x, [2], axis=1, outputs=2), X),
    "Trilu": case(lambda x: op.Trilu(x, 1), IMAGE),
    "Concat": case(lambda a, b: op.Concat(a, b, weights(3, 1, 5), axis=1), X, (3, 2, 5)),
    "Split": case(lambda x: op.Split(x, axis=1, outputs=2), X),
    "Slice": case(lambda x: x[:, ::-2, 1:4], X),
    "Slice int32": case(lambda x: op.Slice(x, ints(1, dtype="i4"), ints(3, dtype="i4")), X),
    "Slice 9": case(lambda x: x[:, 1:3], X, opset=9),
    "Pad": case(lambda x: op.Pad(x, [0, 1, 0, 0, 2, 0], 1.5), X),
    "Pad axes": case(lambda x: op.Pad(x, [1, 2], axes=[-1], mode="reflect"), X),
    "Pad 10": case(lambda x: op.Pad(x, pads=[0, 1, 0, 0, 2, 0]), X, opset=10),
    "Pad measured": case(lambda x: op.Pad(x, op.Concat(op.Shape(x), [0, 1], axis=0)), (3, 4)),
    "Tile": case(lambda x: op.Tile(x, [1, 2, 1]), X),
    "Expand": case(lambda x: op.Expand(x, [2, 1, 4, 1]), (3, 1, 5)),
    "Expand measured": case(lambda x, y: op.Expand(x, op.Shape(y)) + y, (4, 1), X),
    "Shape": case(lambda x: x.cast("i64") + op.Shape(x, start=1), (3, 4, 2)),
    "Size": case(lambda x: x / op.Size(x).cast("f32"), X),
    "Transpose": case(lambda x: op.Transpose(x, perm=[1, 2, 0]), X),
    "Squeeze": case(lambda x: op.Squeeze(x, axes=[-2]), (3, 1, 5)),
    "Unsqueeze": case(lambda x: op.Unsqueeze(x, axes=[0, -1]), X),
    "Reshape": case(lambda x: op.Reshape(x, [0, 0, -1]), IMAGE),
    "Reshape allowzero": case(lambda x, y: op.Reshape(x, op.Shape(y), allowzero=1), X, (5, 4, 3)),
    "Flatten": case(lambda x: op.Flatten(x, axis=-2), (3, 4, 5, 6)),
    "MatMul": case(op.MatMul, (2, 3, 4, 5), (3, 5, 6)),
    "MatMul by a vector": case(op.MatMul, X, (5,)),
    "MatMul of a vector": case(op.MatMul, (4,), X),
    "MatMul of vectors": case(op.MatMul, (4,), (4,)),
    "MatMulInteger": case(op.MatMulInteger, ("u8", *X), ("u8", 5, 6), ("u8",), ("u8", 6)),
    "Gemm": case(lambda *a: op.Gemm(*a, transB=1, alpha=0.5, beta=2.0), (3, 4), (5, 4), (5,)),
    "Einsum": case(lambda *a: op.Einsum(*a, equation="...ij,jk->k...i"), X, (5, 6)),
    "Einsum implicit": case(lambda *a: op.Einsum(*a, equation="ba,ac"), (3, 4), (4, 5)),
    "Einsum to a scalar": case(lambda *a: op.Einsum(*a, equation="i,i->"), (4,), (4,)),
    "Einsum diagonal": case(lambda x: op.Einsum(x, equation="bii->bi"), (3, 4, 4)),
    "Gather": case(lambda x, i: op.Gather(x, i, axis=1), X, ("i32", 2, 6)),
    "Gather scalar": case(lambda x, i: op.Gather(x, i, axis=-1), X, ("i64",)),
    "GatherElements": case(lambda x, i: op.GatherElements(x, i, axis=1), X, ("i64", 3, 6, 4)),
    "GatherND": case(op.GatherND, X, ("i64", 6, 2)),
    "GatherND stacked": case(lambda *a: op.GatherND(*a, batch_dims=1), X, ("i64", 3, 6, 1)),
    "ScatterND": case(lambda *a: op.ScatterND(*a, reduction="add"), X, ("i64", 6, 2), (6, 5)),
    "ScatterElements": case(
        lambda *a: op.ScatterElements(*a, axis=1, reduction="add"), X, ("i64", 3, 2, 5), (3, 2, 5)
    ),
    "OneHot": case(lambda i: op.OneHot(i, ints(3), weights(2), axis=1), ("i64", 4, 5)),
    "Conv": case(lambda x: op.Conv(x, weights(3, 4, 3, 3), weights(3), pads=[1] * 4), IMAGE),
    "Conv grouped": case(lambda x: op.Conv(x, weights(4, 2, 3), group=2), (1, 4, 6)),
    "ConvTranspose": case(lambda x: op.ConvTranspose(x, weights(4, 3, 2, 2)), IMAGE),
    "MaxPool": case(lambda x: op.MaxPool(x, kernel_shape=[2, 2]), IMAGE),
    "GlobalAveragePool": case(op.GlobalAveragePool, IMAGE),
    "BatchNormalization": case(lambda x: op.BatchNormalization(x, *[weights(4)] * 4), IMAGE),
    "InstanceNormalization": case(lambda x: op.InstanceNormalization(x, *[weights(4)] * 2), X),
    "DepthToSpace": case(lambda x: op.DepthToSpace(x, blocksize=2), IMAGE),
    "GridSample": case(op.GridSample, IMAGE, (2, 3, 4, 2)),
    "Resize": case(lambda x: op.Resize(x, scales=ints(1, 1, 2, 2, dtype="f4")), IMAGE),
    "Resize to sizes": case(lambda x: op.Resize(x, sizes=[2, 4, 7, 9], mode="linear"), IMAGE),
    "ONNX's Attention": case(op.Attention, IMAGE, IMAGE, IMAGE, (2, 1, 5, 5), opset=23),
    "ONNX's Attention, one mask": case(op.Attention, IMAGE, IMAGE, IMAGE, (1, 1, 5, 5), opset=23),
    "ONNX's Attention, flat mask": case(op.Attention, IMAGE, IMAGE, IMAGE, (5, 5), opset=23),
    "LSTM": case(
        lambda x, h: op.LSTM(x, weights(1, 8, 5), weights(1, 8, 2), initial_h=h, **STATE),
        X,
        (1, 4, 2),
    ),
    "GRU of one": case(lambda x: op.GRU(x, weights(1, 6, 5), weights(1, 6, 2), **STATE), (3, 1, 5)),
    "QLinearMatMul": case(
        lambda x: op.QLinearMatMul(x, SCALE, ZERO, weights(5, 2, dtype="i1"), *[SCALE, ZERO] * 2),
        ("i8", *X),
    ),
    "QuantizeLinear": case(lambda x: op.QuantizeLinear(x, SCALE, ZERO), X),
    "DequantizeLinear": case(lambda x: op.DequantizeLinear(x, weights(4)), ("i8", *X)),
    "DynamicQuantizeLinear": case(lambda x: op.DynamicQuantizeLinear(x, outputs=3), X),
    "Silu": case(ops.Silu, X),
    "MeanOfSquares": case(lambda x: ops.MeanOfSquares(x, axes=(0,), keepdims=0), X),
    "RmsNorm": case(lambda *a: ops.RmsNorm(*a, axes=(2,), epsilon=1e-5), X, (5,)),
    "LayerNorm": case(lambda x, b: ops.LayerNorm(x, None, b, axes=(-1,), epsilon=1e-5), X, (5,)),
    "ApplyRope": case(ops.ApplyRope, IMAGE, (5, 6), (1, 5, 6)),
    "Linear": case(ops.Linear, X, (5, 6), (6,)),
    "Linear of a vector": case(ops.Linear, (5,), (5, 6), (6,)),
    "RepeatKV": case(lambda x: ops.RepeatKV(x, repeats=2), (3, 2, 5, 6)),
    "Attention": case(ops.Attention, IMAGE, (2, 4, 3, 6), (2, 4, 3, 6), (5, 3)),
    "QuantizedReduce": case(
        lambda x: QuantizedReduce(x, SCALE, ZERO, SCALE, ZERO, reduction="Sum", axes=(1,)),
        ("i8", *X),
    ),
    "a user's": case(lambda x, shift: Centred(x, shift, axis=1), X, (5,)),
    "a user's, of one rank": case(Mixed, X, (5, 6)),
}

# With symbols for sizes, these have no known output shape, or would not be valid.
NEED_SIZES = {"Resize to sizes", "RepeatKV", "a user's, of one rank"}


def parsed(text, opset=20):
    """A graph in ONNX's text form. Local functions follow it, in the domain `local`."""
    return from_model(model_from_text(text, {"": opset, "local": 1, "com.microsoft": 1}))


def random_feeds(graph, rng, sizes=None):
    """Integers are 0 to 2, so that they serve as indices. The symbol n4 has the size 4."""

    def size(dim):
        return dim if isinstance(dim, int) else (sizes or {}).get(str(dim)) or int(str(dim)[1:])

    def tensor(value):
        shape = tuple(map(size, value.shape))
        if value.dtype.is_float:
            return np.asarray(rng.standard_normal(shape), value.dtype.numpy)
        return np.asarray(rng.integers(2 if value.dtype == DType.BOOL else 3, size=shape)).astype(
            value.dtype.numpy
        )

    return {value.name: tensor(value) for value in graph.inputs if value.default is None}


def assert_facts_hold(graph, outputs):
    for name, output in graph.named_outputs.items():
        assert output.dtype.numpy == outputs[name].dtype
        for dim, size in zip(output.shape, outputs[name].shape, strict=True):
            assert dim == size or not isinstance(dim, int)


def assert_equal_results(actual, expected):
    assert actual.keys() == expected.keys()
    for name, wanted in expected.items():
        tolerance = 2e-2 if wanted.dtype == np.float16 else 1e-4
        np.testing.assert_allclose(actual[name], wanted, tolerance, tolerance, strict=True)


def assert_equals_single_runs(single, batched, callers, shared=()):
    """In plain onnxruntime, `batched` gives what `single` gives each caller, stacked."""
    first = callers[0]
    callers = [own | {name: first[name] for name in shared} for own in callers]
    runs = [run_in_onnxruntime(single, own) for own in callers]
    feeds = {n: first[n] if n in shared else np.stack([own[n] for own in callers]) for n in first}
    outputs = run_in_onnxruntime(batched, feeds)
    assert_equal_results(outputs, {n: np.stack([run[n] for run in runs]) for n in outputs})
    return outputs


def kinds(graph):
    return [node.op.type for node in graph.sorted_nodes()]


def refusals(rule, graph):
    """What the rule says at each node that it could start from."""
    nodes = [node for node in graph.sorted_nodes() if node.op.kind in rule.kinds]
    return [str(outcome) for node in nodes for outcome in rule.outcomes(Context(graph), node)]


def random_graph(rng):
    """Moves, slices and operators that work along axes, with values that are read many times."""
    inputs = [value(name, "f32", [2, 1, 3, 4]) for name in "xy"]
    made = list(inputs)

    def step(x):
        shape = x.shape
        axis = int(rng.integers(len(shape)))
        twins = [other for other in made if other.shape == shape]
        twin = twins[rng.integers(len(twins))]
        units = [place for place, size in enumerate(shape) if size == 1]
        moves = [
            op.Transpose(x, perm=rng.permutation(len(shape)).tolist()),
            op.Transpose(x),
            op.Squeeze(x, axes=units[:1]) if units and len(shape) > 1 else -x,
            op.Unsqueeze(x, axes=[axis]) if len(shape) < 5 else -x,
        ]
        others = [
            x[(*[slice(None)] * axis, slice(-max(shape[axis] - 1, 1), None))],
            op.Tanh(x),
            x - twin,
            x * weights(*shape[axis:]),
            x + op.ReduceMax(twin, axes=[axis]),
            op.Softmax(x, axis=axis),
            op.ReduceMean(x, axes=[axis], keepdims=int(len(shape) == 1)),
            op.Concat(x, twin, axis=axis),
            x @ weights(shape[-1], 3) if len(shape) > 1 else -x,
            op.Reshape(x, [*shape[:axis], -1]),
            ops.LayerNorm(x, twin, axes=(axis,), epsilon=1.0),
            Centred(x, twin, axis=axis),
        ]
        options = moves if rng.random() < 0.45 else others
        return options[rng.integers(len(options))]

    for _ in range(rng.integers(3, 16)):
        made.append(step(made[-min(len(made), rng.geometric(0.6))]))
    return build([made[-1], made[rng.integers(2, len(made))] * 2], inputs)
