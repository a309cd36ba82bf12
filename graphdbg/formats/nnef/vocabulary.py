"""The operators that ONNX and tract's NNEF share, by ONNX's name. Both directions read these."""

from __future__ import annotations

_IN_LOWER_CASE = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Exp Floor Log Neg Not Sigmoid Sign Sin "
    "Sinh Sqrt Tan Tanh"
)

UNARY = {op_type: op_type.lower() for op_type in _IN_LOWER_CASE.split()} | {
    "BitwiseNot": "tract_core_bitnot",
    "Erf": "tract_core_erf",
    "HardSwish": "tract_core_hard_swish",
    "IsNaN": "tract_core_is_nan",
    "Reciprocal": "recip",
    "Round": "tract_core_round_even",
}

ARITHMETIC = {op_type: op_type.lower() for op_type in "Add Sub Mul Div Pow Min Max And Or".split()}
ARITHMETIC |= {
    "BitwiseAnd": "tract_core_bitand",
    "BitwiseOr": "tract_core_bitor",
    "BitwiseXor": "tract_core_bitxor",
    "Xor": "tract_core_xor",
}

COMPARISONS = {
    "Equal": "eq",
    "Greater": "gt",
    "GreaterOrEqual": "ge",
    "Less": "lt",
    "LessOrEqual": "le",
}

REDUCTIONS = {
    "ReduceMax": "max_reduce",
    "ReduceMean": "mean_reduce",
    "ReduceMin": "min_reduce",
    "ReduceProd": "tract_core_product_reduce",
    "ReduceSum": "sum_reduce",
}

# By operator and `select_last_index`.
ARG_REDUCTIONS = {
    ("ArgMax", 0): "argmax_reduce",
    ("ArgMax", 1): "tract_core_argmax_reduce_last",
    ("ArgMin", 0): "argmin_reduce",
    ("ArgMin", 1): "tract_core_argmin_reduce_last",
}

# By Pad's `mode`.
BORDERS = {"constant": "constant", "edge": "replicated", "reflect": "reflect"}
