from graphdbg import op, rule, variables
from graphdbg.ops import RotateHalf

a, b = variables("a b")
upper = op.Slice(a).named("upper")
lower = op.Slice(b).named("lower")


@rule(op.Concat(-upper, lower, axis=-1))
def rotate_half(m):
    """Two slices, a negation and a Concat are one shuffle."""
    m.require(m.param(m.upper, "starts") == m.param(m.lower, "ends"), m.upper, "is no half")
    return RotateHalf(m.a)
