"""`graphdbg why`"""

from __future__ import annotations

from argparse import Namespace

from graphdbg.cli.common import open_source, print_json, progress_line, tell
from graphdbg.errors import GraphdbgError
from graphdbg.why import Explanation


def run(args: Namespace) -> int:
    if args.fix and not args.tool:
        raise GraphdbgError("--fix respells a model for another tool: name it with --with")
    if args.fix_interface and not args.fix:
        raise GraphdbgError("--fix-interface goes with --fix OUT.onnx")
    remark = None
    with progress_line() as progress:
        session = open_source(args)
        if not args.tool:
            session.record(progress)
        explanation = session.why(args.rule, args.node, progress)
        if args.fix:
            remark = session.respell(args.rule, args.node).save(args.fix, args.fix_interface)
    if args.json:
        print_json(explanation.as_json())
    else:
        _print(explanation, args)
    if remark:
        tell(remark)
    return 0


def _print(explanation: Explanation, args: Namespace) -> None:
    from graphdbg.draw import make_look
    from graphdbg.draw.prose import print_prose
    from graphdbg.why.text import report

    print_prose(report(explanation, make_look(args.theme, args.ascii), in_full=args.all))
