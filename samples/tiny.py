"""The smallest graph on which each rule fires, written with the expression builder."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from graphdbg.graph import Expr, Graph, Header, build, constant, erf, op, sigmoid, sqrt, tanh, value
from graphdbg.ops import Silu

TINY: dict[str, Callable[[], Any]] = {}


def sample(function: Callable[[], Any]) -> Callable[[], Any]:
    TINY[function.__name__] = function
    return function


def _rows() -> Expr:
    return value("x", "f32", ["B", 8])


def _heads(name: str = "x", heads: int = 2) -> Expr:
    return value(name, "f32", ["B", heads, "S", 8])


def _image() -> Expr:
    return value("image", "f32", ["B", 3, 8, 8])


def _weights(name: str, *shape: int, low: float = -1) -> Expr:
    random = np.random.default_rng(list(name.encode()))
    return constant(random.uniform(low, 1, shape), "f32", name)


def _conv(image: Expr) -> Any:
    return op.Conv(image, _weights("kernel", 4, 3, 3, 3), _weights("bias", 4))


def _rotated(x: Expr) -> Any:
    return op.Concat(-x[..., 4:], x[..., :4], axis=-1)


def _masked_softmax(scores: Expr) -> Any:
    return op.Softmax(scores * 0.35 + value("mask", "f32", ["B", 1, "S", "S"]), axis=-1)


@sample
def silu() -> Any:
    """The activation of Llama's feed-forward layers."""
    x = _rows()
    return x * sigmoid(x)


@sample
def gelu() -> Any:
    """The exact GELU, as BERT has it."""
    x = _rows()
    return x * (erf(x / math.sqrt(2)) + 1) * 0.5


