"""A tool with three passes. The model's doc string says how the second one goes wrong."""

import os
import signal
import time
from pathlib import Path

import onnx

from graphdbg.recorders.prefixes import record_prefixes
from graphdbg.trace import RuleInfo


def passes(job):
    return ["first", "second", "third"]


def setting(job):
    return f"without={sorted(job.skip)}"


def record(job, emit):
    record_prefixes(job, emit, [RuleInfo(n) for n in passes(job) if n not in job.skip], run)


def run(source, names, target):
    model = onnx.load(source)
    identity, neg = model.graph.node
    if "first" in names:
        neg.input[0] = identity.input[0]
        del model.graph.node[0]
    if "second" in names:
        misbehave(model)
    onnx.save(model, target)


def misbehave(model):
    how, _, pid_file = model.doc_string.partition(" ")
    print("chatter on standard output")
    if how == "raise":
        raise ValueError("no such tensor")
    if how == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "hang":
        Path(pid_file).write_text(f"{os.getpid()} {os.getppid()}")
        time.sleep(600)
    if how == "dangle":
        model.graph.node[-1].input[0] = "gone"
