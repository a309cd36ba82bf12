"""Which setting of a tool avoids a bad step. Each one is tried before it is named."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphdbg.evaluate import Feeds, Report, check
from graphdbg.progress import Progress, silent
from graphdbg.recorders.process import ToolProcess
from graphdbg.recorders.recording import record
from graphdbg.recorders.tools import Tool
from graphdbg.trace import Trace

# With one pass off, another may make the same mistake, or a second fault may show.
_MOST_PASSES = 4


@dataclass(frozen=True)
class Avoidance:
    """If it `worked`, every step is good with these passes skipped, at this level."""

    text: str
    worked: bool
    skip: tuple[str, ...] = ()
    level: str | None = None

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "skip": list(self.skip)}


def find_avoidance(
    trace: Trace,
    index: int,
    model_path: Path | str,
    tool: str | Tool,
    *,
    level: str | None = None,
    skip: Iterable[str] = (),
    feeds: Feeds | None = None,
    dims: Mapping[str, int] | None = None,
    progress: Progress = silent,
) -> Avoidance:
    """Run the tool again without the pass of step `index`, or else at a lower level."""

    def retry(level: str | None, skip: Iterable[str]) -> Report:
        again = Trace(trace.first)
        options: dict[str, Any] = {"feeds": feeds, "dims": dims, "progress": progress}
        record(again, model_path, tool, level=level, skip=skip, **options)
        return check(again, **options)

    with ToolProcess(tool, level=level, skip=skip, progress=progress) as process:
        given, level, levels = sorted(process.skip), process.level, process.tool.levels
        job = process.job(Path(model_path), feeds, dims)
        known = process.passes(job)
        culprit, off = trace.step(index).rule, list(given)
        while culprit in known and culprit not in off and len(off) < len(given) + _MOST_PASSES:
            off.append(culprit)
            report = retry(level, off)
            if report.exit_code == 0:
                setting = process.setting(job, off)
                text = f"With --skip {','.join(off)} every step is good. In your code: {setting}"
                return Avoidance(text, True, tuple(off), level)
            culprit = report.trace.step(report.first_bad).rule if report.first_bad else culprit

    tried = [f"--skip {','.join(off)}"] if off != given else []
    for lower in reversed(levels[: levels.index(level)] if level else ()):
        if retry(lower, given).exit_code == 0:
            return Avoidance(f"With --level {lower} every step is good.", True, (*given,), lower)
        tried.append(f"--level {lower}")
    if not tried:
        return Avoidance(f"{process.tool.name} has no setting that switches off {culprit}.", False)
    return Avoidance(f"No setting that avoids it was found. Tried: {'; '.join(tried)}.", False)
