"""Times a command in a process of its own, and prints the figures beside their targets."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

MOST_RUNS = 5
ENOUGH_SECONDS = 4


class Figure(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float

    def __str__(self):
        return "{:7.3f} s {:7.3f} s CPU {:6,.0f} MB".format(*self)


def run_once(words, status=0):
    """The figure and the output of `python WORDS`, which must exit with `status`.

    A child's peak memory is never below its parent's, so this process loads no model.
    """
    command = [sys.executable, *map(str, words)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=output, stderr=errors) as process:
            _, ending, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if (code := os.waitstatus_to_exitcode(ending)) != status:
            raise SystemExit(f"{' '.join(command)} exited with {code}\n{errors.read()[-2000:]}")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Figure(seconds, usage.ru_utime + usage.ru_stime, peak / 1e6), output.read()


def best(label, measure):
    """The quickest of a few runs. Slow work runs once."""
    figures, end = [], time.perf_counter() + ENOUGH_SECONDS
    while len(figures) < MOST_RUNS and time.perf_counter() < end:
        figures.append(measure())
    print(f"  {label:<44}{min(figures)}", flush=True)
    return min(figures)


def whole(label, *words, status=0):
    """A whole Python process, from its start to its end."""
    return best(label, lambda: run_once(words, status)[0])


def command(label, *words, status=0):
    return whole(f"graphdbg {label}", "-m", "graphdbg", *words, status=status)


def inner(label, workload, *arguments):
    """One of workloads.py, without its imports and preparation."""

    def measure():
        figure, output = run_once([script("workloads"), workload, *arguments])
        return Figure(*json.loads(output.splitlines()[-1]), figure.megabytes)

    return best(label, measure)


def script(name):
    return Path(__file__).with_name(f"{name}.py")


def at_least(what, found, target, unit="x"):
    return _target(what, f"{found:,.1f}{unit}", f"at least {target:,g}{unit}", found >= target)


def at_most(what, found, target, unit="x"):
    return _target(what, f"{found:,.1f}{unit}", f"at most {target:,g}{unit}", found <= target)


def _target(what, found, target, is_met):
    print(f"  → {what}: {found}, target {target}: {'met' if is_met else 'NOT MET'}", flush=True)
    return is_met
