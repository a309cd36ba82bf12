"""Times the terminal UI through a pseudo-terminal: the first picture, keys, and quitting.

    python benchmarks/terminal_ui.py MODEL.onnx [COLUMNS ROWS]

The model needs 40 steps and a Softmax. Beside the wall time it gives the processor time of the UI's
own thread, which other work on the machine does not inflate. It needs Linux for that.
"""

import contextlib
import fcntl
import os
import pty
import re
import resource
import select
import statistics
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

# Told that the terminal has synchronised output, Textual marks the end of each frame.
SYNCHRONISED_OUTPUT = b"\x1b[?2026;2$y"
END_OF_FRAME = b"\x1b[?2026l"
STYLE = re.compile(rb"\x1b\[[\d;]*m")
OUTCOME = re.compile(rb"all good|bad step|not all checked")
PAN_UP, PAN_DOWN, ENTER, BACKSPACE = b"\x1b[1;2A", b"\x1b[1;2B", b"\r", b"\x7f"
KEYS_TIMED = 40
SECONDS_BETWEEN_KEYS = 0.03


class Terminal:
    def __init__(self, model, columns, rows):
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        command = [sys.executable, "-m", "graphdbg", model]
        self.process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)
        self.is_checked = False

    def read(self):
        data = os.read(self.master, 1 << 16)
        self.is_checked |= bool(OUTCOME.search(data))
        return data

    def busy(self):
        return int(Path(f"/proc/{self.process.pid}/schedstat").read_text().split()[0]) / 1e9

    def wait_for(self, pattern):
        seen = b""
        while not re.search(pattern, STYLE.sub(b"", seen), re.DOTALL):
            seen = seen[-200_000:] + self.read()

    def drain(self, seconds):
        end = time.perf_counter() + seconds
        while select.select([self.master], [], [], max(end - time.perf_counter(), 0))[0]:
            self.read()

    def timed(self, key, shows=b""):
        """Wall and processor time from `key` to the end of the first frame that `shows`."""
        self.drain(SECONDS_BETWEEN_KEYS)
        start, busy = time.perf_counter(), self.busy()
        os.write(self.master, key)
        self.wait_for(shows + b".*" * bool(shows) + re.escape(END_OF_FRAME))
        return time.perf_counter() - start, self.busy() - busy

    def stepping(self):
        return [self.timed(b"n", b"step %d of" % n) for n in range(1, KEYS_TIMED + 1)]

    def toggling(self, there, back):
        return [self.timed(key) for key in (there, back) * (KEYS_TIMED // 2)]

    def type(self, keys):
        for key in keys:
            os.write(self.master, key)
            self.drain(0.5)


def report(what, times):
    def figures(seconds):
        worst = statistics.quantiles(seconds, n=20, method="inclusive")[-1]
        return f"median {statistics.median(seconds) * 1e3:5.1f}, 95% {worst * 1e3:5.1f} ms"

    wall, busy = zip(*times, strict=True)
    print(f"{what:<24} wall: {figures(wall)}    processor: {figures(busy)}")


def baseline(model):
    code = f"import numpy, onnx, textual.app; onnx.load({model!r}, load_external_data=False)"
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def main(model, columns="160", rows="48"):
    print("imports and parsing      wall: {:.2f} s    processor: {:.2f} s".format(*baseline(model)))
    start = time.perf_counter()
    terminal = Terminal(model, int(columns), int(rows))
    terminal.wait_for("Before.*┌".encode())
    first = time.perf_counter() - start, terminal.busy()
    print("first picture            wall: {:.2f} s    processor: {:.2f} s".format(*first))
    os.write(terminal.master, SYNCHRONISED_OUTPUT)
    terminal.wait_for(rb"step [1-9]\d* of \d+ ")
    os.write(terminal.master, b"\x1b[H")
    terminal.wait_for(rb"step 0 of")
    report("step, while checking", terminal.stepping())
    while not terminal.is_checked:
        terminal.drain(0.1)
    terminal.type([b"\x1b[H"])
    report("step", terminal.stepping())
    terminal.type([b"\x1b[H", b"g"])
    report("step, whole graph", terminal.stepping())
    terminal.type([b"/", b"Softmax", ENTER])
    report("scroll", terminal.toggling(PAN_UP, PAN_DOWN))
    report("fold", terminal.toggling(BACKSPACE, ENTER))
    terminal.type([b"r"])
    start = time.perf_counter()
    os.write(terminal.master, b"q")
    with contextlib.suppress(OSError):
        terminal.drain(60)
    status = terminal.process.wait()
    print(f"quit, while reloading    wall: {time.perf_counter() - start:.2f} s    exit {status}")


if __name__ == "__main__":
    main(*sys.argv[1:])
