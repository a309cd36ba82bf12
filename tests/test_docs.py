"""The commands and the code in the docs run, and their links lead somewhere."""

import re
import runpy
import shlex
import sys
import tomllib

import pytest
from support import ROOT

import graphdbg
from graphdbg.cli.main import main
from graphdbg.rules import RULES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

BLOCK = re.compile(
    r"(?:Save this as `(\S+)`[^`]*(?:`pytest`:\s*)?)?^```(\w*)\n(.*?)^```", re.S | re.M
)


def run_python(code, name, folder):
    path = folder / (name or "example.py")
    path.write_text(code)
    for key, item in runpy.run_path(str(path), run_name="__main__").items():
        if key.startswith("test_"):
            item()


def run_command(line, capsys):
    """A line may end in `# exit N` where it is meant to find something."""
    status = main(shlex.split(line.partition(" > ")[0], comments=True)[1:])
    wanted = re.search(r"# exit (\d)", line)
    assert status == (int(wanted[1]) if wanted else 0), f"{line}\n{capsys.readouterr()}"


@each_page
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(graphdbg.Session, "ui", lambda *args: None)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    for name, language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            run_python(code, name, tmp_path)
        elif name:
            (tmp_path / name).write_text(code)
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                if line.startswith("graphdbg"):
                    run_command(line, capsys)


@each_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_every_rule_is_in_the_reference():
    reference = (ROOT / "docs" / "rules.md").read_text()
    assert [name for name in RULES if f"`{name}`" not in reference] == []


def test_the_public_names_exist_and_are_documented():
    text = "".join(page.read_text() for page in PAGES)
    for name in graphdbg.__all__:
        assert getattr(graphdbg, name) is not None
        assert re.search(rf"\b{name}\b", text), name


def test_every_package_ships():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = [path.parent.relative_to(ROOT) for path in ROOT.glob("graphdbg/**/__init__.py")]
    present = {".".join(folder.parts) for folder in folders}
    assert set(listed) == present | {"graphdbg.samples", "graphdbg.themes"}
