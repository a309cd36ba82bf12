"""The two axes of a tensor that are in view, and the element that the cursor is on."""

from __future__ import annotations

from dataclasses import dataclass, replace

from graphdbg.evaluate.blocks import Index
from graphdbg.graph import Array
from graphdbg.tui.moves import clamped


@dataclass(frozen=True)
class Plane:
    """The cursor's indices on the other axes choose the slice. `sliced` is the one that keys step.

    `charted` is the one that keys move along in the charts by axis.
    A tensor of a low rank has None for the axes that it lacks.
    """

    shape: tuple[int, ...]
    cursor: Index
    down: int | None
    across: int | None
    sliced: int | None
    charted: int | None = None

    @staticmethod
    def of(shape: tuple[int, ...]) -> Plane:
        """The last two axes that are longer than 1, where there are such."""
        axes = sorted(range(len(shape)), key=lambda axis: shape[axis] > 1)
        shown = sorted(axes[-2:], key=lambda axis: (shape[axis] <= 1, axis))
        down, across, *_ = *shown, None, None
        sliced = next((axis for axis in axes[-3::-1] if shape[axis] > 1), None)
        return Plane(shape, (0,) * len(shape), down, across, sliced)

    def fitted(self, shape: tuple[int, ...]) -> Plane:
        """As nearly this place as a tensor of another shape has."""
        if len(shape) != len(self.shape):
            return Plane.of(shape)
        return replace(self, shape=shape).at(self.cursor)

    def at(self, index: Index) -> Plane:
        """With the cursor on the element nearest to `index`."""
        cursor = (clamped(i, size) for i, size in zip(index, self.shape, strict=True))
        return replace(self, cursor=tuple(cursor))

    def placed(self, axis: int | None, index: int) -> Plane:
        return self.at(tuple(index if i == axis else at for i, at in enumerate(self.cursor)))

    def on(self, row: int, column: int) -> Plane:
        return self.placed(self.down, row).placed(self.across, column)

    def position(self, axis: int | None) -> int:
        return 0 if axis is None else self.cursor[axis]

    @property
    def cell(self) -> tuple[int, int]:
        """The cursor's row and column."""
        return self.position(self.down), self.position(self.across)

    @property
    def size(self) -> tuple[int, int]:
        """How many rows and columns there are."""
        rows, columns = (1 if a is None else self.shape[a] for a in (self.down, self.across))
        return rows, columns

    @property
    def hidden(self) -> list[int]:
        return [axis for axis in range(len(self.shape)) if axis not in (self.down, self.across)]

    @property
    def sliceable(self) -> list[int]:
        return [axis for axis in self.hidden if self.shape[axis] > 1]

    @property
    def slice(self) -> tuple[object, ...]:
        """Equal for planes that show the same elements."""
        return self.down, self.across, *map(self.position, self.hidden)

    def cut(self, array: Array) -> Array:
        """The slice in view, as a matrix. Nothing is copied."""
        shown = [axis for axis in (self.down, self.across) if axis is not None]
        ordered = array.transpose([*self.hidden, *shown])
        return ordered[(*map(self.position, self.hidden), ..., *[None] * (2 - len(shown)))]

    def transposed(self) -> Plane:
        return self if self.across is None else replace(self, down=self.across, across=self.down)

    def with_next_down(self) -> Plane:
        """The next long hidden axis runs down instead. With none, the two change places."""
        if self.down is None or not self.sliceable:
            return self.transposed()
        axis = self._hidden_after(self.down)
        return replace(self, down=axis, sliced=self.down if axis == self.sliced else self.sliced)

    def with_next_across(self) -> Plane:
        return self.transposed().with_next_down().transposed()

    def with_next_sliced(self) -> Plane:
        if not self.sliceable:
            return self
        return replace(self, sliced=self._hidden_after(-1 if self.sliced is None else self.sliced))

    def _hidden_after(self, axis: int) -> int:
        return next((other for other in self.sliceable if other > axis), self.sliceable[0])
