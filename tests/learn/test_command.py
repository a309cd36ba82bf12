"""`graphdbg learn`, up to where the UI opens."""

import io
import sys

import pytest

from graphdbg.cli.main import main
from graphdbg.learn import Workbook, built_in


@pytest.fixture
def stranger(tmp_path):
    """A lesson whose rule file leaves a mark when it is run."""
    (tmp_path / "rules.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    path = tmp_path / "lesson.md"
    path.write_text("# T\n## A\n~~~toml\nmodel='silu'\n~~~\n## B\n~~~toml\nrules='rules.py'\n~~~")
    return path


def in_a_terminal(monkeypatch, typed=""):
    """Gives the list to which each lesson that is opened is added."""
    opened = []
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    for stream in (sys.stdin, sys.stdout):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    monkeypatch.setattr("graphdbg.tui.learn.run", lambda lesson, *look: opened.append(lesson))
    return opened


@pytest.mark.parametrize("options", [[], ["--list"]])
def test_the_list(options, capsys):
    Workbook(built_in()[1]).finish()
    assert main(["learn", *options]) == 0
    rows = capsys.readouterr().out.splitlines()
    assert all(lesson.title in row for lesson, row in zip(built_in(), rows, strict=False))
    assert [row.split()[1] for row in rows if "(finished)" in row] == ["silu"]


@pytest.mark.parametrize(("names", "opens"), [([], "silu"), (["7"], "hunt"), (["rope"], "rope")])
def test_which_lesson_opens(names, opens, capsys, monkeypatch):
    Workbook(built_in()[0]).finish()
    opened = in_a_terminal(monkeypatch)
    assert main(["learn", *names]) == 0
    assert [lesson.name for lesson in opened] == [opens]


@pytest.mark.parametrize(
    ("name", "message"),
    [("roep", "did you mean 'rope'"), ("99", "unknown lesson"), ("gone.md", "cannot read gone.md")],
)
def test_a_lesson_that_there_is_not(name, message, capsys):
    assert main(["learn", name]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("typed", "status"), [("", 2), ("\n", 2), ("no\n", 2), ("Y\n", 0)])
def test_a_strangers_code_needs_a_yes(typed, status, stranger, capsys, monkeypatch):
    opened = in_a_terminal(monkeypatch, typed)
    assert main(["learn", str(stranger)]) == status
    assert len(opened) == (status == 0)
    assert "rules.py" in capsys.readouterr().err
    assert not stranger.with_name("ran").exists()


def test_listing_a_lesson_runs_none_of_it(stranger, capsys):
    assert main(["learn", str(stranger), "--list"]) == 0
    assert "It runs" in capsys.readouterr().out
    assert not stranger.with_name("ran").exists()
