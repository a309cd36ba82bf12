"""`graphdbg eval`"""

from __future__ import annotations

from argparse import Namespace

from graphdbg.cli.common import open_source, progress_line, tell
from graphdbg.evaluate.data import describe
from graphdbg.formats.files import refuse_overwrite
from graphdbg.formats.tensor_files import save_npz
from graphdbg.text import printable


def run(args: Namespace) -> int:
    with progress_line() as progress:
        session = open_source(args)
        refuse_overwrite(args.output, session.trace.files)
        if args.step != 0 or not session.source.is_rewritten:
            session.record(progress)
        tensors = session.eval(args.step, args.value, args.backend, progress)
        save_npz(args.output, tensors, session.trace.files)
    for name, data in tensors.items():
        print(printable(f"{name}  {describe(data)}"))
    tell(f"wrote {args.output}")
    return 0
