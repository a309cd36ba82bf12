"""Families of ONNX's operators that several packages treat alike."""

# They add, remove or reorder axes, and leave each one whole.
AXIS_MOVES = ("Transpose", "Squeeze", "Unsqueeze")
# They keep the order of the elements.
RESHAPES = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")
REDUCTIONS = (
    "ArgMax", "ArgMin", "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax",
    "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare",
)  # fmt: skip
