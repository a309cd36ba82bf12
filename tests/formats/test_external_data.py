import mmap
import re
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from graphdbg.formats.onnx_reader import load_onnx
from graphdbg.formats.onnx_writer import to_model
from graphdbg.graph import build, constant, value

WEIGHTS = np.arange(1 << 20, dtype=np.float32)


def resident_bytes(path):
    maps = Path("/proc/self/smaps").read_text()
    return 1024 * int(re.search(rf"{re.escape(str(path))}\n.*?Rss: +(\d+)", maps, re.DOTALL)[1])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_weights_leave_the_process_when_nothing_holds_them(tmp_path):
    graph = build(value("x", "f32", [1]) + constant(WEIGHTS))
    onnx.save(to_model(graph), tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    tensor = load_onnx(tmp_path / "m.onnx").constants()[0].const
    part = tensor.array[1:]
    assert np.array_equal(part, WEIGHTS[1:])
    assert resident_bytes(tmp_path / "w.bin") >= WEIGHTS.nbytes
    del part
    assert resident_bytes(tmp_path / "w.bin") <= mmap.PAGESIZE
    assert np.array_equal(tensor.array, WEIGHTS)
