import sys

# `python -m` puts the working directory first, where a user's random.py would hide Python's.
if not sys.flags.safe_path:
    sys.path.append(sys.path.pop(0))

from graphdbg.cli.main import run

run()
