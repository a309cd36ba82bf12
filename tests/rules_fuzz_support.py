"""Random whole graphs, and the questions to ask of each: are its facts and its rewrites true?"""

import random

import numpy as np
import onnx
from onnx import helper
from rules_support import SITES, Maker
from support import run_in_onnxruntime

from graphdbg import GraphdbgError, build, constant, op, sigmoid, tanh
from graphdbg.formats.onnx_reader import from_model
from graphdbg.formats.onnx_writer import to_model
from graphdbg.graph import DType, Sym
from graphdbg.graph.dims import substitute
from graphdbg.graph.expr import END
from graphdbg.rewrite import RuleSet, rewrite
from graphdbg.rules import DEFAULT, EXPAND

SIZES = ({"B": 3, "S": 4}, {"B": 1, "S": 1}, {"B": 2, "S": 0})
MOVES = []


class Grower(Maker):
    """Grows a graph one move at a time. A move reads `x`, and any other value of the pool."""

    def __init__(self, random, dtype):
        super().__init__(random, dtype, off=False)
        self.pool = []

    def input(self, shape, dtype=None):
        fact = (DType.of(dtype or self.dtype), str(list(shape)).replace("'", ""))
        fitting = [v for v in self.pool if (v.dtype, str(list(v.shape))) == fact]
        return self.pick(super().input(shape, dtype), *fitting[-2:])

    def fellow(self, x):
        """A shape that broadcasts with x, and sometimes widens it."""
        shape = [self.pick(1, size) if isinstance(size, int) else 1 for size in x.shape]
        return self.pick([], [], shape, shape[-1:], [1, *shape], [self.pick(1, 2) for _ in shape])

    def number(self, x, *numbers):
        return constant(np.full(self.fellow(x), self.pick(*numbers)).astype(x.dtype.numpy))

    def axis(self, rank):
        return self.random.randrange(-rank, rank)

    def size(self, x, axis):
        return op.Gather(op.Shape(x), [axis])

    def grow(self):
        if not self.pool or self.random.random() < 0.2:
            self.off = self.random.random() < 0.3
            shape = [self.pick("B", "S", 1, 1, 2, 3, 4, 4, 6) for _ in range(self.pick(1, 2, 3, 4))]
            made = self.pick(self.pick(*SITES.values()), lambda g: g.input(shape))(self)
        else:
            made = self.pick(*MOVES)(self, self.pick(*self.pool[-1:] * 12, *self.pool))
        if made.shape is not None and made.rank <= 5:
            self.pool.append(made)


def move(function):
    MOVES.append(function)
    return function


@move
def _with_number(g, x):
    c = g.number(x, 0, 1, 1, -1, 2, 4, 0.5, *[size for size in x.shape if isinstance(size, int)])
    c = g.pick(c, c, c, -c)
    return g.pick(x + c, c + x, x - c, c - x, x * c, c * x, x / g.number(x, 1, 2, -3), op.Max(x, c))


@move
def _with_value(g, x):
    y = g.pick(x, *(v for v in g.pool if v.dtype == x.dtype))
    # onnxruntime joins an empty tensor of any shape, and leaves garbage in the result.
    joined = op.Concat(x, y if y.shape == x.shape else x, axis=g.axis(x.rank))
    return g.pick(x + y, x * y, x - y, joined, x @ y)


@move
def _unary(g, x):
    power = op.Pow(x, constant(g.pick(0, 1, 2, 3), g.pick("i64", "f32", x.dtype)))
    same = g.pick(op.Identity(x), op.Dropout(x), op.Sum(x), op.Concat(x, axis=0))
    return g.pick(-x, abs(x), tanh(x), x * sigmoid(x), power, same, op.Clip(x, min=-1, max=1))


@move
def _cast(g, x):
    wider = ["f32", "f64"] if x.dtype.is_float else ["i32", "i64", "u8", "i8", "bool", "f32"]
    return op.Cast(op.Cast(x, to=g.pick(*wider)), to=g.pick(x.dtype, x.dtype, *wider))


