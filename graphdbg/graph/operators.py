"""An operator with its attributes: everything about a node but its name and its edges."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import onnx
from onnx import AttributeProto, helper

from graphdbg.graph import subgraphs
from graphdbg.graph.dims import is_fixed
from graphdbg.graph.facts import Fact
from graphdbg.graph.schemas import schema_of
from graphdbg.graph.tensors import Tensor

FUSED_DOMAIN = "graphdbg"

# Domain, name and overload: how an ONNX node refers to a local function.
FunctionId: TypeAlias = tuple[str, str, str]

_RANDOM = frozenset(
    "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike".split()
)


class NotStatic(Exception):
    """A parameter was asked for that is only known when the graph runs."""


class Function:
    """The body of a local function or a fused operator, with the functions that it calls."""

    def __init__(self, proto: onnx.FunctionProto, callees: Mapping[FunctionId, Function]) -> None:
        self.proto, self.callees = proto, callees

    @cached_property
    def digest(self) -> bytes:
        parts = [self.proto.SerializeToString(), *(f.digest for f in self.callees.values())]
        return hashlib.sha256(b"".join(parts)).digest()

    @cached_property
    def is_random(self) -> bool:
        return _any_random(self.proto.node, self.callees)


def with_callees(functions: Iterable[Function | None]) -> list[Function]:
    """`functions` and all that they call, at any depth, each once."""
    found: dict[Function, None] = {}
    stack = list(functions)
    while stack:
        if (function := stack.pop()) and function not in found:
            found[function] = None
            stack += function.callees.values()
    return list(found)


def _any_random(nodes: Iterable[onnx.NodeProto], callees: Mapping[FunctionId, Function]) -> bool:
    return any(f.is_random for f in callees.values()) or any(
        node.op_type in _RANDOM or (node.op_type == "Dropout" and len(node.input) > 2)
        for node in subgraphs.all_nodes(nodes)
    )


class Op:
    """An immutable operator. Two are equal if they compute the same, defaults filled in.

    `version` is the opset of `domain` that the operator was written for. `function` is its body,
    if it has one; `callees` are the local functions that its If, Loop or Scan bodies call.
    `kind` is what rules match on: the type alone for ONNX's own operators, else `domain.Type`.
    """

    def __init__(
        self,
        type: str,
        domain: str,
        version: int,
        attributes: Iterable[AttributeProto] = (),
        function: Function | None = None,
        callees: Mapping[FunctionId, Function] | None = None,
    ) -> None:
        self.type, self.domain, self.version = type, domain, version
        self.kind = kind_of(domain, type)
        self.attributes = tuple(attributes)
        self.function, self.callees = function, callees or {}
        self.schema = None if function else schema_of(domain, type, version)
        self.captures = subgraphs.captured_names(self.attributes)

    @cached_property
    def _with_defaults(self) -> dict[str, AttributeProto]:
        defaults = self.schema.defaults if self.schema else ()
        if self.function:
            defaults = tuple(self.function.proto.attribute_proto)
        return {attribute.name: attribute for attribute in (*defaults, *self.attributes)}

    @cached_property
    def attrs(self) -> Mapping[str, Any]:
        """Attributes as Python values (lists as tuples), with the defaults filled in."""
        return {name: _decode(attribute) for name, attribute in self._with_defaults.items()}

    @cached_property
    def key(self) -> Hashable:
        functions = (*self.callees.values(), *filter(None, [self.function]))
        return (
            self.kind,
            self.schema.since if self.schema else self.version,
            tuple(sorted((name, _attribute_key(a)) for name, a in self._with_defaults.items())),
            tuple(function.digest for function in functions),
        )

    @cached_property
    def _hash(self) -> int:
        return hash(self.key)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Op) and self.key == other.key)

    def __repr__(self) -> str:
        return f"Op({self.kind})"

    @property
    def is_fused(self) -> bool:
        return self.domain == FUSED_DOMAIN and self.function is not None

    @cached_property
    def has_bodies(self) -> bool:
        return any(True for _ in subgraphs.bodies(self.attributes))

    @cached_property
    def _contains_random(self) -> bool:
        if self.function:
            return self.function.is_random
        inner = (node for body in subgraphs.bodies(self.attributes) for node in body.node)
        return self.type in _RANDOM or _any_random(inner, self.callees)

    def is_random(self, inputs: Sequence[Fact | None]) -> bool:
        """Whether two runs on the same inputs may differ."""
        if self.kind == "Dropout" and len(inputs) > 2 and inputs[2] is not None:
            return inputs[2].elements != (False,)
        return self._contains_random

    def param(self, name: str, inputs: Sequence[Fact | None], *, symbolic: bool = False) -> Any:
        """A parameter such as "axes", whether this opset makes it an attribute or an input.

        Lists come as tuples, and an absent parameter as None. Raises NotStatic if it is an
        input whose elements are unknown, or are symbolic where `symbolic` does not allow that.
        """
        if self.schema is None:
            return self.attrs.get(name)
        if attribute := self.schema.attribute_for(name):
            return self.attrs.get(attribute)
        slot = self.schema.slots.get(name, len(inputs))
        fact = inputs[slot] if slot < len(inputs) else None
        if fact is None:
            return None
        if fact.elements is None or not (symbolic or is_fixed(fact.elements)):
            raise NotStatic(name)
        return fact.elements if fact.shape else fact.elements[0]

    def with_attrs(self, **changes: Any) -> Op:
        """This operator with other attributes; None removes one."""
        kept = [attribute for attribute in self.attributes if attribute.name not in changes]
        changed = make_op(self.type, self.domain, self.version, changes).attributes
        attributes = (*kept, *changed)
        return Op(self.type, self.domain, self.version, attributes, self.function, self.callees)


def kind_of(domain: str, op_type: str) -> str:
    return f"{domain}.{op_type}" if domain else op_type


def make_op(
    op_type: str,
    domain: str,
    version: int,
    attrs: Mapping[str, Any],
    function: Function | None = None,
) -> Op:
    """An operator from Python values. An attribute that is None is left out."""
    schema = schema_of(domain, op_type, version)
    types = schema.attribute_types if schema else {}
    attributes = [_encode(k, v, types.get(k)) for k, v in attrs.items() if v is not None]
    return Op(op_type, domain, version, attributes, function)


def _encode(name: str, value: Any, declared: Any) -> AttributeProto:
    if isinstance(value, Tensor):
        value = value.to_proto()
    elif declared == AttributeProto.TENSOR and not isinstance(value, onnx.TensorProto):
        value = Tensor.of(value).to_proto()
    elif declared == AttributeProto.FLOAT:
        value = float(value)
    elif declared == AttributeProto.INTS and isinstance(value, int):
        value = [value]
    elif declared is None and isinstance(value, list | tuple) and not value:
        declared = AttributeProto.INTS
    return helper.make_attribute(name, value, attr_type=declared)


def _decode(attribute: AttributeProto) -> Any:
    def item(value: Any) -> Any:
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        return Tensor.from_proto(value) if isinstance(value, onnx.TensorProto) else value

    if attribute.ref_attr_name:
        return None
    value = helper.get_attribute_value(attribute)
    return tuple(map(item, value)) if isinstance(value, list) else item(value)


def _attribute_key(attribute: AttributeProto) -> Hashable:
    if attribute.type == AttributeProto.TENSOR:
        return Tensor.from_proto(attribute.t).key
    if attribute.type in (AttributeProto.INT, AttributeProto.INTS, AttributeProto.FLOAT):
        return repr(_decode(attribute))
    return attribute.SerializeToString()
