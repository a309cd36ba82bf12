"""Small models, and ways to run the command line on them."""

import contextlib
import io
import resource
import subprocess
import sys
from pathlib import Path

import onnx

from graphdbg.cli.main import main

SILU = "(float[2,3] x) => (float[2,3] y) { s = Sigmoid(x) y = Mul(x, s) }"

# Each is for a model.onnx with at least one step. Some read what those before them wrote.
COMMANDS = [
    "check model.onnx",
    "check model.onnx --json",
    "steps model.onnx",
    "why model.onnx --skip silu",
    "show model.onnx",
    "show model.onnx --whole",
    "eval model.onnx -o out.npz",
    "export model.onnx -o out.dot --whole",
    "export model.onnx -o out.html",
    "export model.onnx -o out.gdbg",
    "check out.gdbg",
    "export model.onnx -o out.onnx",
    "check model.onnx out.onnx",
    "repro model.onnx --step 1 -o bug",
]


def parse(text, opsets='"" : 21', ir=10):
    return onnx.parser.parse_model(f"<ir_version: {ir}, opset_import: [{opsets}]> g {text}")


def write(model, name="model.onnx"):
    Path(name).write_bytes(model.SerializeToString())


def run(command, *more):
    """The exit status of a command, and all that it prints."""
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        return main([*command.split(), *more]), printed.getvalue()


def assert_every_command_works():
    for command in COMMANDS:
        status, printed = run(command)
        assert status == 0, f"{command}: {printed}"


def assert_refused(command, cause):
    status, printed = run(command)
    assert status == 2
    assert cause in printed


def run_python(*words, **options):
    """A process of its own, which has 4 GiB and two minutes."""

    def cap_memory():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "preexec_fn": cap_memory}
    return subprocess.run([sys.executable, *words], text=True, timeout=120, **defaults | options)
