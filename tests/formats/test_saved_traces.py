import json
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import run_in_onnxruntime

import graphdbg
from graphdbg import GraphdbgError
from graphdbg.evaluate.report import trace_json
from graphdbg.formats.gdbg import layout, load_trace, reader

VERSION_1 = Path(__file__).with_name("version1.gdbg")


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repacked(path, changes):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members(VERSION_1) | changes).items():
            archive.writestr(name, data)
    return path


@pytest.mark.parametrize(
    ("models", "options"),
    [
        (["llama"], {"dims": {"seq": 5}}),
        (["resnet"], {"rules": "default,expand"}),
        (["rms_norm"], {"batchify": "N", "inputs": {"x": np.ones((3, 8), np.float32)}}),
        (["gelu", "gelu_tanh"], {}),
    ],
)
def test_a_saved_trace_is_the_same_trace(tmp_path, models, options):
    session = graphdbg.open(*models, **options)
    session.export(tmp_path / "run.gdbg")
    saved = graphdbg.open(tmp_path / "run.gdbg")
    assert saved.check().as_json() == session.check().as_json()
    assert saved.trace.rules == session.trace.rules
    for step in (0, len(session.trace) // 2, None):
        ours, theirs = saved.to_onnx(step), session.to_onnx(step)
        assert list(ours.graph.node) == list(theirs.graph.node)
        assert (ours.functions, ours.graph.input) == (theirs.functions, theirs.graph.input)


def test_a_trace_can_be_saved_up_to_a_step(tmp_path):
    graphdbg.open("llama").export(tmp_path / "run.gdbg", 7)
    assert len(graphdbg.open(tmp_path / "run.gdbg").trace) == 7


def test_version_1_opens_whole():
    """The file is kept as it was written. Its rule `halve` and operator `Halved` exist nowhere."""
    session = graphdbg.open(VERSION_1)
    assert session.trace.rule_counts() == {"silu": 1, "matmul_add": 1, "halve": 1, "wrong": 1}
    assert session.trace.rules["halve"].doc == "A rule of the user's own."
    assert session.check().first_bad == 4
    assert str(session.graph(0).inputs[0].fact) == "f32[B,32]"
    y = run_in_onnxruntime(session.to_onnx(3), session.feeds)["y"]
    np.testing.assert_allclose(
        y, np.full((2, 32), np.tanh((32 / 64 / (1 + np.exp(-1)) + 1) / 2)), 1e-6
    )


def test_a_newer_version_is_refused(tmp_path):
    index = json.loads(members(VERSION_1)[layout.INDEX]) | {"version": layout.VERSION + 1}
    with pytest.raises(GraphdbgError, match="newer graphdbg"):
        load_trace(repacked(tmp_path / "new.gdbg", {layout.INDEX: json.dumps(index)}))


def test_a_member_past_the_limit_is_not_unpacked(monkeypatch):
    monkeypatch.setitem(reader.LARGEST_MEMBER_BYTES, layout.INDEX, 100)
    with pytest.raises(GraphdbgError, match="the limit is 100"):
        load_trace(VERSION_1)


def mutate(data, dice):
    while True:
        key = dice.choice(list(data) if isinstance(data, dict) else range(len(data)))
        if not (data[key] and isinstance(data[key], dict | list)) or dice.random() < 0.15:
            data[key] = dice.choice([None, -1, 0, 1, 2, 10**12, 0.5, "x", [], [0, 0], {}])
            return
        data = data[key]


def test_a_damaged_file_opens_or_is_refused(tmp_path):
    dice, refused = random.Random(0), 0
    for attempt in range(400):
        path = tmp_path / f"{attempt}.gdbg"
        if attempt % 4:
            mutate(index := json.loads(members(VERSION_1)[layout.INDEX]), dice)
            repacked(path, {layout.INDEX: json.dumps(index)})
        else:
            data = bytearray(VERSION_1.read_bytes())
            data[dice.randrange(len(data))] ^= 0xFF
            path.write_bytes(data[: dice.choice([len(data), dice.randrange(len(data))])])
        try:
            session = graphdbg.open(path)
            json.dumps(trace_json(session.trace))
            session.check()
        except GraphdbgError:
            refused += 1
    assert 100 < refused < 400
