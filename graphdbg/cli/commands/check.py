"""`graphdbg check`"""

from __future__ import annotations

from argparse import Namespace

from graphdbg.cli.common import open_source, print_json, progress_line
from graphdbg.cli.summary import print_summary


def run(args: Namespace) -> int:
    avoidance = None
    with progress_line() as progress:
        session = open_source(args)
        session.trace.first.require_data()
        trace, tool = session.record(progress), session.source.tool
        report = session.check(progress)
        if tool and report.first_bad is not None:
            from graphdbg.recorders import find_avoidance

            model, options = session.model_file, session.tool_options
            avoidance = find_avoidance(
                trace, report.first_bad, model, tool, **options, progress=progress
            )
    if args.json:
        print_json(report.as_json() | ({"avoid": avoidance.as_json()} if avoidance else {}))
    else:
        print_summary(report, avoidance.text if avoidance else None)
    return report.exit_code
