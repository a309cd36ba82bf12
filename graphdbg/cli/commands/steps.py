"""`graphdbg steps`"""

from __future__ import annotations

import itertools
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable

from graphdbg.cli.common import print_json, progress_line, recorded
from graphdbg.evaluate.report import trace_json
from graphdbg.graph import Node
from graphdbg.text import counted, node_change, printable, tally
from graphdbg.trace import Step

_LONGEST_LISTED_RUN = 5
_MOST_KINDS = 4


def run(args: Namespace) -> int:
    with progress_line() as progress:
        trace = recorded(args, progress).trace
    if args.json:
        print_json(trace_json(trace))
        return 0
    counts = node_change(trace.node_count(0), trace.node_count())
    lines = [f"{trace.name}: {counted(len(trace), 'step')}, {counts}, not checked", *trace.notes]
    number_width = 2 * len(str(len(trace))) + 1
    rule_width = min(32, max((len(step.rule) for step in trace.steps), default=0) + 6)
    for rule, steps in itertools.groupby(trace.steps, lambda step: step.rule):
        for numbers, times, what in _rows(list(steps), args.all or not trace.rules[rule].cleanup):
            lines.append(f"{numbers:>{number_width}}  {rule + times:<{rule_width}}  {what}")
    print("\n".join(map(printable, lines)))
    return 0


def _rows(run: list[Step], unfolded: bool) -> list[tuple[str, str, str]]:
    if unfolded or len(run) <= _LONGEST_LISTED_RUN or run[-1].fault:
        return [(str(step.index), "", _describe(step)) for step in run]
    return [(f"{run[0].index}-{run[-1].index}", f" ×{len(run)}", _exchange(run))]


def _describe(step: Step) -> str:
    if step.fault:
        return f"FAULT: {step.fault}"
    place = "".join(f"  at {node.stem}" for node in list(step.change.removed)[-1:])
    return (step.title or _exchange([step])) + place


def _exchange(steps: list[Step]) -> str:
    removed = _kinds(node for step in steps for node in step.change.removed)
    added = _kinds(node for step in steps for node in step.change.added)
    return (
        f"{removed} → {added}" if removed and added else f"+ {added}" if added else f"− {removed}"
    )


def _kinds(nodes: Iterable[Node]) -> str:
    counts = Counter(node.op.type for node in nodes)
    return tally(counts.most_common(_MOST_KINDS)) + (", …" if len(counts) > _MOST_KINDS else "")
