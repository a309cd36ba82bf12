from graphdbg import op, rule, var

x = var("x")


# The pattern says what to look for. `x` stands for any value.
@rule(x / (2 + op.Abs(x)))
def softsign(m):
    """Softsign is one pass over memory instead of three."""
    # The result takes the place of the pattern. `m.x` is what `x` matched.
    return op.Tanh(m.x)
