"""`graphdbg repro`"""

from __future__ import annotations

from argparse import Namespace

from graphdbg.cli.common import progress_line, recorded, tell
from graphdbg.evaluate import make_repro
from graphdbg.text import node_change, printable


def run(args: Namespace) -> int:
    with progress_line() as progress:
        session = recorded(args, progress)
        report = session.check(progress)
        repro = make_repro(report, args.step)
        paths = repro.save(args.output, session.trace.files)
    step, verdict = report.trace.step(repro.index), report.result(repro.index).verdict
    nodes = node_change(len(repro.before), len(repro.after))
    print(printable(f"Step {step.index} ({step.rule}), {verdict}: {nodes}, probe {repro.probe}"))
    if parting := repro.in_onnxruntime(report.limit):
        print(printable(f"In plain onnxruntime: {parting}"))
    elif verdict.is_bad:
        print("One onnxruntime session does not show it. Compare the two with `graphdbg check`.")
    tell(f"wrote {', '.join(map(str, paths))}")
    return 0
