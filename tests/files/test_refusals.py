"""What cannot be read or written is refused, and what was there stays."""

import os
import random
from pathlib import Path

import onnx
import pytest
from files_support import SILU, assert_refused, parse, run, write


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("noise.onnx", random.Random(0).randbytes(1 << 20), "not an ONNX model"),
        ("page.onnx", b"<!doctype html><html>", "a web page"),
        ("config.json", b'{"hidden_size": 1}', "not valid ONNX text"),
        ("deep.textproto", b"graph {" + b"node { attribute { g {" * 2000, "not valid ONNX text"),
        ("cut.onnxtxt", b"<ir_version: 9>\ng (float[", "not valid ONNX text"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_a_file_of_another_kind(name, content, cause):
    Path(name).write_bytes(content)
    assert_refused(f"check {name}", cause)


def test_one_file_of_over_2_gb():
    with Path("model.onnx").open("wb") as sparse:
        sparse.truncate(3 << 30)
    assert_refused("check model.onnx", "save the model with external data")


@pytest.mark.parametrize(
    "command",
    ["check p.onnx", "check p.gdbg", "check silu --inputs p.npz", "show silu --theme p.toml"],
)
def test_a_pipe_is_not_waited_for(command):
    os.mkfifo(command.split()[-1])
    assert_refused(command, "is a pipe or a device")


def test_a_folder_or_no_name_for_a_model():
    Path("model.onnx").mkdir()
    assert_refused("check model.onnx", "holds 0 models")
    assert_refused("export silu -o model.onnx", "not a regular file")
    assert run("check", "") == (2, "graphdbg: the name of a model is empty\n")


def test_links_that_go_round():
    model = parse(SILU)
    weights = model.graph.initializer.add(name="w", data_type=1, dims=[4096])
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="round.onnx")
    write(model)
    Path("round.onnx").symlink_to("round.onnx")
    assert_refused("check round.onnx", "symbolic links")
    assert_refused("check model.onnx", "round.onnx is missing")


def test_a_rules_file_with_a_syntax_error():
    Path("mine.py").write_text("import graphdbg\ndef broken(:\n")
    assert_refused("check silu --rules mine.py", "mine.py:2")


@pytest.mark.skipif(os.geteuid() == 0, reason="root writes anywhere")
def test_a_read_only_folder(tmp_path):
    write(parse(SILU))
    tmp_path.chmod(0o555)
    assert run("check model.onnx")[0] == 0
    assert_refused("export model.onnx -o out.onnx", "Permission denied")
    assert_refused("repro model.onnx --step 1 -o bug", "Permission denied")


@pytest.mark.parametrize(
    "command",
    [
        "export before.onnx -o hard_link.onnx",
        "export before.onnx -o hard_link.html",
        "export before.onnx after.onnx -o after.onnx",
        "export run.gdbg -o run.gdbg",
        "export m.nnef.tgz -o m.nnef.tgz",
        "eval before.onnx after.onnx -o after.onnx",
        "repro after.onnx before.onnx --step 1 -o .",
    ],
)
def test_no_input_is_written_over(tmp_path, command):
    write(parse(SILU), "before.onnx")
    for name in ("after.onnx", "run.gdbg", "m.nnef.tgz"):
        run(f"export before.onnx -o {name}")
    for name in ("hard_link.onnx", "hard_link.html"):
        Path(name).hardlink_to("before.onnx")
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert_refused(command, "is an input of this run")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files
