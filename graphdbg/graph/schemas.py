"""ONNX's operator schemas, read once into plain Python."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import onnx

from graphdbg.errors import unknown_name
from graphdbg.graph.dtypes import DType
from graphdbg.graph.facts import Fact

# Parameters that were renamed when they moved from an attribute to an input.
_INPUT_NAME_AS_ATTRIBUTE = {("Pad", "constant_value"): "value", ("TopK", "K"): "k"}


@dataclass(frozen=True)
class Formal:
    """One declared input. Inputs with the same `type_variable` have the same dtype."""

    name: str
    type_variable: str
    dtypes: frozenset[DType]

    @cached_property
    def is_index(self) -> bool:
        """Whether it takes only int32 and int64, as axes, sizes and indices do."""
        return self.dtypes <= {DType.I32, DType.I64}


@dataclass(frozen=True)
class Schema:
    native: onnx.defs.OpSchema
    since: int
    inputs: tuple[Formal, ...]
    slots: dict[str, int]
    min_inputs: int
    max_inputs: int
    attribute_types: dict[str, int]
    defaults: tuple[onnx.AttributeProto, ...]

    def formal(self, slot: int) -> Formal:
        """The declaration of an input; the last one repeats, as in Concat."""
        return self.inputs[min(slot, len(self.inputs) - 1)]

    def has_inputs(self, inputs: Sequence[Fact | None]) -> bool:
        """Whether the needed inputs are there, and no more, and none is a float for an index."""
        counted = self.min_inputs <= len(inputs) <= self.max_inputs
        if not counted or None in inputs[: self.min_inputs]:
            return False
        return all(
            not fact or not fact.dtype or fact.dtype.is_int or not self.formal(slot).is_index
            for slot, fact in enumerate(inputs)
        )

    def attribute_for(self, parameter: str) -> str | None:
        """The attribute that holds `parameter` in this version of the operator, if one does."""
        name = _INPUT_NAME_AS_ATTRIBUTE.get((self.native.name, parameter), parameter)
        return name if name in self.attribute_types else None


_DTYPE_BY_SCHEMA_NAME = {
    f"tensor({name.lower()})": DType(code) for name, code in onnx.TensorProto.DataType.items()
}


@cache
def schema_of(domain: str, op_type: str, version: int) -> Schema | None:
    """The schema in force at an opset version, or None for an operator that ONNX lacks there."""
    try:
        native = onnx.defs.get_schema(op_type, version, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None
    inputs = tuple(
        Formal(
            formal.name,
            formal.type_str,
            frozenset(_DTYPE_BY_SCHEMA_NAME.get(name, DType.UNKNOWN) for name in formal.types),
        )
        for formal in native.inputs
    )
    attributes: dict[str, Any] = native.attributes
    return Schema(
        native,
        native.since_version,
        inputs,
        {formal.name: slot for slot, formal in enumerate(inputs)},
        native.min_input,
        native.max_input,
        {name: int(attribute.type) for name, attribute in attributes.items()},
        tuple(a.default_value for a in attributes.values() if a.default_value.type),
    )


def newest_schema(domain: str, op_type: str) -> Schema | None:
    return schema_of(domain, op_type, onnx.defs.onnx_opset_version())


def require_parameter(domain: str, op_type: str, name: str) -> None:
    """Raises if ONNX has the operator, and no version of it has such an attribute or input."""
    known: set[str] = set()
    schema = newest_schema(domain, op_type)
    while schema and name not in known:
        known |= {*schema.slots, *schema.attribute_types}
        schema = schema_of(domain, op_type, schema.since - 1)
    if known and name not in known:
        raise unknown_name(f"parameter of {op_type}", name, known)
