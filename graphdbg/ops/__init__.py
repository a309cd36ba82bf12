"""The built-in fused operators, and `fused` to define more."""

from graphdbg.ops.activations import Gelu, GeluTanh, Silu
from graphdbg.ops.fused import Fused, fused
from graphdbg.ops.reductions import MeanOfSquares
from graphdbg.ops.rope import ApplyRope, RotateHalf

__all__ = ["ApplyRope", "Fused", "Gelu", "GeluTanh", "MeanOfSquares", "RotateHalf", "Silu", "fused"]