@move
def _reduce(g, x):
    reduce = getattr(op, "Reduce" + g.pick("Sum", "Sum", "Mean", "Max", "Min", "SumSquare"))
    axes = g.pick(g.axes(x.rank), [g.axis(x.rank)], [-1], None, constant([], "i64"))
    noop = g.pick(None, None, None, 1)
    return reduce(g.pick(x, x * x), axes=axes, keepdims=g.pick(0, 1), noop_with_empty_axes=noop)


@move
def _norm(g, x):
    def mean(y):
        axes = g.pick([-1], [-1], [-1], g.axes(x.rank))
        total = op.ReduceSum(y, axes=axes, keepdims=g.pick(1, 1, 1, 0))
        count = g.pick(x.shape[-1], g.size(x, -1).cast(x.dtype))
        return g.pick(op.ReduceMean(y, axes=axes), total / count, total / count, total * count)

    centred = g.pick(x, x - mean(x))
    return g.over_root(centred, mean(g.square(centred)) + g.number(x, 0.5), g.number(x, 3))


@move
def _softmax(g, x):
    scaled = g.pick(x, x * g.number(x, 0.5), x / g.number(x, 3))
    masked = op.Where(g.input(g.fellow(x), "bool"), scaled, g.number(x, -1e4, -np.inf, 0))
    scores = g.pick(scaled, masked, scaled + g.input(g.fellow(x), x.dtype))
    return op.Softmax(scores, axis=g.pick(None, -1, g.axis(x.rank)))


@move
def _transpose(g, x):
    return op.Transpose(x, perm=g.pick(None, g.permutation(x.rank), g.permutation(x.rank)))


@move
def _unit_axes(g, x):
    ones = [axis - g.pick(0, x.rank) for axis, size in enumerate(x.shape) if size == 1]
    squeezed = op.Squeeze(x, axes=g.pick(None, ones or None, ones[:1] or None))
    return g.pick(squeezed, op.Unsqueeze(x, axes=[g.axis(x.rank + 1)]))


@move
def _reshape(g, x):
    sizes = [
        g.pick(g.size(x, axis), [size] if isinstance(size, int) else g.size(x, axis), [0])
        for axis, size in enumerate(x.shape)
    ]
    at = g.random.randrange(x.rank)
    merged = g.size(x, at) * g.size(x, at - 1)
    g.pick(
        lambda: g.random.shuffle(sizes),
        lambda: sizes.insert(at, [1]),
        lambda: sizes.__setitem__(slice(at, at + 1), [[2], g.size(x, at) / 2]),
        lambda: sizes.__setitem__(slice(max(at - 1, 0), at + 1), [merged]),
    )()
    sizes[g.axis(len(sizes))] = g.pick([-1], *sizes[-1:])
    target = op.Concat(*sizes, axis=0)
    # With allowzero, ONNX forbids a 0 beside a -1, and onnxruntime notices only in a constant.
    reshaped = op.Reshape(x, target, allowzero=None if [-1] in sizes else g.pick(None, 1))
    return g.pick(reshaped, reshaped, op.Flatten(x, axis=g.random.randint(-x.rank, x.rank)))


@move
def _slice(g, x):
    axis = g.axis(x.rank)
    size = g.size(x, axis)
    fixed = [[n] for n in (0, 0, 1, 2, 3, -1, -2, -7, 9, END, END, -END)]
    start, end = (g.pick(*fixed, *fixed, size, size / 2, size - 1, -size, 2 - size) for _ in "se")
    return op.Slice(x, starts=start, ends=end, axes=[axis], steps=[g.pick(1, 1, 1, 2, -1, -2)])


@move
def _halves(g, x):
    half = g.size(x, -1) / 2
    cuts = (op.Slice(x, [0], half, [-1]), op.Slice(x, half, [END], [-1]))
    # onnxruntime leaves garbage in the empty part of a Split that is uneven.
    lower, upper = g.pick(
        cuts, op.Split(x, axis=-1, outputs=2) if x.shape[-1] in (2, 4, 6) else cuts
    )
    return g.pick(op.Concat(-upper, lower, axis=-1), upper, lower)


