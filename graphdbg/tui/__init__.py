"""The terminal UI. Importing this package does not import Textual; `run` does."""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphdbg.session import Session
    from graphdbg.tui.app import Debugger

# A key crosses several threads, and at each crossing waits this long if a job is computing.
_SWITCH_SECONDS = 0.001
# Each search for garbage stops the screen, so they are small, and hardly ever of everything.
_GARBAGE_THRESHOLDS = (10_000, 2, 2_000)
_INTERRUPTED = 128 + signal.SIGINT


def run(
    session: Session, theme: str | Path | None = None, ascii: bool = False, step: int | None = None
) -> None:
    """Debug `session` until the user quits. Its trace need not be recorded yet."""

    def make_app() -> Debugger:
        from graphdbg.draw import make_look
        from graphdbg.tui.app import Debugger

        return Debugger(session, make_look(theme, ascii), step)

    launch(make_app)


def launch(make_app: Callable[[], Debugger]) -> None:
    """Run an app in a process that is tuned for quick keys. `make_app` imports Textual."""
    # Textual reads this on import. At its usual 60 frames a second, a key waits up to 17 ms.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    app, interval, thresholds = make_app(), sys.getswitchinterval(), gc.get_threshold()
    # The model lives as long as the app, and searching it for garbage would stall the screen.
    gc.freeze()
    gc.set_threshold(*_GARBAGE_THRESHOLDS)
    sys.setswitchinterval(_SWITCH_SECONDS)
    # An exception from a signal's handler could stop Textual before it restores the terminal.
    on_sigterm = signal.signal(signal.SIGTERM, lambda *_: app.exit(return_code=_INTERRUPTED))
    try:
        app.run()
    finally:
        signal.signal(signal.SIGTERM, on_sigterm)
        sys.setswitchinterval(interval)
        gc.set_threshold(*thresholds)
        gc.unfreeze()
    if app.return_code:
        raise SystemExit(app.return_code)
