"""A graph becomes NNEF, at fixed sizes. What does not depend on the inputs is computed now."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from graphdbg.errors import GraphdbgError
from graphdbg.evaluate.kernels import run_node
from graphdbg.formats.nnef import (  # noqa: F401  (the write_ modules fill the table of spellers)
    tensor_file,
    write_elementwise,
    write_fused,
    write_movement,
    write_products,
    write_windows,
)
from graphdbg.formats.nnef.archive import GRAPH_FILE, write_archive
from graphdbg.formats.nnef.spelling import SPELLERS, Site, Unwritable, nnef, require_fit
from graphdbg.formats.nnef.syntax import Invocation, is_plain, quoted
from graphdbg.formats.nnef.write_bodies import expanded
from graphdbg.graph import (
    DType,
    Expr,
    Fact,
    Graph,
    Inputs,
    Node,
    NotStatic,
    Tensor,
    Value,
    constant,
)
from graphdbg.graph.builder import DEFAULT_OPSET, Builder
from graphdbg.graph.dims import is_known, symbols_in
from graphdbg.graph.inference import infer
from graphdbg.graph.inference.arithmetic import as_array
from graphdbg.graph.names import Names
from graphdbg.graph.nodes import facts_of
from graphdbg.text import printable

# A larger constant stays a computation, so that a file never grows far beyond its weights.
_MOST_FOLDED_ELEMENTS = 1 << 20
_LONGEST_IDENTIFIER = 90


def write(graph: Graph, path: Path, dims: Mapping[str, int], protected: Iterable[Path]) -> None:
    graph.require_data()
    writer = _Writer(graph)
    text = writer.document(_fixed_inputs(graph, dims))
    tensors = ((f"{name}.dat", tensor_file.encode(t, name)) for name, t in writer.variables.items())
    members = itertools.chain([(GRAPH_FILE, text.encode())], tensors)
    write_archive(path, members, (*protected, *graph.header.files))


def _fixed_inputs(graph: Graph, dims: Mapping[str, int]) -> dict[Value, Fact]:
    """The inputs that have no default, with their symbols replaced."""
    facts = {}
    for value in (value for value in graph.inputs if not value.default):
        if value.shape is None or not all(map(is_known, value.shape)):
            raise GraphdbgError(
                f"NNEF is written at fixed sizes, and the input {value.name!r} is {value.fact}: "
                "give its sizes names in the model, and values with --dim"
            )
        if value.dtype not in tensor_file.DTYPES:
            raise GraphdbgError(f"the input {value.name!r} is {value.fact}, which NNEF lacks")
        facts[value] = value.fact.at_sizes(dims)
    open_sizes = [symbols_in(dim) for fact in facts.values() for dim in fact.shape or ()]
    if symbols := sorted(set().union(*open_sizes)):
        options = " ".join(f"--dim {printable(name)}=N" for name in symbols)
        raise GraphdbgError(f"NNEF is written at fixed sizes: add {options}")
    return facts


class _Writer:
    """A value that has been written is a constant, or has its identifier for a name."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.lines: list[str] = []
        self.variables: dict[str, Tensor] = {}
        self.registries = {"tract_core"}
        self._variable_names: dict[Hashable, str] = {}
        # In lower case, since identifiers name files and some file systems ignore case.
        ports = [*(value.name for value in graph.inputs), *graph.named_outputs]
        self._identifiers = Names(name.lower() for name in ports)
        self._stem = ""

    def document(self, inputs: Mapping[Value, Fact]) -> str:
        graph = self.graph
        ports = _port_identifiers([*(value.name for value in inputs), *graph.named_outputs])
        written = {v: constant(v.default, name=v.name) for v in graph.inputs if v.default}
        for value, fact in inputs.items():
            written[value] = Value(ports[value.name], fact)
            self.lines.append(f"{ports[value.name]} = {self._call(_external(fact))};")
        for node in graph.cone(graph.outputs):
            self._stem = node.name
            wanted = [value for value in node.outputs if graph.uses(value)]
            try:
                self._write(node, graph.inputs_of(node), wanted, written)
            except NotStatic as error:
                raise _refusal(node, f"its {error} must be known before it runs") from None
            except (GraphdbgError, ValueError) as error:
                raise _refusal(node, str(error)) from None
        for name, value in graph.named_outputs.items():
            self._stem = name
            if value.fact.container:
                raise GraphdbgError(f"the output {name!r} is a {value.fact}, which NNEF lacks")
            if (source := self._text(written.get(value, value))) != ports[name]:
                self.lines.append(f"{ports[name]} = copy({source});")
        extensions = [f"extension tract_registry {name};\n" for name in sorted(self.registries)]
        parameters = ", ".join(ports[value.name] for value in inputs)
        results = ", ".join(ports[name] for name in graph.named_outputs)
        body = "".join(f"  {line}\n" for line in self.lines)
        declaration = f"graph network({parameters}) -> ({results})"
        return f"version 1.0;\n\n{''.join(extensions)}\n{declaration} {{\n{body}}}\n"

    def _write(
        self, node: Node, inputs: Inputs, wanted: Sequence[Value], written: dict[Value, Value]
    ) -> None:
        """Write the `wanted` outputs of a node, and add them to `written`."""
        inputs = tuple(value and written.get(value, value) for value in inputs)
        site = Site(node.op, inputs, infer(node.op, facts_of(inputs), len(node.outputs)))
        if folded := _folded(site):
            written.update(zip(node.outputs, folded, strict=True))
            return
        speller = SPELLERS.get(node.op.kind)
        spelling = (speller and speller(site)) or expanded(site)
        if isinstance(spelling, Invocation):
            results = {0: Value(self._assign(spelling, {}), site.results[0])}
        else:
            exprs = [spelling] if isinstance(spelling, Expr) else spelling
            slots = [value.index for value in wanted if value.index < len(exprs)]
            results = dict(zip(slots, self._write_all([exprs[i] for i in slots]), strict=True))
        for value in wanted:
            if value.index not in results:
                raise Unwritable(f"its output {value.index} is not supported")
            written[value] = results[value.index]

    def _write_all(self, exprs: Sequence[Expr]) -> list[Value]:
        builder = Builder({"": DEFAULT_OPSET})
        results = [builder.lower(expr) for expr in exprs]
        read = {*results, *itertools.chain.from_iterable(builder.nodes.values())}
        written: dict[Value, Value] = {}
        for node, inputs in builder.nodes.items():
            self._write(node, inputs, [value for value in node.outputs if value in read], written)
        return [written.get(value, value) for value in results]

    def _fresh_identifier(self, wanted: str) -> str:
        name = re.sub(r"[^A-Za-z0-9]+", "_", wanted).strip("_")[-_LONGEST_IDENTIFIER:]
        name = name if is_plain(name) else f"_{name}"
        return name + self._identifiers.fresh(name.lower())[len(name) :]

    def _assign(self, call: Invocation, assigned: dict[int, str]) -> str:
        """`assigned` has the inner calls by `id`, so one that is read twice is written once."""
        if id(call) not in assigned:
            text = self._call(call, assigned)
            assigned[id(call)] = self._fresh_identifier(self._stem)
            self.lines.append(f"{assigned[id(call)]} = {text};")
        return assigned[id(call)]

    def _call(self, call: Invocation, assigned: dict[int, str] | None = None) -> str:
        if call.name.startswith("tract_transformers"):
            self.registries.add("tract_transformers")
        arguments = [self._text(arg, assigned) for arg in call.args]
        arguments += [f"{name} = {self._text(arg)}" for name, arg in call.keywords.items()]
        generic = f"<{call.generic}>" if call.generic else ""
        return f"{call.name}{generic}({', '.join(arguments)})"

    def _text(self, argument: Any, assigned: dict[int, str] | None = None) -> str:
        if isinstance(argument, Invocation):
            return self._assign(argument, {} if assigned is None else assigned)
        if isinstance(argument, Value) and argument.const:
            return self._variable(argument.const, argument.name)
        if isinstance(argument, Value):
            return argument.name
        if isinstance(argument, Expr):
            return self._text(self._write_all([argument])[0])
        if isinstance(argument, list | tuple):
            # An item that is a tuple is a pair of paddings, which NNEF spells as Python does.
            items = (repr(item) if type(item) is tuple else self._text(item) for item in argument)
            return f"[{', '.join(items)}]"
        if isinstance(argument, float) and math.isnan(argument):
            raise Unwritable("NNEF has no literal for NaN")
        return quoted(argument) if isinstance(argument, str) else repr(argument).lower()

    def _variable(self, tensor: Tensor, wanted: str) -> str:
        key = tensor.key if tensor.size == 1 else tensor
        if key not in self._variable_names:
            require_fit(tensor.fact)
            name = self._variable_names[key] = self._fresh_identifier(wanted)
            self.variables[name] = tensor
            call = nnef("variable", label=name, shape=tensor.shape)
            self.lines.append(f"{name} = {self._call(_generic(call, tensor.dtype))};")
        return self._variable_names[key]