@move
def _grow(g, x):
    target = g.pick(op.Shape(g.pick(*g.pool)), op.Shape(x), g.fellow(x) or [1])
    pads = [g.pick(0, 0, 0, 1, -1) for _ in range(2 * x.rank)]
    tiled = op.Tile(x, [g.pick(1, 1, 2) for _ in x.shape])
    return g.pick(op.Expand(x, target), op.Expand(x, target), tiled, op.Pad(x, pads))


@move
def _pick(g, x):
    picked = op.Gather(x, g.pick(0, -1, [0], [[0, -1]]), axis=g.axis(x.rank))
    condition = constant(np.full(g.fellow(x), g.pick(True, False)))
    return g.pick(picked, op.Where(condition, x, g.number(x, 2)))


@move
def _measure(g, x):
    size = g.size(x, g.axis(x.rank))
    other = g.pick([2], [-3], g.size(g.pick(*g.pool), 0) + 1)
    counted = op.Range(g.pick(0, 1, 5), op.Squeeze(size), constant(g.pick(1, 2, -1)))
    return g.pick(
        *(op.Shape(x), op.Size(x), counted, op.ConstantOfShape(op.Shape(x))),
        *((size - 2) / other, op.Mod(size, other), op.Min(size, other), size < other),
        op.Where(op.Equal(size, other), size, -other),
    )


@move
def _linear(g, x):
    product = x @ g.weights(x.shape[-1], *g.pick([], [1], [4], [4])).cast(x.dtype)
    return g.pick(product, product + g.weights(*g.fellow(product)).cast(x.dtype))


@move
def _conv(g, x):
    count = x.rank - 2
    padding = g.pick({}, {"pads": [1, 0] * count}, {"auto_pad": g.pick("SAME_UPPER", "VALID")})
    weights = g.weights(x.shape[1], x.shape[1], *[g.pick(1, 2)] * count)
    conv = g.pick(op.Conv, op.ConvTranspose)(x, weights, strides=[g.pick(1, 2)] * count, **padding)
    shift = g.weights(x.shape[1], *[1] * count, low=0.5)
    return g.pick(conv, conv + -shift, conv * op.Reciprocal(shift), conv - shift, conv * shift)


def _captured(name, dtype):
    """An If whose branches read the outer value `name`."""
    nodes = [helper.make_node("Identity", [name], ["inner"])]
    body = helper.make_graph(
        nodes, "body", [], [helper.make_tensor_value_info("inner", dtype, None)]
    )
    return helper.make_node("If", ["flag"], ["branch"], then_branch=body, else_branch=body)


def _disturb(model, graph, dice):
    """What stands in a rule's way: inner values read from outside, and weights that are inputs."""
    inner = [v for node in graph.sorted_nodes() for v in node.outputs if v not in graph.outputs]
    if inner and dice.random() < 0.3:
        model.graph.output.add(name=dice.choice(inner).name)
    if inner and dice.random() < 0.2:
        read = dice.choice(inner)
        model.graph.node.append(_captured(read.name, read.dtype))
        model.graph.input.append(helper.make_tensor_value_info("flag", DType.BOOL, []))
        model.graph.output.add(name="branch")
    weights = [tensor for tensor in model.graph.initializer if tensor.data_type == DType.F32]
    if weights and dice.random() < 0.2:
        tensor = dice.choice(weights)
        model.graph.input.append(helper.make_tensor_value_info(tensor.name, DType.F32, tensor.dims))
    for output in model.graph.output:
        output.ClearField("type")


def _feeds(graph, sizes, numbers):
    def tensor(v):
        data = numbers.normal(size=[substitute(size, sizes) for size in v.shape])
        if v.default is not None:
            return np.asarray(v.default.array * np.float32(1.5))
        return np.asarray(data > 0 if v.dtype == DType.BOOL else data * 2).astype(v.dtype.numpy)

    return {v.name: tensor(v) for v in graph.inputs}


