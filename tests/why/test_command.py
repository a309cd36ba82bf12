import json

import onnx
import pytest
from why_support import rows

from graphdbg.cli.main import main
from graphdbg.formats.onnx_writer import to_model
from graphdbg.graph import build, sigmoid


@pytest.fixture
def model(tmp_path):
    """Two layers, each with a round trip through float16 inside its SiLU."""
    x = rows()
    for _ in range(2):
        x = x * sigmoid(x).cast("f16").cast("f32")
    proto = to_model(build(x))
    proto.graph.node[1].name = "[red]down\x1b[2J"
    onnx.save(proto, tmp_path / "model.onnx")
    return str(tmp_path / "model.onnx")


def test_json_has_the_keys_of_the_contract(model, capsys):
    assert main(["why", model, "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    first, second = answer["misses"]
    assert {"rule", "node", "blockers", "reason", "hint", "respelling"} <= first.keys()
    assert (first["rule"], first["node"], first["respelling"]) == ("silu", "Mul", None)
    assert second["blockers"] == ["Cast_3", "Cast_4"]
    assert answer["census"]["silu"] == {"fired": 0, "missed": 2}


def test_text_draws_the_pattern_once_for_equal_misses(model, capsys):
    assert main(["why", model, "--ascii"]) == 0
    out = capsys.readouterr().out
    assert out.isascii()
    assert out.startswith("silu x2 at Mul, and in 1 more place\n")
    assert out.count("+ Sigmoid") == 1
    assert "Cast to float16  [red]down\\x1b[2J" in out


def test_all_shows_every_site(model, capsys):
    assert main(["why", model, "--all"]) == 0
    assert capsys.readouterr().out.count("✓ Sigmoid") == 2


def test_a_model_without_misses_says_so(capsys):
    assert main(["why", "silu"]) == 0
    assert capsys.readouterr().out.startswith("No near misses.")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--fix", "out.onnx"], "--with"),
        (["--fix-interface"], "--fix OUT"),
        (["--rule", "sliu"], "did you mean 'silu'"),
        (["--node", "nowhere"], "unknown node"),
    ],
)
def test_bad_usage(options, words, capsys):
    assert main(["why", "silu", *options]) == 2
    assert words in capsys.readouterr().err
