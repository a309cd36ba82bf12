"""Patches, and the record that applying one leaves. Both are plain values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import onnx

from graphdbg.graph.nodes import Inputs, Node, Use, Value
from graphdbg.graph.operators import Function


class Port(NamedTuple):
    """A graph output. It keeps its name and declared type whichever value is wired to it."""

    name: str
    info: onnx.ValueInfoProto | None = None


@dataclass(frozen=True)
class Header:
    """Everything about a model but its nodes and edges.

    `model` is the message that it was read from, for its metadata. `spare_constants` and
    `spare_functions` are in the file although nothing uses them. `files` are the model and its
    external data, which no export may overwrite, and `missing_data` says which cannot be read.
    """

    inputs: tuple[Value, ...]
    ports: tuple[Port, ...]
    opsets: Mapping[str, int]
    name: str = "graph"
    model: onnx.ModelProto | None = None
    spare_constants: tuple[Value, ...] = ()
    spare_functions: tuple[Function, ...] = ()
    files: tuple[Path, ...] = ()
    missing_data: str | None = None


class Interface(NamedTuple):
    """A header, with the values that are wired to its ports."""

    header: Header
    outputs: tuple[Value, ...]


@dataclass(frozen=True, slots=True)
class Patch:
    """A change to a graph.

    `nodes` are added, each after those that it reads. `shunts` move single uses to other values.
    `drops` are removed if nothing reads them, as is everything that the shunts leave unread.
    `interface` declares new inputs and outputs.
    """

    nodes: Mapping[Node, Inputs] = field(default_factory=dict)
    shunts: Mapping[Use, Value] = field(default_factory=dict)
    drops: tuple[Node, ...] = ()
    interface: Interface | None = None

    @property
    def taps(self) -> tuple[Value, ...]:
        """The values that the patch reads and does not compute, constants among them."""
        read = [value for inputs in self.nodes.values() for value in inputs if value]
        read += self.shunts.values()
        read += self.interface.outputs if self.interface else ()
        return tuple(dict.fromkeys(value for value in read if value.producer not in self.nodes))

    def misfit(self, previous: Mapping[Use, Value]) -> str | None:
        """How it changes a dtype or shape, if facts alone prove so, given what its uses read."""
        for use, old in previous.items():
            if old.fact.contradicts((new := self.shunts[use]).fact):
                return f"it replaces {old.name}, which is {old.fact}, with {new.fact}"
        return None


@dataclass(frozen=True, slots=True)
class Change:
    """What a patch did: enough to do it again, or undo it, on any copy of the graph.

    `removed` has each node's inputs as they were after the shunts, producers first.
    `previous` has the value that each shunted use read before.
    """

    patch: Patch
    removed: Mapping[Node, Inputs]
    previous: Mapping[Use, Value]
    previous_interface: Interface | None = None

    @property
    def added(self) -> Mapping[Node, Inputs]:
        return self.patch.nodes

    @property
    def replaced(self) -> tuple[tuple[Value, Value], ...]:
        """Each distinct pair of an old value and the new one that took a use of it."""
        shunts = self.patch.shunts
        return tuple(dict.fromkeys((old, shunts[use]) for use, old in self.previous.items()))

    def misfit(self) -> str | None:
        return self.patch.misfit(self.previous)
