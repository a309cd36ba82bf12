"""Rewrite random graphs, and hold their facts and exports against onnxruntime.

python benchmarks/fuzz_rules.py FIRST_SEED COUNT
"""

import sys
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from rules_fuzz_support import try_seed


def main(first: int, count: int) -> int:
    warnings.simplefilter("ignore", RuntimeWarning)
    failures = 0
    for seed in range(first, first + count):
        try:
            try_seed(seed)
        except Exception as error:  # A crash is a finding too.
            failures += 1
            print(f"seed {seed}: {type(error).__name__}: {' '.join(str(error).split())[:200]}")
    print(f"{failures} of {count} graphs failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
