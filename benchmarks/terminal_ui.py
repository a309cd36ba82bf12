"""Drives the terminal UI through a pseudo-terminal, and times it from key to finished frame."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios
import time
from contextlib import closing

# Told that the terminal has synchronised output, Textual marks the end of each frame.
SYNCHRONISED_OUTPUT = b"\x1b[?2026;2$y"
END_OF_FRAME = b"\x1b[?2026l"
STYLE = re.compile(rb"\x1b\[[\d;]*m")
OUTCOME = re.compile(rb"all good|bad step|not all checked")
PAN_UP, PAN_DOWN, HOME, ENTER, BACKSPACE = b"\x1b[1;2A", b"\x1b[1;2B", b"\x1b[H", b"\r", b"\x7f"
COLUMNS, ROWS = 160, 48
KEYS_TIMED = 40
SECONDS_BETWEEN_KEYS = 0.03


class Terminal:
    def __init__(self, model):
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        command = [sys.executable, "-m", "graphdbg", model]
        self.process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)
        self.is_checked = False

    def read(self):
        data = os.read(self.master, 1 << 16)
        self.is_checked |= bool(OUTCOME.search(data))
        return data

    def wait_for(self, pattern):
        seen = b""
        while not re.search(pattern, STYLE.sub(b"", seen), re.DOTALL):
            seen = seen[-200_000:] + self.read()

    def drain(self, seconds):
        end = time.perf_counter() + seconds
        while select.select([self.master], [], [], max(end - time.perf_counter(), 0))[0]:
            self.read()

    def timed(self, key, shows=b""):
        """The seconds from `key` to the end of the first frame that `shows`."""
        self.drain(SECONDS_BETWEEN_KEYS)
        start = time.perf_counter()
        os.write(self.master, key)
        self.wait_for(shows + b".*" * bool(shows) + re.escape(END_OF_FRAME))
        return time.perf_counter() - start

    def stepping(self):
        return [self.timed(b"n", b"step %d of" % n) for n in range(1, KEYS_TIMED + 1)]

    def toggling(self, there, back):
        return [self.timed(key) for key in (there, back) * (KEYS_TIMED // 2)]

    def type(self, keys):
        for key in keys:
            os.write(self.master, key)
            self.drain(0.5)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)


def first_picture(model):
    """The seconds from starting the process to the first box on the screen."""
    start = time.perf_counter()
    with closing(Terminal(model)) as terminal:
        terminal.wait_for("Before.*┌".encode())
        return time.perf_counter() - start


def key_times(model):
    """The seconds that each key takes, by kind. The model needs 40 steps and a Softmax."""
    with closing(Terminal(model)) as terminal:
        terminal.wait_for(b"Before")
        os.write(terminal.master, SYNCHRONISED_OUTPUT)
        terminal.wait_for(rb"step [1-9]\d* of \d+ ")
        os.write(terminal.master, HOME)
        terminal.wait_for(rb"step 0 of")
        times = {"step, while checking": terminal.stepping()}
        while not terminal.is_checked:
            terminal.drain(0.1)
        terminal.type([HOME])
        times["step"] = terminal.stepping()
        terminal.type([HOME, b"g"])
        times["step, whole graph"] = terminal.stepping()
        terminal.type([b"/", b"Softmax", ENTER])
        times["scroll"] = terminal.toggling(PAN_UP, PAN_DOWN)
        times["fold"] = terminal.toggling(BACKSPACE, ENTER)
        return times
