import errno
import json
import os
import signal
import subprocess
import sys
import zipfile

import onnx
import pytest
from support import LLAMA

import graphdbg
from graphdbg.cli.main import main

PROCESS = [sys.executable, "-m", "graphdbg"]


def model_text(body):
    text = '<ir_version: 9, opset_import: ["" : 18]> g (float[2] x) => (float[2] y) ' + body
    return onnx.parser.parse_model(text).SerializeToString()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (LLAMA.read_bytes()[:5000], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (b"PK\x03\x04archive/data.pkl", "PyTorch checkpoint"),
        (b"\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19.", "PyTorch checkpoint"),
        (model_text("{ a = Add(x, y) y = Neg(a) }"), "cycle"),
        (model_text("{ y = Add(x, ghost) }"), "nothing produces 'ghost'"),
        (model_text("{ y = Neg(x) y = Abs(x) }"), "defined twice"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
@pytest.mark.parametrize("command", ["check", "steps", "open"])
def test_a_bad_file_is_refused_with_its_cause(tmp_path, capsys, command, content, cause):
    path = tmp_path / "model.onnx"
    if content is not None:
        path.write_bytes(content)
    assert main([command, str(path)]) == 2
    out, err = capsys.readouterr()
    assert not out
    assert cause in err
    assert "model.onnx" in err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("chek llama", "did you mean 'check'"),
        ("check lama", "did you mean 'llama'"),
        ("check llama --rules sliu", "did you mean 'silu'"),
        ("check llama --skip rmsnorm", "did you mean 'rms_norm'"),
        ("steps llama --dim bacth=2", "did you mean 'batch'"),
        ("steps llama --dim batch", "NAME=N"),
        ("steps llama --with onnxrumtime", "did you mean 'onnxruntime'"),
        ("steps llama --shared input_ids", "goes with --batchify"),
        ("steps silu gelu --rules silu", "takes no --rules"),
        ("export llama -o out.zip", "end it in .onnx"),
        ("export llama --step 999 -o out.onnx", "no step 999"),
        ("export llama -o no/such/folder.onnx", "cannot write"),
        ("export llama", "-o/--output"),
    ],
)
def test_bad_usage(capsys, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    assert main(words.split()) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_steps_json_follows_the_contract(capsys):
    assert main(["steps", "--json", "silu"]) == 0
    listing = json.loads(capsys.readouterr().out)
    assert (listing["nodes_before"], listing["nodes_after"], listing["first_bad"]) == (2, 1, None)
    assert listing["rules"] == {"silu": 1}
    wanted = {"index": 1, "removed": ["Sigmoid", "Mul"], "added": ["Mul.silu"], "replaces": ["y"]}
    assert {key: listing["steps"][0][key] for key in wanted} == wanted
    assert listing["steps"][0]["verdict"] == "unchecked"


def test_without_a_terminal_the_bare_command_is_check(capsys):
    assert main(["silu"]) == 0
    bare = capsys.readouterr().out
    main(["check", "silu"])
    assert bare == capsys.readouterr().out != ""


@pytest.mark.parametrize("command", ["steps", "check", "show", "why"])
def test_names_cannot_drive_the_terminal(tmp_path, capsys, command):
    model = graphdbg.open("silu").to_onnx(0)
    for node in model.graph.node:
        node.name = f"[red]\x1b]0;{node.op_type}\x07"
    onnx.save(model, tmp_path / "m.onnx")
    assert main([command, str(tmp_path / "m.onnx"), *["--skip", "silu"] * (command == "why")]) == 0
    assert not {"\x1b", "\x07"} & set(capsys.readouterr().out)


def test_a_trace_that_ended_in_a_fault_is_not_exported_as_if_it_were_whole(tmp_path, capsys):
    rules = tmp_path / "mine.py"
    rules.write_text("from graphdbg import rule\n@rule('Mul')\ndef bad(m):\n    return [][0]\n")
    assert main(["export", "silu", "--rules", str(rules), "-o", str(tmp_path / "o.onnx")]) == 2
    assert "mine.py:4" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["out.onnx", "out.gdbg"])
def test_a_full_disk_leaves_the_old_file(tmp_path, capsys, monkeypatch, name):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (tmp_path / name).write_text("precious")
    monkeypatch.setattr(os, "fsync", full)
    assert main(["export", "silu", "-o", str(tmp_path / name)]) == 2
    assert "No space left" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_a_saved_trace_holds_no_pickle_or_code(tmp_path):
    assert main(["export", "silu", "-o", str(tmp_path / "run.gdbg")]) == 0
    assert zipfile.ZipFile(tmp_path / "run.gdbg").namelist() == [
        "weights.bin",
        "messages.bin",
        "trace.json",
    ]


def test_a_closed_pipe_ends_quietly():
    read, write = os.pipe()
    os.close(read)
    done = subprocess.run([*PROCESS, "steps", "llama"], stdout=write, stderr=subprocess.PIPE)
    os.close(write)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_ends_without_a_traceback(tmp_path):
    (tmp_path / "slow.py").write_text("import time\nprint('ready', flush=True)\ntime.sleep(60)\n")
    words = [*PROCESS, "check", "silu", "--rules", str(tmp_path / "slow.py")]

    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, **pipes, preexec_fn=as_in_a_terminal) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.wait()) == (b"graphdbg: interrupted\n", 130)


def test_help_loads_nothing_heavy():
    words = [sys.executable, "-X", "importtime", "-m", "graphdbg", "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in loaded
    assert not {"numpy", "onnx", "onnxruntime", "textual", "rich"} & loaded


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("rules", "apply_rope"),
        ("rules silu", "def silu"),
        ("samples", "llama"),
        ("completion bash", "--batchify"),
        ("steps llama", "Sigmoid, Mul → Silu"),
    ],
)
def test_listings(capsys, words, shown):
    assert main(words.split()) == 0
    assert shown in capsys.readouterr().out


def test_version(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"graphdbg {graphdbg.__version__}\n"
