import pytest

from graphdbg.cli.main import main


@pytest.fixture
def show(capsys, monkeypatch):
    def run(*arguments, columns=120):
        monkeypatch.setenv("COLUMNS", str(columns))
        assert main(["show", *arguments]) == 0
        return capsys.readouterr().out

    return run


def test_panes_stand_side_by_side_where_they_fit(show):
    wide, narrow = show("silu").splitlines(), show("silu", columns=30).splitlines()
    assert any("Before" in line and "After" in line for line in wide)
    assert any("− Mul" in line and "+ Silu" in line for line in wide)
    assert [line.split()[0] for line in narrow if "═" in line] == ["Before", "After"]


def test_the_whole_graph(show):
    assert "layers.0–1 ×2" in show("llama", "--whole")
    assert "as loaded" in show("llama", "--step", "0")
    assert show("llama", "--whole", "--unfold").count("ApplyRope") == 4


def test_ascii(show):
    text = show("apply_rope", "--ascii")
    assert text.isascii()
    assert "?" not in text


def test_colour_follows_the_theme_unless_it_is_turned_off(show, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert show("silu", "--theme", "light") != show("silu", "--theme", "dark")
    monkeypatch.setenv("NO_COLOR", "1")
    assert "38;" not in show("silu")


@pytest.mark.parametrize("option", [["--step", "9"], ["--radius", "-1"], ["--theme", "none.toml"]])
def test_bad_options(option, capsys):
    assert main(["show", "silu", *option]) == 2
    assert option[1] in capsys.readouterr().err
