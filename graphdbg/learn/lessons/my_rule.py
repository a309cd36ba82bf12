from graphdbg import op, rule, var

x = var("x")


# The pattern says what to look for. `x` stands for any value.
@rule(x / (2 + op.Abs(x)))
def softsign(m):
    """Softsign is one pass over memory instead of three."""
    # `m.x` is what `x` matched. A guard can refuse it, with a reason.
    m.require(m.x.dtype.is_float, m.x, "is no float")
    # The result takes the place of the pattern.
    return op.Tanh(m.x)
