"""Everything that the user has chosen. What is on the screen follows from it and the trace."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import TYPE_CHECKING

from graphdbg.draw import Detail, Folding, Key, Outline
from graphdbg.graph import Graph, Node, Value
from graphdbg.trace.breakpoints import Breakpoint

if TYPE_CHECKING:
    from graphdbg.why import Miss


class Tab(StrEnum):
    TENSORS = "Tensors"
    RULE = "Rule"
    NODE = "Node"
    WHY_NOT = "Why not"


class Area(Enum):
    """What the arrow keys move in. A graph that is shown alone is in AFTER."""

    STEPS = auto()
    MISSES = auto()
    BEFORE = auto()
    AFTER = auto()
    PANEL = auto()


@dataclass(frozen=True)
class Body:
    """A graph inside a node, which the user has entered from a graph folded as `outer`."""

    node: Node
    name: str
    graph: Graph
    outline: Outline
    outer: Folding
    from_whole: bool

    @property
    def title(self) -> str:
        """The operator, and which of its bodies if that has a name of its own."""
        return " ".join(dict.fromkeys([self.node.op.type, self.name]))


@dataclass(frozen=True)
class View:
    """`selected` may be a node of another step; then its counterpart in this one is shown.

    `since` is the step that Before shows, if that is not the previous one. `miss` is the missed
    fusion that the panel explains, and `at_miss` whether it is drawn too. `unfolded` has the
    runs that the user opened or closed, by first step. `radius` and `detail` are None while they
    follow the room that there is.
    """

    step: int = 0
    since: int | None = None
    miss: Miss | None = None
    at_miss: bool = False
    whole: bool = False
    bodies: tuple[Body, ...] = ()
    selected: Key | None = None

    radius: int | None = None
    detail: Detail | None = None
    folding: Folding = field(default_factory=Folding)
    found: frozenset[Node] = frozenset()
    axis: tuple[Value, int] | None = None
    tinted: bool = False

    focus: Area = Area.STEPS
    tab: Tab = Tab.TENSORS
    unfolded: Mapping[int, bool] = field(default_factory=dict)
    step_list: bool = True
    minimap: bool = True
    tall_panel: bool = False

    breakpoints: tuple[Breakpoint, ...] = ()
    playing: bool = False

    @property
    def span(self) -> tuple[int, int]:
        """The steps that Before and After show, the earlier one first."""
        other = max(self.step - 1, 0) if self.since in (None, self.step) else self.since
        assert other is not None
        return min(other, self.step), max(other, self.step)

    @property
    def place(self) -> tuple[object, ...]:
        """Where the user is, as opposed to how things look."""
        return self.step, self.since, self.at_miss, self.whole, self.selected
