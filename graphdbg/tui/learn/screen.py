"""The debugger's screen, with room made for the lesson."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.geometry import Size

from graphdbg.tui.learn.card import Card
from graphdbg.tui.main_screen import MainScreen
from graphdbg.tui.state import Tab

if TYPE_CHECKING:
    from graphdbg.tui.learn.app import Tutor

# From this width on, the card stands beside the debugger.
_WIDE = 140
# Below this height, the card and the panel together leave too little for the pictures.
_TALL = 34


class LessonScreen(MainScreen):
    """On a small screen the panel is shut until a page or the learner asks for a tab."""

    app: Tutor

    def __init__(self) -> None:
        super().__init__()
        self.card = Card(id="lesson")
        self.wants_panel = False

    def compose(self) -> ComposeResult:
        *above, footer = super().compose()
        yield from (*above, self.card, footer)

    def make_room(self) -> Size:
        view, size = self.app.view, self.app.size
        beside = size.width >= _WIDE
        self.card.set_class(beside, "beside")
        self.set_class(not beside, "stacked")
        wanted = self.wants_panel or view.tall_panel or view.tab is Tab.WHY_NOT
        self.panel.display = wanted or beside or size.height >= _TALL
        return super().make_room()

    def redraw(self) -> None:
        super().redraw()
        self.card.redraw()
