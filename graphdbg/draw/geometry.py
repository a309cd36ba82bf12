"""What layout makes: boxes and strokes, in cells."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from graphdbg.draw.diagram import Card, Key, Wire
from graphdbg.graph import Node, Value


@dataclass(slots=True, eq=False)
class Box:
    """A card in its place. `inlets` has the x of each of its inputs; outlets are 2 cells apart."""

    card: Card
    x: int
    y: int
    width: int
    height: int
    inlets: list[int]
    first_outlet: int

    @property
    def key(self) -> Key:
        return self.card.key

    @property
    def title(self) -> str:
        return self.card.title

    @property
    def values(self) -> tuple[Value, ...]:
        return self.card.values

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The operators that the box stands for."""
        return tuple(key for key in (self.key, *self.card.members) if isinstance(key, Node))

    @property
    def center(self) -> tuple[int, int]:
        return self.x + self.width // 2, self.y + self.height // 2

    @property
    def outlets(self) -> range:
        return range(self.first_outlet, self.first_outlet + 2 * self.card.outlets, 2)


class Drop(NamedTuple):
    """A vertical stroke, from row `top` to just above row `end`."""

    wire: Wire
    x: int
    top: int
    end: int


class Track(NamedTuple):
    """A horizontal stroke. The wire comes down at `source` and goes on down at `targets`."""

    wire: Wire
    y: int
    source: int
    targets: list[int]


@dataclass
class Geometry:
    """One pane."""

    boxes: list[Box] = field(default_factory=list)
    drops: list[Drop] = field(default_factory=list)
    tracks: list[Track] = field(default_factory=list)
