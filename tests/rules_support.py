"""Random graphs for each rule: sites that it should rewrite, and near misses of them."""

import math

import numpy as np

from graphdbg import constant, erf, op, sigmoid, sqrt, tanh, value
from graphdbg.graph import DType

SITES = {}


class Maker:
    """Writes formulas in random order, bracketing and spelling. With `off`, one part is wrong."""

    def __init__(self, random, dtype, off):
        self.random, self.dtype, self.off = random, DType.of(dtype), off
        self.numbers = np.random.default_rng(random.getrandbits(32))
        self.count = 0

    def pick(self, *options):
        return self.random.choice(options)

    def near(self, right, *wrong):
        if self.off and self.random.random() < 0.5:
            self.off = False
            return self.pick(*wrong)
        return right

    def shape(self, least=1, most=4):
        return [self.random.randint(2, 5) for _ in range(self.random.randint(least, most))]

    def input(self, shape, dtype=None):
        self.count += 1
        return value(f"x{self.count}", dtype or self.dtype, shape)

    def batched(self, shape):
        return self.input([self.pick("B", 3), *shape])

    def weights(self, *shape, low=-1):
        return constant(self.numbers.uniform(low, 1, shape), self.dtype)

    def _chain(self, join, parts):
        parts = list(parts)
        while len(parts) > 1:
            self.random.shuffle(parts)
            a, b = parts.pop(), parts.pop()
            if isinstance(a, int | float) and isinstance(b, int | float):
                a = constant(a, self.dtype)
            parts.append(join(a, b))
        return parts[0]

    def product(self, *factors):
        return self._chain(lambda a, b: a * b, factors)

    def sum(self, *terms):
        return self._chain(lambda a, b: a + b, terms)

    def square(self, x):
        return self.pick(x * x, x**2)

    def times(self, x, number):
        return self.pick(x * number, number * x, x / (1 / number))

    def over_root(self, x, radicand, *more):
        inverse = self.pick(1 / sqrt(radicand), op.Reciprocal(sqrt(radicand)), radicand**-0.5)
        return self.pick(self.product(x, inverse, *more), self.product(x / sqrt(radicand), *more))

    def axes(self, rank):
        axes = self.random.sample(range(rank), self.random.randint(1, rank))
        return [axis - rank * self.pick(0, 1) for axis in axes]

    def permutation(self, rank):
        return self.random.sample(range(rank), rank)

    def conv(self, kind=None):
        groups, rank = self.pick(1, 2), self.pick(1, 2)
        x, bias = self.batched([4, *[5] * rank]), self.pick(None, self.weights(6))
        if (kind or self.pick("Conv", "ConvTranspose")) == "Conv":
            return op.Conv(x, self.weights(6, 4 // groups, *[2] * rank), bias, group=groups)
        return op.ConvTranspose(x, self.weights(4, 6 // groups, *[2] * rank), bias, group=groups)


def site(function):
    SITES[function.__name__] = function
    return function


@site
def silu(g):
    x = g.batched(shape := g.shape())
    return g.product(x, sigmoid(g.near(x, -x, g.input(shape))), *g.pick([], [g.input(shape)]))


@site
def gelu(g):
    x = g.batched(g.shape())
    inner = g.times(x, g.near(math.sqrt(0.5), 0.7, 0.75))
    return g.product(x, g.near(0.5, 0.55), g.sum(erf(inner), g.near(1, 1.1)))


@site
def bias_gelu(g):
    biased = g.sum(g.batched([*g.shape(0, 2), 4]), g.near(g.weights(4), g.input([4])))
    return g.product(biased, 0.5, g.sum(erf(g.times(biased, math.sqrt(0.5))), g.near(1, 2)))


@site
def gelu_tanh(g):
    x = g.batched(g.shape())
    cubic = g.pick(g.product(x**3, g.near(0.044715, 0.06)), g.product(x, x, x, 0.044715))
    inner = g.times(g.sum(x, cubic), g.near(math.sqrt(2 / math.pi), 0.85))
    return g.product(x, 0.5, g.sum(tanh(inner), 1))


def _rotated(g, x, start, half):
    other = g.near(x, g.input(x.shape, x.dtype))
    lower, upper = x[..., start : start + half], other[..., start + half : start + 2 * half]
    return op.Concat(*g.near((-upper, lower), (-lower, upper), (lower, -upper)), axis=-1)


@site
def rotate_half(g):
    start, half = g.pick(0, 0, 1, 3), g.pick(1, 2, 3)
    shape = ["B", *g.shape(0, 2), start + 2 * half + g.pick(0, 0, 2)]
    return _rotated(g, g.input(shape, g.pick(g.dtype, "i32", "i64")), start, half)


@site
def apply_rope(g):
    x, cos, sin = g.batched([3, 8]), g.input([3, 4]), g.input([4])
    window = x[..., 2:6]
    rotated = g.pick(_rotated(g, window, 0, 2), _rotated(g, x, 2, 2))
    return g.sum(g.product(g.near(window, x[..., :4]), cos), g.product(rotated, sin))


@site
def mean_of_squares(g):
    x = g.input(shape := g.shape())
    axes, keepdims = g.axes(len(shape)), g.pick(0, 1)
    count = math.prod(shape[axis] for axis in axes)
    total = op.ReduceSum(g.near(g.square(x), x**3), axes=axes, keepdims=keepdims)
    mean = op.ReduceMean(g.square(x), axes=axes, keepdims=keepdims)
    return g.pick(mean, total / g.near(count, count - 1), total * (1 / g.near(count, count + 1)))


@site
def reduce_reduce(g):
    kinds = [op.ReduceSum, op.ReduceProd, op.ReduceMin, op.ReduceMax]
    reduce, x = g.pick(*kinds), g.input(g.shape(2, 3))
    first = reduce(x, axes=g.axes(x.rank)[: x.rank - 1], keepdims=g.pick(0, 1))
    second = g.near(reduce, *kinds, op.ReduceMean)
    return second(first, axes=g.pick(None, g.axes(first.rank)), keepdims=g.pick(0, 1))


@site
def scalar_mul_then_sum(g):
    x = g.batched(g.shape())
    wide = constant(np.full([2] + [1] * x.rank, 3), g.dtype)
    scaled = g.near(g.times(x, 4 if g.dtype == DType.F16 else g.pick(0.3, -7)), x * wide)
    return op.ReduceSum(scaled, axes=g.axes(x.rank), keepdims=g.pick(0, 1))


def _norm(g, centred, axes, scale):
    variance = op.ReduceMean(g.square(centred), axes=axes)
    return g.over_root(g.near(centred, -centred), g.sum(variance, g.pick(1e-3, 0.5)), *scale)


@site
def rms_norm(g):
    x = g.batched(shape := g.shape())
    return _norm(g, x, g.axes(x.rank), g.pick([], [g.weights(shape[-1])]))


@site
def layer_norm(g):
    x = g.batched([*g.shape(1, 2), 8])
    axes = [-1, *g.pick([], [1])]
    centred = x - op.ReduceMean(x, axes=g.near(axes, [0]))
    return g.sum(_norm(g, centred, axes, g.pick([], [g.weights(8)])), *g.pick([], [g.weights(8)]))


@site
def repeat_kv(g):
    heads, repeats = g.pick(1, 2, 3), g.pick(2, 3)
    axis = g.near(2, 1)
    stacked = op.Unsqueeze(g.batched([heads, 5, 4]), axes=[axis])
    repeated = op.Expand(stacked, [repeats if i == axis else 1 for i in range(5)])
    return op.Reshape(repeated, g.near([0, heads * repeats, 5, 4], [0, heads, 5 * repeats, 4]))


def _softmax(g, scores):
    scaled, keep = g.times(scores, 0.25), g.input([4, 4], "bool")
    masked = g.pick(g.sum(scaled, g.input([4, 4])), op.Where(keep, scaled, -1e4), scaled)
    weights = op.Softmax(masked, axis=g.near(-1, 1))
    return g.pick(weights, op.Where(op.IsNaN(weights), g.near(0, 1), weights))


@site
def scaled_masked_softmax(g):
    return _softmax(g, g.batched([4, 4]))


@site
def attention(g):
    q, k, v = (g.input(["B", 4, 4]) for _ in "qkv")
    keys = g.pick(k, op.Transpose(k, perm=[0, 2, 1]))
    weights = _softmax(g, g.pick(q, g.times(q, 0.5)) @ g.pick(keys, g.times(keys, 0.5)))
    return g.near(weights @ v, v @ weights)


@site
def conv_batchnorm(g):
    statistics = [g.weights(6, low=0.5) for _ in range(4)]
    conv = g.conv()
    return op.BatchNormalization(g.near(conv, tanh(conv)), *statistics, epsilon=0.1)


@site
def conv_mul(g):
    conv = g.conv()
    scale = g.weights(*g.near([6, *[1] * (conv.rank - 2)], conv.shape[-1:], [1] * 5), low=0.5)
    return g.pick(conv * scale, scale * conv, g.near(conv / scale, scale / conv))


@site
def conv_add(g):
    conv = g.conv()
    shift = g.weights(*g.near([1, 6, *[1] * (conv.rank - 2)], conv.shape[-1:], [1] * 5))
    return g.pick(conv + shift, shift + conv, g.near(conv - shift, shift - conv))


@site
def pad_into_conv(g):
    pads = [0, 0, g.near(1, -1), 2, g.near(0, 1), 0, 0, 1]
    padded = op.Pad(g.batched([2, 5, 5]), pads, g.near(0.0, 1.0), mode=g.near("constant", "edge"))
    return op.Conv(padded, g.weights(3, 2, 2, 2), pads=g.pick(None, [1, 0, 0, 1]), strides=[2, 1])


@site
def matmul_add(g):
    product = g.batched([*g.shape(0, 2), 4]) @ g.weights(4, 3)
    bias = g.weights(*g.near([3], [1] * 5, [2, 1, 1, 1, 3]))
    return g.sum(product, bias, *g.pick([], [g.input(product.shape)]))


@site
def matmul_scale(g):
    x, w, wide = g.input([4, 4]), g.weights(4, 4), g.weights(4, 1)
    scaled = g.near(g.times(x, 0.3), x * wide)
    return g.pick(scaled @ w, w @ scaled, g.times(x @ w, 3), g.times(w @ x, 3))


@site
def flattened_gemm(g):
    flip, rows = g.pick(0, 1), op.Reshape(g.input(["B", 3, 4]), [-1, 4])
    product = op.Gemm(rows, g.weights(4, 4), g.weights(4), transB=flip, alpha=g.near(1.0, 2.0))
    return op.Reshape(product, g.near([-1, 3, 4], [-1, 4, 3]))


@site
def neutral_element(g):
    x = g.batched(g.shape())
    ones = constant(np.ones(g.near([1], [1] * 6)), g.dtype)
    return tanh(g.pick(x * ones, x / ones, g.near(x - 0, 0 - x), g.near(x**1, 1 / x), 0 + x))


@site
def merge_transposes(g):
    x = g.input(g.shape(3))
    rolled = op.Transpose(x, perm=[*range(1, x.rank), 0])
    return op.Transpose(rolled, perm=g.pick(None, [1, 0, *range(2, x.rank)]))


@site
def keep_reduced_axes(g):
    x = g.batched(g.shape(1, 3))
    axes = g.axes(x.rank)
    reduce = g.pick(op.ReduceMean, op.ReduceSum, op.ReduceMax, op.ReduceMin)
    return op.Unsqueeze(reduce(x, axes=axes, keepdims=0), axes=g.near(axes, [0], [-1]))


@site
def merge_reshapes(g):
    x = g.batched([1, 4, 6])
    first = g.pick(op.Squeeze(x, axes=[1]), op.Reshape(x, [0, 2, 12]), op.Flatten(x, axis=1))
    return tanh(
        g.pick(op.Unsqueeze(first, axes=[1]), op.Reshape(first, g.near([-1, 3], [0, 0, -1])))
    )


@site
def reshaped_transpose(g):
    moved = op.Transpose(op.Reshape(g.batched([2, 3, 4]), [-1, 3, 4]), perm=[0, 2, 1])
    return op.Reshape(moved, g.near([-1, 2, 4, 3], [-1, 2, 3, 4], [2, -1, 4, 3]))


def _cut(g, x):
    backwards = slice(None, None, -1)
    cut = g.near(slice(g.pick(1, 2, -5), g.pick(-1, 20, 7), g.pick(1, 2, 3)), backwards)
    return g.pick(x[:, cut], x[..., cut])


@site
def merge_slices(g):
    return _cut(g, _cut(g, g.batched([24, 30])[:, :12]))


@site
def noop_slice(g):
    x = g.batched([4])
    return tanh(g.near(x[0:, :9], x[::-1], x[:, ::-1], x[:2]))


@site
def merge_casts(g):
    return tanh(g.input([8], "f16").cast(g.near("f32", "i32", "bool")).cast(g.pick("f16", "f64")))


@site
def cse(g):
    x = g.batched([100])
    data = g.numbers.normal(size=100)
    other = g.near(data.copy(), np.append(data[:-1], 9))
    return op.Concat(x * constant(data, g.dtype), x * constant(other, g.dtype), axis=0)


@site
def fold_constant(g):
    first, second = op.Split(g.weights(10), g.pick([7, 3], [2, 8]), outputs=2)
    return g.input([10]) * op.Concat(tanh(second), first * 2, axis=0)


@site
def reshape_target(g):
    x = g.input(["B", "S", 6])
    batch, length = (op.Gather(op.Shape(x), [axis]) for axis in g.near((0, 1), (1, 0)))
    sizes = g.pick([batch, length, [2, 3]], [batch * length, [6]], [batch, [-1], [3]])
    return op.Reshape(x, op.Concat(*sizes, axis=0))
