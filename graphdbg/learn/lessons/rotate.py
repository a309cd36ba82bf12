from graphdbg import op, rule, variables
from graphdbg.ops import RotateHalf

a, b = variables("a b")
upper = op.Slice(a).named("upper")
lower = op.Slice(b).named("lower")


@rule(op.Concat(-upper, lower, axis=-1))
def rotate_half(m):
    """Two slices, a negation and a Concat are one shuffle."""
    meet = m.param(m.lower, "ends") == m.param(m.upper, "starts")
    m.require(meet, m.upper, "does not start where the other half ends")
    return RotateHalf(m.a)