@sample
def gelu_tanh() -> Any:
    """GELU's tanh approximation, as GPT-2 has it."""
    x = _rows()
    return 0.5 * x * (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


@sample
def bias_gelu() -> Any:
    """A bias, then ONNX's own Gelu."""
    return op.Gelu(_rows() + _weights("bias", 8))


@sample
def rotate_half() -> Any:
    """The two halves of the last axis change places, and one changes sign."""
    return _rotated(_rows())


@sample
def apply_rope() -> Any:
    """Rotary position embedding, which takes two rules."""
    x, cos, sin = _heads(), value("cos", "f32", ["S", 8]), value("sin", "f32", ["S", 8])
    return x * cos + _rotated(x) * sin


@sample
def mean_of_squares() -> Any:
    """A sum of squares, times 1/n."""
    return op.ReduceSum(_rows() ** 2, axes=[-1]) * (1 / 8)


@sample
def reduce_reduce() -> Any:
    """Two sums in a row; the first drops its axis."""
    return op.ReduceSum(op.ReduceSum(_heads(), axes=[1], keepdims=0), axes=[1], keepdims=0)


@sample
def scalar_mul_then_sum() -> Any:
    """Each element is scaled, where the sum alone could be."""
    return op.ReduceSum(_rows() * 0.3, axes=[1])


@sample
def quantized_reduce() -> Any:
    """A maximum between DequantizeLinear and QuantizeLinear."""
    scale, zero = constant(0.1), constant(3, "i8")
    real = op.DequantizeLinear(value("x", "i8", ["B", 8]), scale, zero)
    return op.QuantizeLinear(op.ReduceMax(real, axes=[1]), scale, zero)


@sample
def rms_norm() -> Any:
    """Llama's normalisation, with its scale."""
    x = _rows()
    return _weights("scale", 8) * (x * (1 / sqrt(op.ReduceMean(x**2, axes=[-1]) + 1e-6)))


@sample
def layer_norm() -> Any:
    """LayerNorm as exporters write it below opset 17."""
    x = _rows()
    centred = x - op.ReduceMean(x, axes=[-1])
    deviation = sqrt(op.ReduceMean(centred**2, axes=[-1]) + 1e-5)
    return centred / deviation * _weights("scale", 8) + _weights("bias", 8)


@sample
def repeat_kv() -> Any:
    """Two key heads serve four query heads."""
    repeated = op.Expand(op.Unsqueeze(_heads("keys"), axes=[2]), [1, 1, 2, 1, 1])
    batch, length = op.Shape(repeated, end=1), op.Shape(repeated, start=3, end=4)
    return op.Reshape(repeated, op.Concat(batch, [4], length, [8], axis=0))


@sample
def scaled_masked_softmax() -> Any:
    """Attention's softmax, with the guard against NaN that exporters add."""
    weights = _masked_softmax(value("scores", "f32", ["B", 2, "S", "S"]))
    return op.Where(op.IsNaN(weights), 0, weights)


@sample
def attention() -> Any:
    """Scaled dot-product attention with a mask."""
    scores = _heads("q") @ op.Transpose(_heads("k"), perm=[0, 1, 3, 2])
    return _masked_softmax(scores) @ _heads("v")


@sample
def conv_batchnorm() -> Any:
    """A convolution and its BatchNorm."""
    statistics = [_weights(name, 4, low=0.5) for name in ("gamma", "beta", "mean", "variance")]
    return op.BatchNormalization(_conv(_image()), *statistics)


@sample
def matmul_add() -> Any:
    """A linear layer."""
    return _rows() @ _weights("weight", 8, 4) + _weights("bias", 4)


@sample
def fold_constant() -> Any:
    """A weight that is transposed anew on every run."""
    return _rows() @ op.Transpose(_weights("weight", 4, 8))


@sample
def cse() -> Any:
    """The same Tanh, twice."""
    x = _rows()
    return tanh(x) + tanh(x)


@sample
def dead_code() -> Any:
    """A result that nothing reads."""
    x = _rows()
    both = build({"y": tanh(x), "unread": sigmoid(x)})
    header = Header(both.inputs, both.header.ports[:1], both.header.opsets, "dead_code")
    return Graph(header, {node: both.inputs_of(node) for node in both.nodes}, both.outputs[:1])


@sample
def reshape_target() -> Any:
    """A Reshape whose target is computed, as x.view(batch, 2, 4) exports."""
    x = _rows()
    return op.Reshape(x, op.Concat(op.Shape(x, end=1), [2, 4], axis=0))


@sample
def expand_target() -> Any:
    """An Expand that is told a size which it has already."""
    x = value("x", "f32", ["B", 1])
    return op.Expand(x, op.Concat(op.Shape(x, end=1), [8], axis=0))


@sample
def fold_shape() -> Any:
    """Half the width of x is 4, whatever the batch."""
    x = _rows()
    return op.Slice(x, [0], op.Shape(x, start=1) / 2, [1])


@sample
def reuse_shape() -> Any:
    """The batch size, measured on two tensors."""
    x = _rows()
    return op.Shape(x, end=1) + op.Shape(tanh(x), end=1)


@sample
def noop_identity() -> Any:
    """An Identity."""
    return tanh(op.Identity(_rows()))


@sample
def noop_cast() -> Any:
    """A Cast from float32 to float32."""
    return tanh(op.Cast(_rows(), to="f32"))


@sample
def cast_like() -> Any:
    """A CastLike whose dtype is known."""
    x = _rows()
    return x + op.CastLike(value("counts", "i64", ["B", 8]), x)


@sample
def noop_reshape() -> Any:
    """A Reshape to the same shape."""
    return tanh(op.Reshape(_rows(), [-1, 8]))


@sample
def noop_expand() -> Any:
    """An Expand that grows nothing."""
    return tanh(op.Expand(_rows(), [1, 8]))


@sample
def noop_slice() -> Any:
    """A Slice that keeps everything."""
    return tanh(_rows()[0:, :8])


@sample
def noop_transpose() -> Any:
    """A Transpose that moves nothing."""
    return tanh(op.Transpose(_rows(), perm=[0, 1]))


@sample
def noop_pad() -> Any:
    """A Pad of no width."""
    return tanh(op.Pad(_rows(), [0, 0, 0, 0]))


@sample
def neutral_element() -> Any:
    """Times 1 goes; plus 1e-12 stays."""
    return _rows() * 1 + 1e-12


@sample
def constant_where() -> Any:
    """A Where that always picks one side."""
    x = _rows()
    return op.Where(True, tanh(x), x)


@sample
def merge_casts() -> Any:
    """To float32 and back loses nothing."""
    return tanh(value("x", "f16", ["B", 8]).cast("f32").cast("f16"))


@sample
def merge_reshapes() -> Any:
    """Two Reshapes in a row."""
    return op.Reshape(op.Reshape(_rows(), [0, 2, 4]), [0, 4, 2])


@sample
def merge_transposes() -> Any:
    """Two Transposes in a row."""
    return op.Transpose(op.Transpose(_heads(), perm=[0, 2, 1, 3]), perm=[0, 1, 3, 2])


@sample
def keep_reduced_axes() -> Any:
    """A mean that drops its axis, and an Unsqueeze that puts it back."""
    x = _rows()
    return x - op.Unsqueeze(op.ReduceMean(x, axes=[-1], keepdims=0), axes=[-1])


@sample
def reshaped_transpose() -> Any:
    """A Transpose of the last two axes, by way of rank 3."""
    flat = op.Reshape(value("x", "f32", ["B", 2, 6, 8]), [-1, 6, 8])
    return op.Reshape(op.Transpose(flat, perm=[0, 2, 1]), [-1, 2, 8, 6])


@sample
def merge_slices() -> Any:
    """A Slice of a Slice."""
    return _rows()[:, 1:7][:, ::2]


@sample
def pad_into_conv() -> Any:
    """Zero padding before a convolution."""
    return _conv(op.Pad(_image(), [0, 0, 1, 1, 0, 0, 1, 1]))


@sample
def conv_mul() -> Any:
    """A scale for each channel, after a convolution."""
    return _conv(_image()) * _weights("scale", 4, 1, 1)


@sample
def conv_add() -> Any:
    """A shift for each channel, after a convolution."""
    return _conv(_image()) + _weights("shift", 4, 1, 1)


@sample
def matmul_scale() -> Any:
    """A scale after a product with constant weights."""
    return _rows() @ _weights("weight", 8, 4) * 0.35


@sample
def matmul_scale_pair() -> Any:
    """A scale on each operand of a product."""
    return (_rows() * 0.6) @ (value("k", "f32", [8, "S"]) * 0.6)


@sample
def flattened_gemm() -> Any:
    """A linear layer as GPT-2 exports it."""
    rows = op.Reshape(value("x", "f32", ["B", 6, 8]), [-1, 8])
    return op.Reshape(op.Gemm(rows, _weights("weight", 8, 4), _weights("bias", 4)), [-1, 6, 4])


@sample
def push_axis_moves() -> Any:
    """Two Transposes that cancel across an activation."""
    return op.Transpose(tanh(op.Transpose(_rows())))


@sample
def slice_before() -> Any:
    """Most of an activation is computed only to be cut off."""
    return tanh(_rows())[:, :2]


@sample
def expand_fused() -> Any:
    """A fused operator. Open it with --rules expand."""
    return Silu(_rows())
