"""Graphs, facts, patches and the expression builder. Everything else stands on this package."""

from graphdbg.graph.builder import build, replace
from graphdbg.graph.dims import Dim, Shape, Sym, symbol
from graphdbg.graph.dtypes import DType
from graphdbg.graph.expr import Expr, call, erf, exp, log, op, relu, sigmoid, sqrt, tanh
from graphdbg.graph.facts import Fact
from graphdbg.graph.graph import Graph
from graphdbg.graph.nodes import Inputs, Node, Use, Value, constant, value
from graphdbg.graph.operators import NotStatic, Op
from graphdbg.graph.patch import Change, Header, Interface, Patch, Port
from graphdbg.graph.tensors import Array, Tensor

__all__ = [
    "Array", "Change", "DType", "Dim", "Expr", "Fact", "Graph", "Header", "Inputs", "Interface",
    "Node", "NotStatic", "Op", "Patch", "Port", "Shape", "Sym", "Tensor", "Use", "Value",
    "build", "call", "constant", "erf", "exp", "log", "op", "relu", "replace", "sigmoid", "sqrt",
    "symbol", "tanh", "value",
]  # fmt: skip
