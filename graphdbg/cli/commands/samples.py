"""`graphdbg samples`"""

from __future__ import annotations

from argparse import Namespace

from graphdbg.samples import SAMPLES


def run(args: Namespace) -> int:
    width = max(map(len, SAMPLES))
    for name, sample in SAMPLES.items():
        print(f"{name:<{width}}  {sample.description}")
    print("\nOpen one with `graphdbg NAME`.")
    return 0
