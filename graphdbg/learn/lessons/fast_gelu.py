from graphdbg import about, erf, rule, var
from graphdbg.ops import GeluTanh

x = var("x")


@rule(x * 0.5 * (1 + erf(x / about(2**0.5))))
def fast_gelu(m):
    """The tanh form of GELU looks the same on a plot, and needs no Erf."""
    return GeluTanh(m.x)
