"""The bodies of If, Loop and Scan, which stay ONNX messages: what they read, call and define."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import onnx

from graphdbg.graph.names import Names


def bodies(attributes: Iterable[onnx.AttributeProto]) -> Iterator[onnx.GraphProto]:
    for attribute in attributes:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """`nodes`, and the nodes in their bodies at any depth."""
    for node in nodes:
        yield node
        for body in bodies(node.attribute):
            yield from all_nodes(body.node)


def all_tensors(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.TensorProto]:
    """The tensors in the attributes and bodies of `nodes`, at any depth."""
    for node in all_nodes(nodes):
        sparse = [s for a in node.attribute for s in (a.sparse_tensor, *a.sparse_tensors)]
        for body in bodies(node.attribute):
            yield from body.initializer
            sparse += body.sparse_initializer
        yield from (tensor for a in node.attribute for tensor in (a.t, *a.tensors))
        yield from (tensor for s in sparse for tensor in (s.values, s.indices))


def _defined_in(body: onnx.GraphProto) -> set[str]:
    names = {name for node in body.node for name in node.output}
    names.update(info.name for info in body.input)
    names.update(tensor.name for tensor in body.initializer)
    names.update(sparse.values.name for sparse in body.sparse_initializer)
    return names - {""}


def inner_names(attributes: Iterable[onnx.AttributeProto]) -> set[str]:
    """The value names that the bodies define, at any depth."""
    names: set[str] = set()
    for body in bodies(attributes):
        names |= _defined_in(body)
        names |= inner_names(a for node in body.node for a in node.attribute)
    return names


def captured_names(attributes: Iterable[onnx.AttributeProto]) -> tuple[str, ...]:
    """The outer values that the bodies read, in order of first use."""
    captured: list[str] = []
    for body in bodies(attributes):
        defined = _defined_in(body)
        read = [n for node in body.node for n in (*node.input, *captured_names(node.attribute))]
        read += [info.name for info in body.output]
        captured += [name for name in read if name and name not in defined]
    return tuple(dict.fromkeys(captured))


def rename_captures(node: onnx.NodeProto, renames: Mapping[str, str], names: Names) -> None:
    """Make the bodies of `node` read outer values by new names, in place.

    An inner value that would hide one of the new names gets a fresh name from `names`.
    """
    for body in bodies(node.attribute):
        defined = _defined_in(body)
        scope = {old: new for old, new in renames.items() if old not in defined}
        scope |= {name: names.fresh(name) for name in sorted(defined & set(renames.values()))}
        named: list[Any] = [*body.input, *body.output, *body.value_info, *body.initializer]
        for item in named:
            item.name = scope.get(item.name, item.name)
        for inner in body.node:
            inner.input[:] = [scope.get(name, name) for name in inner.input]
            inner.output[:] = [scope.get(name, name) for name in inner.output]
            rename_captures(inner, scope, names)
