"""`graphdbg why`"""

from __future__ import annotations

from argparse import Namespace

from graphdbg import sources
from graphdbg.cli.common import open_source, print_json, progress_line, tell
from graphdbg.errors import GraphdbgError
from graphdbg.progress import Progress
from graphdbg.session import Session
from graphdbg.why import Explanation


def run(args: Namespace) -> int:
    if args.fix and not args.tool:
        raise GraphdbgError("--fix respells a model for another tool: name it with --with")
    if args.fix_interface and not args.fix:
        raise GraphdbgError("--fix-interface goes with --fix OUT.onnx")
    remark = None
    with progress_line() as progress:
        session = open_source(args)
        if args.tool:
            explanation, remark = _ask_of_tool(session, args, progress)
        else:
            session.record(progress)
            explanation = session.why(args.rule, args.node, progress)
    if args.json:
        print_json(explanation.to_json())
    else:
        _print(explanation, args)
    if remark:
        tell(remark)
    return 0


def _ask_of_tool(
    session: Session, args: Namespace, progress: Progress
) -> tuple[Explanation, str | None]:
    """The tool's misses, and a line about the file that --fix wrote."""
    from graphdbg.respell import respell

    # The session's own first graph may have its sizes pinned, which --fix must not write.
    graph = sources.load(session.source.models[0])
    options = session.tool_options | {"dims": dict(session.source.dims)}
    respelling = respell(
        graph,
        session.model_file,
        args.tool,
        **options,
        rule_sets=session.rule_sets,
        rule=args.rule,
        node=args.node,
        progress=progress,
    )
    respelling.trace.files += session.trace.files
    remark = respelling.save(args.fix, args.fix_interface) if args.fix else None
    return respelling.explanation, remark


def _print(explanation: Explanation, args: Namespace) -> None:
    from rich.console import Console

    from graphdbg.draw import make_look
    from graphdbg.draw.console import print_lines
    from graphdbg.why.text import report

    console = Console()
    lines = report(explanation, make_look(args.theme, args.ascii), in_full=args.all)
    print_lines(console, [list(line.render(console)) for line in lines])
