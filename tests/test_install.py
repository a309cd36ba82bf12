"""The package as users get it, on the oldest dependencies that it allows: `make test-install`."""

import subprocess
import sys
import tomllib

import pytest
from support import ROOT

pytestmark = pytest.mark.install

# They load the samples, the lessons, the themes, and each file that is not Python.
COMMANDS = [
    "check llama",
    "check resnet --batchify N",
    "check llama --with onnxruntime",
    "why llama --skip silu",
    "learn --list",
    "show silu --theme light",
    "export silu -o out.html",
    "export silu -o out.png",
    "export silu -o out.gdbg",
    "export silu --dim B=2 -o out.nnef.tgz",
    "check out.gdbg",
    "check out.nnef.tgz",
    "completion zsh",
]

OPEN_THE_UI = """
import asyncio, importlib.resources, graphdbg
from graphdbg.draw import make_look
from graphdbg.tui.app import Debugger

async def step():
    async with Debugger(graphdbg.open("llama"), make_look()).run_test() as pilot:
        await pilot.press("n", "p", "g")

asyncio.run(step())
assert importlib.resources.files("graphdbg").joinpath("py.typed").is_file()
"""


def run(*words, folder=None):
    done = subprocess.run(list(map(str, words)), cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, f"{words}\n{done.stdout}\n{done.stderr}"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The bin folder of a new environment that holds each dependency at its lower bound."""
    folder = tmp_path_factory.mktemp("environment")
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin" / "pip", "install", *(need.replace(">=", "==") for need in needs))
    return folder / "bin"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """What can be installed, all made from the last commit."""
    clone = tmp_path_factory.mktemp("clone")
    run("git", "clone", ROOT, clone)
    run(sys.executable, "-m", "build", clone)
    (wheel,), (sdist,) = clone.glob("dist/*.whl"), clone.glob("dist/*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{clone.as_uri()}"}


@pytest.mark.parametrize("form", ["wheel", "sdist", "git"])
def test_it_runs_outside_the_checkout(programs, packages, form, tmp_path):
    run(programs / "pip", "uninstall", "--yes", "graphdbg")
    run(programs / "pip", "install", packages[form])
    for command in COMMANDS:
        run(programs / "graphdbg", *command.split(), folder=tmp_path)
    run(programs / "python", "-c", OPEN_THE_UI, folder=tmp_path)
