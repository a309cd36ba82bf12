"""A body for the SDPA operator that onnxscript uses between its fusions.

No runtime has a kernel for it, so without one the steps that make and read it could not be checked.
"""

from __future__ import annotations

from collections.abc import Container
from functools import cache

import onnx
import onnx_ir as ir

from graphdbg.graph import DType, build, op, sqrt, value
from graphdbg.graph.functions import function_of

_DOMAIN = "ai.onnxruntime._fusion"
_TO_BHDS = {"BHSd": (0, 1, 3, 2), "BSHd": (0, 2, 3, 1)}


def define_sdpa(proto: onnx.ModelProto, model: ir.Model, nan_safe: Container[ir.Node]) -> None:
    """Add functions to `proto`, the message of `model`. `nan_safe` nodes turn NaN weights to 0."""
    functions = {}
    for node, written in zip(model.graph, proto.graph.node, strict=True):
        query = node.inputs[0] if (node.domain, node.op_type) == (_DOMAIN, "SDPA") else None
        if query is not None and query.dtype is not None:
            function = _function(
                DType(query.dtype),
                model.opset_imports[""],
                node.attributes.get_string("key_format") or "BHSd",
                node.attributes.get_float("scale"),
                masked=any(written.input[3:]),
                nan_safe=node in nan_safe,
            )
            written.overload = function.overload
            functions[function.overload] = function
    proto.functions.extend(functions.values())


@cache
def _function(
    dtype: DType, opset: int, key_format: str, scale: float | None, *, masked: bool, nan_safe: bool
) -> onnx.FunctionProto:
    q, k, v, mask = (value(name, dtype, [None] * 4) for name in ("q", "k", "v", "mask"))
    scaled = q / sqrt(op.Shape(q)[3:].cast(dtype)) if scale is None else q * scale
    scores = scaled @ op.Transpose(k, perm=_TO_BHDS[key_format])
    weights = op.Softmax(scores + mask if masked else scores, axis=-1)
    if nan_safe:
        weights = op.Where(op.IsNaN(weights), 0, weights)
    body = build({"result": weights @ v}, (q, k, v, mask), opset=opset, name="SDPA")
    function = function_of(body, _DOMAIN, ("key_format", "scale"))
    function.proto.overload = function.digest.hex()[:8]
    return function.proto
