"""The built-in fused operators, and `fused` to define more."""

from graphdbg.ops.activations import BiasGelu, Gelu, GeluTanh, Silu
from graphdbg.ops.attention import Attention, RepeatKV, ScaledMaskedSoftmax
from graphdbg.ops.fused import Fused, fused
from graphdbg.ops.linear import Linear
from graphdbg.ops.norms import LayerNorm, RmsNorm
from graphdbg.ops.quantized import QuantizedReduce
from graphdbg.ops.reductions import MeanOfSquares
from graphdbg.ops.rope import ApplyRope, RotateHalf

__all__ = [
    "ApplyRope", "Attention", "BiasGelu", "Fused", "Gelu", "GeluTanh", "LayerNorm", "Linear",
    "MeanOfSquares", "QuantizedReduce", "RepeatKV", "RmsNorm", "RotateHalf", "ScaledMaskedSoftmax",
    "Silu", "fused",
]  # fmt: skip
