"""What folds into a matrix product: a bias, and scales."""

from __future__ import annotations

from graphdbg.graph import DType, Expr, op
from graphdbg.ops import Linear
from graphdbg.rewrite import Match, const, number, rule, variables
from graphdbg.rewrite.matcher import broadcasts_into
from graphdbg.rules.weights import scaled_weight

x, y, weight, bias = variables("x y weight bias")
w, c, d = const("w"), number("c"), number("d")


@rule((x @ weight).named("product") + bias, regroup=True)
def matmul_add(m: Match) -> Expr:
    """The bias can be added while each result is still in a register."""
    shape = m.shape_of(m.bias)
    is_vector = all(size == 1 for size in shape[:-1]) and not (m.bias.producer and len(shape) > 1)
    m.identify(is_vector, m.bias, "is {fact}, which is no bias vector")
    m.identify(m.weight.rank == 2, m.weight, "is {fact}, which is no weight matrix")
    m.require_float(m.x, "Linear")
    fits = len(shape) <= 1 or broadcasts_into(m.bias, m.product)
    m.require(fits, m.bias, "is {fact}, and broadcasts the product", "make it a vector")
    m.require_unshared(m.product)
    return Linear(m.x, m.weight, m.bias)


@rule(op.Reshape(op.Gemm(op.Reshape(x).named("rows"), w, bias).named("product")), cleanup=True)
def flattened_gemm(m: Match) -> Expr:
    """Gemm takes matrices, so exporters flatten the batch around it. Linear needs no such help."""
    m.require_float(m.x, "Linear")
    plain = [m.param(m.product, name) for name in ("alpha", "beta", "transA")] == [1, 1, 0]
    m.require(plain, m.node_of(m.product), "scales its result, or transposes its input")
    shape, rows, product = (m.shape_of(part) for part in (m.x, m.rows, m.product))
    m.require(shape[-1:] == rows[-1:], m.rows, "is {shape}, which does not keep the last axis")
    restored = m.output.shape == (*shape[:-1], product[-1])
    m.require(restored, m.output, "is {shape}, which does not restore the leading axes")
    m.require(m.bias.rank in (0, 1), m.bias, "is {fact}, which is no bias vector")
    m.require_unshared(m.product)
    return Linear(m.x, op.Transpose(m.w) if m.param(m.product, "transB") else m.w, m.bias)


@rule(
    (x @ w).named("inner") * c,
    (x * c).named("inner") @ w,
    (w @ x).named("inner") * c,
    w @ (x * c).named("inner"),
    cleanup=True,
)
def matmul_scale(m: Match) -> Expr:
    """A number that scales a product with a constant matrix can scale that matrix, once."""
    m.require_float(m.x, "scaling the weights")
    m.require_unshared(m.inner)
    m.require_unshared(m.w)
    (product,) = [node for node in m.nodes if node.op.kind == "MatMul"]
    scaled = scaled_weight(m, m.w, m.c, m["c"])
    result: Expr = scaled @ m.x if m.inputs_of(product)[0] is m.w else m.x @ scaled
    return result


@rule((x * c).named("left") @ (y * d).named("right"), cleanup=True)
def matmul_scale_pair(m: Match) -> Expr:
    """Scales on both operands of a product are one scale on its result."""
    wide = m.x.dtype in (DType.F32, DType.F64)
    m.require(wide, m.x, "is {dtype}, where the unscaled product might overflow")
    m.require(1e-6 < abs(m.c * m.d) < 1e6, m["c"], "keeps the product within range")
    m.require_unshared(m.left)
    m.require_unshared(m.right)
    result: Expr = (m.x @ m.y) * (m.c * m.d)
    return result
