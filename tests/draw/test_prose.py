import pytest
from rich.text import Text

from graphdbg.cli.main import main
from graphdbg.draw.prose import Labelled, wrapped


def rows(text, width):
    return [row.plain.rstrip() for row in wrapped(text, width)]


def test_further_rows_stand_under_the_first():
    text = Labelled(Text("fix  "), Text("remove the second use"))
    assert rows(text, 16) == ["fix  remove the", "     second use"]


def test_a_long_label_is_wrapped_with_the_rest():
    assert rows(Labelled(Text("a long label "), Text("and more")), 14) == [
        "a long label",
        "and more",
    ]


@pytest.mark.parametrize(
    "command", ["check gelu gelu_tanh", "why llama --skip rotate_half"], ids=["check", "why"]
)
def test_commands_wrap_for_a_terminal_and_not_for_a_pipe(command, capsys, monkeypatch):
    def output():
        main(command.split())
        return Text.from_ansi(capsys.readouterr().out).plain

    monkeypatch.setenv("COLUMNS", "50")
    monkeypatch.setenv("TERM", "xterm")
    piped = output()
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    shown = output()
    assert max(map(len, shown.splitlines())) <= 50 < max(map(len, piped.splitlines()))
    assert "".join(shown.split()) == "".join(piped.split())