def _refusal(node: Node, reason: str) -> GraphdbgError:
    return GraphdbgError(
        f"cannot write {node.name!r} ({printable(node.op.kind)}) as NNEF: {printable(reason)}"
    )


def _port_identifiers(names: Iterable[str]) -> dict[str, str]:
    """tract reads any text as an identifier if it is quoted."""
    names = list(dict.fromkeys(names))
    unique = Names(names)
    shown = {name: name if name.isprintable() else unique.fresh(printable(name)) for name in names}
    return {name: text if is_plain(text) else f"i{quoted(text)}" for name, text in shown.items()}


def _generic(call: Invocation, dtype: DType) -> Invocation:
    kind = "scalar" if dtype.is_float else "integer" if dtype.is_int else "logical"
    return call._replace(generic=kind)


def _external(fact: Fact) -> Invocation:
    if fact.dtype == DType.F32:
        return _generic(nnef("external", shape=fact.shape), fact.dtype)
    return nnef("tract_core_external", shape=fact.shape, datum_type=str(fact.dtype))


def _folded(site: Site) -> list[Value] | None:
    """The node's outputs as constants, if they do not depend on the inputs and are small."""
    name = next((value.name for value in site.operands if value.const), "const")
    if all(fact.dtype and (fact.size == 0 or fact.elements) for fact in site.results):
        arrays = (as_array(fact._replace(elements=fact.elements or ())) for fact in site.results)
        return [constant(a, fact.dtype, name) for a, fact in zip(arrays, site.results, strict=True)]
    if any(fact.container or (fact.size or 0) > _MOST_FOLDED_ELEMENTS for fact in site.results):
        return None
    if site.op.is_random(site.facts) or (inputs := site.arrays()) is None:
        return None
    return [constant(array, name=name) for array in run_node(site.op, inputs, len(site.results))]
