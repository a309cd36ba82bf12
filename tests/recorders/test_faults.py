"""A tool that raises, crashes or hangs loses no steps, and leaves no process behind."""

import subprocess
import sys
import time
from pathlib import Path

import onnx
import pytest
from recorders_support import recorded
from support import ROOT

from graphdbg.evaluate import check
from graphdbg.formats.onnx_writer import to_model
from graphdbg.graph import build, op, value
from graphdbg.recorders import Tool, find_avoidance
from graphdbg.trace import Stop

FAULTY = Tool("faulty", "recorders_faulty_tool", "faulty")

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it looks in /proc")


def model_that_makes_it(how, folder):
    model = to_model(build(-op.Identity(value("x", "f32", [3]))))
    model.doc_string = f"{how} {folder / 'pids'}"
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("raise", "in second, faulty failed: ValueError: no such tensor"),
        ("crash", "in second, faulty crashed: Killed"),
        ("dangle", "in second, the tool made a broken model: nothing produces 'gone'"),
    ],
)
def test_a_fault_keeps_the_steps_and_names_the_pass(how, message, tmp_path):
    trace = recorded(model_that_makes_it(how, tmp_path), FAULTY)
    assert [step.rule for step in trace.steps] == ["first", "second"]
    assert trace.step(2).fault.startswith(message)
    assert trace.stop == Stop.FAULT
    assert check(trace).first_bad == 2


def test_a_hang_is_stopped_and_named(tmp_path):
    trace = recorded(model_that_makes_it("hang", tmp_path), FAULTY, time_limit=5)
    assert [step.rule for step in trace.steps] == ["first", "second"]
    assert trace.step(2).fault == "in second, faulty hung: it was stopped after 5 s"


def test_a_crash_is_avoided_by_skipping_its_pass(tmp_path):
    path = model_that_makes_it("crash", tmp_path)
    avoidance = find_avoidance(recorded(path, FAULTY), 2, path, FAULTY)
    assert (avoidance.worked, avoidance.skip) == (True, ("second",))
    assert avoidance.text.endswith("without=['second']")


def eventually(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


def has_ended(pid):
    try:
        return "zombie" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


@linux_only
def test_ctrl_c_ends_the_tool(tmp_path):
    pids = tmp_path / "pids"

    def interrupt(*_):
        if pids.exists() and pids.read_text():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        recorded(model_that_makes_it("hang", tmp_path), FAULTY, progress=interrupt)
    assert eventually(lambda: all(map(has_ended, pids.read_text().split())))


@linux_only
def test_the_tool_dies_with_its_parent(tmp_path):
    pids = tmp_path / "pids"
    script = (
        "import sys; from recorders_support import recorded; from graphdbg.recorders import Tool;"
        "recorded(sys.argv[1], Tool('faulty', 'recorders_faulty_tool', ''))"
    )
    command = [sys.executable, "-c", script, model_that_makes_it("hang", tmp_path)]
    with subprocess.Popen(
        command, env={"PYTHONPATH": ROOT / "tests", "TMPDIR": tmp_path}
    ) as parent:
        started = eventually(lambda: pids.exists() and pids.read_text())
        parent.kill()
    assert started
    assert eventually(lambda: all(map(has_ended, pids.read_text().split())))
