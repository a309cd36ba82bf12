"""The terminal UI. Importing this package does not import Textual; `run` does."""

from __future__ import annotations

import gc
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphdbg.session import Session

# A key crosses several threads, and at each crossing waits this long if a job is computing.
_SWITCH_SECONDS = 0.001


def run(
    session: Session, theme: str | Path | None = None, ascii: bool = False, step: int | None = None
) -> None:
    """Debug `session` until the user quits. Its trace need not be recorded yet."""
    # Textual paints on a timer. At its usual 60 frames a second, a key waits up to 17 ms for that.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    from graphdbg.draw import make_look
    from graphdbg.tui.app import Debugger

    app = Debugger(session, make_look(theme, ascii), step)
    # The model lives as long as the app, and searching it for garbage would stall the screen.
    gc.freeze()
    sys.setswitchinterval(_SWITCH_SECONDS)
    app.run()