def _try_running(model, feeds):
    try:
        return run_in_onnxruntime(model, feeds)
    except Exception:  # onnxruntime's errors share no base class.
        return None


def random_model(dice):
    """A model that onnxruntime runs: a move that breaks it is taken back."""
    grower = Grower(dice, dice.choice(["f32", "f32", "f32", "f16", "f64", "i32", "i64"]))
    opset = dice.choice([7, 9, 10, 11, 12, 13, 14, 17, 18, 20, 21, 23])
    for _ in range(dice.randint(4, 24)):
        count = len(grower.pool)
        try:
            grower.grow()
            graph = build(grower.pool[-1], opset=opset)
            runs = _try_running(graph, _feeds(graph, SIZES[0], grower.numbers))
        except (GraphdbgError, ValueError, TypeError, IndexError):
            runs = False
        if not runs:
            del grower.pool[count:]
    if not grower.pool:
        return random_model(dice)
    graph = build({"y": grower.pool[-1], "z": dice.choice(grower.pool)}, opset=opset)
    model = to_model(graph)
    _disturb(model, graph, dice)
    return model


def _are_sizes_plain(graph, sizes):
    """The one assumption of facts: no symbolic size in a Reshape's target comes to 0 or -1."""
    targets = [graph.inputs_of(node)[1].fact for node in graph.nodes if node.op.kind == "Reshape"]
    symbolic = [size for fact in targets for size in fact.elements or () if isinstance(size, Sym)]
    return all(substitute(size, sizes) not in (0, -1) for size in symbolic)


def _assert_facts_hold(model, graph, sizes, feeds):
    values = [value for node in graph.nodes for value in node.outputs]
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    del exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=value.name) for value in values)
    arrays = run_in_onnxruntime(exposed, feeds) if values else {}
    for value in values:
        array, fact = arrays[value.name], value.fact
        assert fact.dtype in (DType.UNKNOWN, DType.of(array.dtype)), value
        for said, found in ((fact.shape, array.shape), (fact.elements, array.ravel().tolist())):
            if said is not None and not (said is fact.elements and fact.dtype.is_float):
                settled = [substitute(item, sizes) for item in said]
                assert len(settled) == len(found), (value, found)
                agree = (a == b for a, b in zip(settled, found, strict=True) if isinstance(a, int))
                assert all(agree), (value, sizes, said, found)
    return arrays


def _assert_same(actual, expected, tolerance):
    assert list(actual) == list(expected)
    for name, wanted in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (wanted.dtype, wanted.shape), name
        if wanted.dtype.kind == "f":
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
            np.testing.assert_allclose(actual[name], wanted, tolerance, tolerance * scale)
        else:
            np.testing.assert_array_equal(actual[name], wanted)


def _exported(graph, rule_sets):
    trace = rewrite(graph, rule_sets)
    assert trace.stop == "fixed point", trace.steps[-1].fault
    return to_model(trace.last)


def try_seed(seed):
    """Raises if a fact is false, a rule faults, or an export gives other results."""
    dice, numbers = random.Random(seed), np.random.default_rng(seed)
    model = random_model(dice)
    graph = from_model(model)
    some = RuleSet("some", tuple(rule for rule in DEFAULT.rules if dice.random() < 0.6))
    partly = _exported(graph, [some])
    exports = [
        _exported(graph, [DEFAULT]),
        partly,
        _exported(from_model(partly), [DEFAULT, EXPAND]),
    ]
    for sizes in SIZES:
        feeds = _feeds(graph, sizes, numbers)
        if _are_sizes_plain(graph, sizes) and (expected := _try_running(model, feeds)):
            arrays = _assert_facts_hold(model, graph, sizes, feeds)
            is_half = any(array.dtype == np.float16 for array in arrays.values())
            for export in exports:
                _assert_same(run_in_onnxruntime(export, feeds), expected, 3e-2 if is_half else 1e-3)
