"""Answers of the operators that work element by element."""

from __future__ import annotations

from graphdbg.axes.answers import (
    Answer,
    Rearranged,
    Site,
    aligned,
    answers,
    input_terms,
)
from graphdbg.axes.terms import BATCH, Arranged, plain
from graphdbg.graph import DType, Expr, NotStatic, op


@answers(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Cast Ceil Celu Clip Cos Cosh Dropout Elu Erf "
    "Exp Floor Gelu HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Log Mish Neg Not "
    "Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh "
    "ThresholdedRelu com.microsoft.Gelu com.microsoft.QuickGelu"
)
def _unary(site: Site) -> Answer:
    return aligned(site)


@answers(
    "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less "
    "LessOrEqual Max Mean Min Mod Mul Or Pow Sub Sum Where Xor"
)
def _broadcasting(site: Site) -> Answer:
    return aligned(site, operands=len(site.inputs), broadcast=range(len(site.inputs)))


@answers("PRelu")
def _prelu(site: Site) -> Answer:
    return aligned(site, operands=2, broadcast=[1])


@answers("CastLike")
def _cast_like(site: Site) -> Answer:
    x = plain(site.rank())
    like = tuple(range(len(x), len(x) + site.rank(1)))

    def rewrite(new: Rearranged) -> list[Arranged]:
        return [Arranged(site.again(new.exprs)[0], new[0].term)]

    return Answer((x, like), (x,), rewrite=rewrite, apart=True)


@answers("QuantizeLinear DequantizeLinear")
def _quantize(site: Site) -> Answer:
    if site.op.attrs.get("block_size"):
        axis = site.axis()
        return aligned(
            site,
            lambda new: new.again(axis=new.place(axis)),
            operands=3,
            worked={axis: "has a scale for each block of"},
        )
    x = plain(site.rank())
    per_axis = site.rank(1) > 0 and site.shape(1) != (1,)
    scale = (site.axis(),) if per_axis else None

    def rewrite(new: Rearranged) -> list[Arranged]:
        if any(operand and operand.term != (scale or ()) for operand in new.operands[1:]):
            raise site.blocked("takes scales along one axis only")
        params = {"axis": new[0].term.index(scale[0])} if scale else {}
        return [Arranged(site.again(new.exprs, **params)[0], new[0].term)]

    return Answer(input_terms(site, x, scale, scale), (x,), rewrite=rewrite, apart=True)


@answers("DynamicQuantizeLinear")
def _dynamic_quantize(site: Site) -> Answer:
    x = plain(site.rank())
    if not x:
        raise NotStatic("range")

    def batch(new: Rearranged) -> list[Arranged]:
        """ONNX's own definition, with a range for each caller."""

        def as_bytes(real: Expr) -> Expr:
            clipped: Expr = op.Clip(real, 0.0, 255.0)
            return clipped.cast(DType.U8)

        data, axes = new[0].expr, [label + 1 for label in x]
        low = op.Min(op.ReduceMin(data, axes=axes), 0.0)
        high = op.Max(op.ReduceMax(data, axes=axes), 0.0)
        # onnxruntime gives a tensor of zeros the scale 1, where the definition divides by 0.
        scale = op.Where(high > low, (high - low) / 255.0, 1.0)
        zero_point = op.Round(-low / scale)
        results = as_bytes(op.Round(data / scale) + zero_point), scale, as_bytes(zero_point)
        return [Arranged(result, (BATCH, *x)) for result in results]

    return Answer((x,), (x, (), ()), dict.fromkeys(x, "takes its range from"), batch=batch)
