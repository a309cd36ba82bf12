"""The old graph's values in classes, and the class that a new node's output falls into.

Values are of one class if the same operator makes them from the same classes, or if they are
bit-equal on all probes. The first member of a class stands for it.
"""

from __future__ import annotations

from collections.abc import Hashable
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

import numpy as np

from graphdbg.diff.nearness import NearIndex, sketch_of
from graphdbg.diff.observer import Digest, Look, Observer, content_key, digest_of_constant
from graphdbg.evaluate.compare import limit_for
from graphdbg.evaluate.data import fact_of
from graphdbg.evaluate.failures import Failure
from graphdbg.graph import Fact, Graph, Inputs, Node, Op, Value
from graphdbg.progress import Progress

# An operator, the classes of its inputs, and which of its outputs it makes.
Recipe: TypeAlias = tuple[Op, Inputs, tuple[bool, ...]]

_NEAR = 1e-3


class Fit(Enum):
    """How well a new value agrees with the old one that it is paired with."""

    FIRM = auto()  # Up to rounding, on every probe.
    STRAINED = auto()  # Up to rounding on the ordinary probes only.
    NEAR = auto()  # More than rounding apart, but too near for chance.
    ASSUMED = auto()  # Not at all, but what reads it agrees if the two are taken as one.
    LOOSE = auto()  # It has no counterpart.


class Found(NamedTuple):
    """An output of a new node: the value that holds its own tensor, and its counterpart."""

    own: Value
    old: Value
    fit: Fit


def recipe_of(node: Node, classes: Inputs) -> Recipe:
    return node.op, classes, tuple([bool(value.name) for value in node.outputs])


class Catalogue:
    """Without an observer nothing is run, and only structure and constants count."""

    def __init__(self, graph: Graph, observer: Observer | None, progress: Progress) -> None:
        self.graph, self.observer = graph, observer
        self.limit = limit_for(graph)
        self.class_of: dict[Value, Value] = {}
        self.members: dict[Value, list[Value]] = {}
        self.recipes: dict[Node, Recipe] = {}
        self.makers: dict[Recipe, list[Node]] = {}
        self._by_digest: dict[Digest, Value] = {}
        self._leading_keys: set[Hashable] = set()
        self._index = NearIndex()
        self._found: dict[Recipe, tuple[Found, ...]] = {}
        self._new_constants: dict[Digest, Value] = {}
        self._unrunnable: set[Value] = set()
        for value in (*graph.constants(), *graph.inputs):
            self._classify(value)
        for done, node in enumerate(graph.sorted_nodes()):
            if observer and done % 256 == 0:
                progress("Running the first model", done, len(graph))
            self._enter(node)

    def _enter(self, node: Node) -> None:
        class_of = self.class_of
        classes = tuple([value and class_of[value] for value in self.graph.inputs_of(node)])
        recipe = self.recipes[node] = recipe_of(node, classes)
        makers = self.makers.setdefault(recipe, [])
        makers.append(node)
        for value, first in zip(node.outputs, makers[0].outputs, strict=True):
            if value is first:
                self._classify(value)
            else:
                self._join(value, class_of[first])

    def _classify(self, value: Value) -> None:
        if value.const:
            look = Look(digest_of_constant(value.const))
        else:
            look = self.observer.look(value) if self.observer else Look(None)
        first = self._by_digest.setdefault(look.digest, value) if look.digest else value
        self._join(value, first)
        if look.digest is None:
            self._unrunnable.add(value)
        elif first is value:
            self._leading_keys.add(look.digest[0])
            if look.sketch:
                self._index.add(value, look.sketch)

    def _join(self, value: Value, first: Value) -> None:
        self.class_of[value] = first
        self.members.setdefault(first, []).append(value)

    def find_constant(self, value: Value) -> Value:
        """The class of a new constant, or one value that stands for all equal new ones."""
        assert value.const is not None
        digest = digest_of_constant(value.const)
        return self._by_digest.get(digest) or self._new_constants.setdefault(digest, value)

    def find(self, node: Node, inputs: Inputs) -> tuple[Found, ...]:
        """The outputs of the new `node` if it reads `inputs`: classes, or loose values."""
        recipe = recipe_of(node, inputs)
        found = self._found.get(recipe)
        if found is None:
            if makers := self.makers.get(recipe):
                classes = [self.class_of[value] for value in makers[0].outputs]
                found = tuple([Found(old, old, Fit.FIRM) for old in classes])
            elif self.observer and self._unrunnable.isdisjoint(inputs):
                outputs = self.observer.try_out(node, inputs)
                found = tuple([self._pair(own, self.observer) for own in outputs])
            else:
                self._unrunnable.update(node.outputs)
                return tuple([Found(value, value, Fit.LOOSE) for value in node.outputs])
            self._found[recipe] = found
        return found

    def seen(self, value: Value) -> Fact:
        """The dtype and shape of a class or a loose value on the leading probe, if it runs."""
        if self.observer is None or value in self._unrunnable:
            return Fact()
        return fact_of(self.observer.leading(value))

    def fails(self, own: Value) -> bool:
        """Whether the new node that makes `own` rejects what it is given."""
        if self.observer is None or own in self._unrunnable or own in self.members:
            return False
        data = self.observer.leading(own)
        return isinstance(data, Failure) and data.is_fault and data.node is own.producer

    def _pair(self, own: Value, observer: Observer) -> Found:
        data = observer.leading(own)
        key = content_key(data)
        if key in self._leading_keys:
            digest = observer.digest(own)
            if digest is not None and digest in self._by_digest:
                return Found(own, self._by_digest[digest], Fit.FIRM)
        sketch, near = sketch_of(data), max(_NEAR, 2 * self.limit)
        candidates = self._index.near(sketch, near) if sketch else []
        distances = {old: observer.distance(old, own) for old in candidates}
        distances = {old: apart for old, apart in distances.items() if apart.ordinary <= near}
        if distances:
            old = min(distances, key=distances.__getitem__)
            if distances[old].worst <= self.limit:
                return Found(own, old, Fit.FIRM)
            # One number, however often it is repeated, is near another by chance.
            if np.any(data != data.flat[0]):
                is_rounding = distances[old].ordinary <= self.limit
                return Found(own, old, Fit.STRAINED if is_rounding else Fit.NEAR)
        return Found(own, own, Fit.LOOSE)
