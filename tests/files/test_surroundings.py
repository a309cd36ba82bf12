"""The process, wherever its streams lead and whatever lies around it."""

import contextlib
import errno
import io
import os
import select
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from files_support import run, run_python

from graphdbg.cli import common
from graphdbg.cli.main import main

LEAVE_FULL_SCREEN = b"\x1b[?1049l"

PRINTING = [
    *("check silu", "check silu --json", "steps silu", "why silu", "show silu", "silu"),
    *("eval silu -o out.npz", "repro silu --step 1 -o bug", "rules", "samples", "themes"),
    *("learn --list", "completion bash", "--help", "check --help"),
]


class Failing(io.StringIO):
    def __init__(self, code):
        super().__init__()
        self.code = code

    def write(self, text):
        if text:
            raise OSError(self.code, os.strerror(self.code))
        return 0


@pytest.mark.parametrize("command", PRINTING)
@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        (errno.EPIPE, 141, ""),
        (errno.ENOSPC, 2, "graphdbg: cannot go on: No space left on device\n"),
    ],
    ids=["closed pipe", "full disk"],
)
def test_output_that_fails(capsys, command, code, status, message):
    with contextlib.redirect_stdout(Failing(code)):
        assert main(command.split()) == status
    assert capsys.readouterr().err == message


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_under_both_streams(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with Path("/dev/full").open("w") as full:
        assert run_python("-m", "graphdbg", "--help", stdout=full, stderr=full).returncode == 2


def test_no_standard_output_at_all():
    done = run_python("-m", "graphdbg", "silu", preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr) == (0, "")


def test_an_ascii_locale_and_a_file_named_like_a_module():
    for name in ("random", "json", "onnx"):
        Path(f"{name}.py").write_text("raise SystemExit('the wrong module')")
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = run_python("-m", "graphdbg", "check", "silu", env=os.environ | plain)
    assert (done.returncode, done.stderr) == (0, "")
    assert "2 > 1 node" in done.stdout
    assert "+ Every step is good" in done.stdout


def read_until(terminal, wanted):
    shown = b""
    while wanted not in shown:
        assert select.select([terminal], [], [], 60)[0], f"{wanted} never came"
        shown += os.read(terminal, 1 << 16)


@pytest.mark.parametrize("ending", ["Ctrl-C", "SIGTERM"])
def test_the_terminal_is_restored(ending):
    terminal, device = os.openpty()
    modes = termios.tcgetattr(device)
    words = [sys.executable, "-m", "graphdbg", "silu"]
    with subprocess.Popen(words, stdin=device, stdout=device, stderr=device) as process:
        try:
            read_until(terminal, b"Sigmoid")
            assert termios.tcgetattr(device) != modes
            if ending == "Ctrl-C":
                os.write(terminal, b"\x03")
            else:
                process.send_signal(signal.SIGTERM)
            read_until(terminal, LEAVE_FULL_SCREEN)
            assert process.wait(60) in (0, 130)
        finally:
            process.kill()
    assert termios.tcgetattr(device) == modes
    os.close(terminal)
    os.close(device)


def test_long_work_shows_progress(monkeypatch):
    quiet = run("check silu")[1]
    monkeypatch.setattr(common, "_LOG_INTERVAL", 0)
    progress = run("check silu")[1].removesuffix(quiet)
    assert "1 of 1" in progress
