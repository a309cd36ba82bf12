"""Put foreign nodes on each inner edge of each fusion, and count how often `why` names them.

python benchmarks/foreign_nodes.py MODEL... [--limit TRIALS_PER_MODEL] [--seed N]
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from pathlib import Path

from graphdbg.sources import load

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from why_support import Outcome, sweep


def _summary(counts: Counter[str]) -> str:
    broken = counts["broken"] or 1
    return (
        f"{counts['broken']} broke a fusion ({counts['fused anyway']} more did not): "
        f"{counts['named'] / broken:.1%} named in the first three, "
        f"{counts['first'] / broken:.1%} first, {counts['answers'] / broken:.2f} answers each"
    )


def _count(outcome: Outcome) -> Counter[str]:
    if outcome.fused_anyway:
        return Counter({"fused anyway": 1})
    return Counter(
        broken=1, named=outcome.is_named, first=outcome.place == 1, answers=len(outcome.misses)
    )


def _report_failure(outcome: Outcome) -> None:
    edge = outcome.edge
    readers = ", ".join(reader.op.type for reader, _ in edge.uses)
    answers = [f"{miss.rule}: {miss.reason}" for miss in outcome.misses[:3]]
    print(f"  {outcome.stranger} in {edge.rule}, {edge.value.name} → {readers}: {answers}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    total: Counter[str] = Counter()
    for model in args.models:
        counts: Counter[str] = Counter()
        for outcome in sweep(load(model), args.limit, args.seed):
            counts += _count(outcome)
            if not outcome.fused_anyway and not outcome.is_named:
                _report_failure(outcome)
        print(f"{Path(model).name}: {_summary(counts)}", flush=True)
        total += counts
    print(f"all: {_summary(total)}")


if __name__ == "__main__":
    main()
