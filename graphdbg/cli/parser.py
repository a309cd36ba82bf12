"""The commands and their options. This imports nothing heavy, so that --help is instant."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any, NoReturn

from graphdbg import __version__
from graphdbg.errors import GraphdbgError

# The command that runs when the first word is no command.
DEFAULT_COMMAND = "open"

_TOOLS = "onnxruntime, onnxscript, onnxslim, onnxoptimizer, onnxsim or tract"

_EPILOG = """\
sources:
  model.onnx                        what the built-in rules do to it (also NNEF, or a sample)
  model.onnx --rules default,my.py  the same with your own rules
  model.onnx --with onnxruntime     what a real optimiser does to it
  a.onnx b.onnx, or a folder        the patches that turn each model into the next
  run.gdbg                          a saved trace

exit status:
  0 done, and every step is good    2 bad input or usage
  1 a step changes the results      3 some step could not be checked

Run `graphdbg` alone to open the Llama sample, and `graphdbg COMMAND --help` for the options."""

# Read by shtab, which writes the completion scripts.
_FILE = {"bash": "_shtab_compgen_files", "zsh": "_files", "tcsh": "f"}


class Parser(argparse.ArgumentParser):
    commands: dict[str, Parser]

    def error(self, message: str) -> NoReturn:
        raise GraphdbgError(f"{message} (see `{self.prog} --help`)")

    def print_help(self, file: Any = None) -> None:
        # argparse would hide a full disk or a closed pipe.
        print(self.format_help(), end="", file=file, flush=True)

    def add_path(self, *names: str, group: Any = None, **options: Any) -> None:
        (group or self).add_argument(*names, **options).complete = _FILE  # type: ignore[union-attr]


def _size(text: str) -> tuple[str, int]:
    name, _, size = (part.strip() for part in text.rpartition("="))
    if not name or not size.isdecimal():
        raise argparse.ArgumentTypeError(f"write NAME=N, such as batch=2, not {text!r}")
    return name, int(size)


def _add_source(parser: Parser, *, required: bool = True) -> None:
    parser.add_path(
        "source",
        nargs="+" if required else "*",
        metavar="SOURCE",
        help="a model, a sample's name, several models, a folder of them, or a .gdbg trace",
    )
    steps = parser.add_argument_group("what makes the steps")
    many: dict[str, Any] = {"action": "append", "default": []}
    help_rules = "rules, sets (default, cleanup, expand, none) and .py files"
    parser.add_path("--rules", group=steps, metavar="A,B,FILE.py", help=help_rules, **many)
    steps.add_argument("--skip", metavar="A,B", help="leave out these rules or passes", **many)
    steps.add_argument("--with", dest="tool", metavar="TOOL", help=f"record {_TOOLS}")
    steps.add_argument("--level", help="how much the tool does; onnxruntime: basic, extended, all")
    help_limit = "stop a pass of the tool after this long (default: 300)"
    steps.add_argument("--time-limit", type=float, metavar="SECONDS", help=help_limit)
    steps.add_argument("--batchify", metavar="B", help="end with a step that adds a batch axis B")
    steps.add_argument("--shared", metavar="INPUT", help="an input that gains no axis", **many)
    inputs = parser.add_argument_group("inputs (generated where none are given)")
    help_inputs = ".npz, NAME=file.npy, .safetensors, .json or a test_data_set folder"
    parser.add_path("--inputs", group=inputs, metavar="FILE", help=help_inputs, **many)
    inputs.add_argument("--dim", type=_size, metavar="NAME=N", help="the size of a symbol", **many)


def _add_look(parser: Parser, *, characters: bool = True) -> None:
    parser.add_path("--theme", help="a theme's name, or the path of your own")
    if characters:
        parser.add_argument("--ascii", action="store_true", help="draw with ASCII characters only")


def _add_step(parser: Parser, default: str = "the last") -> None:
    parser.add_argument("--step", type=int, metavar="N", help=f"which step (default: {default})")


def _add_json(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _add_output(parser: Parser, metavar: str, help: str) -> None:
    parser.add_path("-o", "--output", type=Path, required=True, metavar=metavar, help=help)


def make_parser() -> Parser:
    parser = Parser(
        prog="graphdbg",
        usage="graphdbg [COMMAND] [SOURCE ...] [options]",
        description="A debugger for neural-network graph rewrites.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"graphdbg {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", prog="graphdbg")
    parser.commands = commands.choices

    def command(name: str, help: str) -> Parser:
        made = commands.add_parser(name, help=help, description=help[0].upper() + help[1:] + ".")
        made.set_defaults(command=name)
        return made

    ui = command(DEFAULT_COMMAND, "step through the rewrites in the terminal (the default)")
    _add_source(ui, required=False)
    _add_step(ui, "the first bad one, or else the first fusion")
    _add_look(ui)

    check = command("check", "check every step, and name the first that changes results")
    _add_source(check)
    _add_json(check)

    steps = command("steps", "list the steps without checking them")
    _add_source(steps)
    _add_json(steps)
    steps.add_argument("--all", action="store_true", help="do not fold runs of clean-up steps")

    why = command("why", "explain the fusions that did not happen")
    _add_source(why)
    _add_json(why)
    why.add_argument("--rule", metavar="R", help="only this rule")
    why.add_argument("--node", metavar="N", help="only this node, by its own or its output's name")
    why.add_argument("--all", action="store_true", help="explain every miss in full")
    help_fix = "with --with: write the model respelt so that the tool fuses it"
    why.add_path("--fix", type=Path, metavar="OUT.onnx", help=help_fix)
    help_interface = "let --fix also change the model's inputs"
    why.add_argument("--fix-interface", action="store_true", help=help_interface)
    _add_look(why)

    show = command("show", "print a step before and after, or the whole graph")
    _add_source(show)
    _add_step(show)
    show.add_argument("--whole", action="store_true", help="the whole graph after the step")
    show.add_argument("--unfold", action="store_true", help="with --whole: fold no modules")
    show.add_argument("--radius", type=int, default=1, metavar="N", help="rings of neighbours")
    _add_look(show)

    run = command("eval", "run a step, and save its outputs or other values")
    _add_source(run)
    _add_step(run)
    run.add_argument("--value", action="append", default=[], metavar="NAME", help="save this value")
    run.add_argument("--backend", choices=("onnxruntime", "numpy"), default="onnxruntime")
    _add_output(run, "OUT.npz", "where to save the arrays")

    export = command("export", "write a step as a model or a picture, or save the trace")
    _add_source(export)
    _add_step(export)
    export.add_argument("--whole", action="store_true", help="picture the graph, not the patch")
    _add_output(export, "OUT.EXT", ".onnx, .nnef.tgz, .dot, .svg, .png, .pdf, .html or .gdbg")
    _add_look(export, characters=False)

    repro = command("repro", "write one step alone, fit for a bug report")
    _add_source(repro)
    _add_step(repro, "the first bad one")
    _add_output(repro, "DIR", "the folder for before.onnx, after.onnx and inputs.npz")

    learn = command("learn", "take a lesson")
    learn.add_path("lesson", nargs="?", help="a lesson's number or name, or a Markdown file")
    learn.add_argument("--list", action="store_true", help="list the lessons")
    _add_look(learn)

    rules = command("rules", "list the rules, or show one with its source")
    rules.add_path("rule", nargs="?", help="a rule, a set or a .py file")
    _add_json(rules)

    command("samples", "list the sample models")

    themes = command("themes", "list the themes, or choose the one to use from now on")
    themes.add_path("theme", nargs="?", help="a theme's name, or the path of your own")

    completion = command("completion", "print a script that completes commands in your shell")
    completion.add_argument("shell", choices=("bash", "zsh", "tcsh"))
    return parser
