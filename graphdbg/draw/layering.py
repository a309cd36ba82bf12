"""Layout, part 1: the union of the panes' diagrams, sorted into layers.

A card that is in both panes becomes one vertex, so it has one place. Cards that share no pane
may share a place, which keeps Before and After as narrow as either would be alone.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import TypeAlias

from graphdbg.draw.cells import caption
from graphdbg.draw.diagram import Card, Detail, Diagram, Key

# A border and a space on either side of the text.
_PADDING = 4


class Vertex:
    """A box that is to be placed. `cards` and `inputs` are by pane.

    `left` and `right` count its cells on either side of its axis; `reach` includes its note.
    `depth` is the longest path down to it and `rise` the longest up to it, through either pane.
    `axis_outlet` is the outlet that lies on its axis.
    """

    __slots__ = (
        "axis_outlet", "cards", "depth", "inputs", "layer", "left", "reach", "readers", "right",
        "rise", "waiting", "x",
    )  # fmt: skip

    def __init__(self) -> None:
        self.cards: dict[int, Card] = {}
        self.inputs: dict[int, list[Net | None]] = {}
        self.readers: list[Vertex] = []
        self.waiting = self.depth = self.rise = self.layer = self.axis_outlet = 0
        self.left = self.right = self.reach = self.x = 0

    def measure(self, detail: Detail) -> None:
        width = 0
        for card in self.cards.values():
            text = caption(card, detail)
            # Room for a wire on the axis with the others beside it, unless they are very many.
            inlets = len(card.inputs)
            ports = max(min(4 * inlets + 1, 2 * inlets + 9), 4 * card.outlets - 1)
            width = max(width, text.width + _PADDING, ports)
            if detail == Detail.FULL:
                self.reach = max(self.reach, 2 * card.outlets - 1 + text.note_width)
        self.left, self.right = width // 2, (width - 1) // 2
        self.reach = max(self.reach, self.right)


# A vertex, and which of its outlets.
Net: TypeAlias = tuple[Vertex, int]


def layers_of(panes: Sequence[Diagram], detail: Detail, room: int | None) -> list[list[Vertex]]:
    """The vertices of each layer, from the top. A layer that would exceed `room` is split."""
    vertices = _unite(panes, apart=())
    ordered = _sources_first(vertices)
    if len(ordered) < len(vertices):
        # The step turns the order of some survivors around, so they cannot keep their places.
        stuck = {card.key for v in vertices if v.waiting for card in v.cards.values()}
        ordered = _sources_first(_unite(panes, apart=stuck))

    layers: defaultdict[int, list[Vertex]] = defaultdict(list)
    filled: Counter[tuple[int, int]] = Counter()
    for vertex in reversed(ordered):
        vertex.measure(detail)
        vertex.rise = max([reader.rise + 1 for reader in vertex.readers], default=0)
        # As late as possible: side branches then stand right above what reads them.
        layer = min([r.layer for r in vertex.readers]) - 1 if vertex.readers else vertex.depth
        if room is not None:
            width = vertex.left + vertex.reach + 2
            while any(filled[layer, pane] > max(room - width, 0) for pane in vertex.cards):
                layer -= 1
            filled.update({(layer, pane): width for pane in vertex.cards})
        vertex.layer = layer
        layers[layer].append(vertex)

    from_top = [layers[layer][::-1] for layer in sorted(layers)]
    for index, members in enumerate(from_top):
        for vertex in members:
            vertex.layer = index
    return from_top


def _unite(panes: Sequence[Diagram], apart: Collection[Key]) -> list[Vertex]:
    vertices: list[Vertex] = []
    earlier: dict[Key, Vertex] = {}
    for pane, diagram in enumerate(panes):
        vertex_of: dict[Key, Vertex] = {}
        for key, card in diagram.items():
            vertex = earlier.get(key)
            if vertex is None or key in apart:
                vertices.append(vertex := Vertex())
            vertex.cards[pane] = card
            vertex_of[key] = vertex
        for vertex, card in zip(vertex_of.values(), diagram.values(), strict=True):
            nets = vertex.inputs[pane] = [w and (vertex_of[w[0]], w[1]) for w in card.inputs]
            for net in nets:
                if net:
                    net[0].readers.append(vertex)
                    vertex.waiting += 1
        earlier = vertex_of
    return vertices


def _sources_first(vertices: list[Vertex]) -> list[Vertex]:
    """Sets each depth. Vertices in or below a cycle are left out, and still `waiting`."""
    ordered = [vertex for vertex in vertices if not vertex.waiting]
    for vertex in ordered:
        for reader in vertex.readers:
            reader.waiting -= 1
            if not reader.waiting:
                reader.depth = vertex.depth + 1
                ordered.append(reader)
    return ordered
