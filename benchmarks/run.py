"""Runs graphdbg beside its peers, and prints each ratio with its target.

    python benchmarks/run.py [JOB ...] [--models FOLDER]...

It exits with 1 if a target is not met or a model is missing. docs/benchmarks.md says where the
real models come from.
"""

import argparse
import compileall
import importlib.util
import statistics
import tempfile
from pathlib import Path

import terminal_ui
from timing import MOST_RUNS, at_least, at_most, command, inner, run_once, script, whole

LLAMA_TS, LLAMA_DYNAMO = "llama_32layers_ts.onnx", "llama_32layers_dynamo.onnx"
SMALL_LLAMA, SMOLLM2 = "llama_ts.onnx", "smollm2_135m_dynamo.onnx"
TOOLS = ("onnxruntime", "onnxscript", "onnxslim", "onnxoptimizer", "onnxsim", "tract")
EXPORTS = ("onnx", "nnef.tgz", "dot", "svg", "png", "pdf", "html", "gdbg")
HEAVY_GIBIBYTES, HEAVY_BUDGET_MB = 8, 600

# The peers' own command lines also print statistics, which takes onnxsim ten times as long.
OPTIMISERS = {
    "onnxsim": "onnxsim.simplify(onnx.load(sys.argv[1]))[0]",
    "onnxslim": "onnxslim.slim(onnx.load(sys.argv[1]))",
}
SYMBOLS = (
    "import sys, graphdbg, graphdbg.evaluate.sizes as sizes; "
    "print(*sizes.input_symbols(graphdbg.load(sys.argv[1])))"
)


class MissingModel(Exception):
    pass


class Models:
    """Finds the real models, and makes the others in `scratch`."""

    def __init__(self, options, scratch):
        self.folders, self.untuned, self.scratch = options.models, options.untuned, scratch

    def find(self, name):
        for folder in self.folders:
            if (folder / name).exists():
                return folder / name
        raise MissingModel(f"{name}: make it with benchmarks/real_models.py, and give --models")

    def make(self, kind, argument):
        path = self.scratch / f"{kind}_{Path(str(argument)).stem}.onnx"
        run_once([script("synthetic"), kind, path, argument])
        return path


def optimiser(tool, model):
    return whole(tool, "-c", f"import sys, onnx, {tool}; {OPTIMISERS[tool]}", model)


def speed(ours, peer, target):
    return at_least("speed", peer.seconds / ours.seconds, target)


def check(models):
    """Rewrite, record and verify 8,044 nodes, against a peer that only rewrites."""
    model = models.find(LLAMA_TS)
    yield speed(command("check", "check", model), optimiser("onnxslim", model), 3)


def steps(models):
    """Rewrite 8,044 nodes."""
    model = models.find(LLAMA_TS)
    yield speed(command("steps", "steps", model), optimiser("onnxsim", model), 1.5)


def weights(models):
    """Rewrite and check SmolLM2-135M, against a peer that only rewrites."""
    model = models.find(SMOLLM2)
    peer, ours = optimiser("onnxsim", model), command("steps", "steps", model)
    yield speed(ours, peer, 5)
    yield at_least("the peer's memory", peer.megabytes / ours.megabytes, 5)
    ours = command("check", "check", model)
    yield speed(ours, peer, 1)
    size = model.with_suffix(".onnx.data").stat().st_size / 1e6
    yield at_most("memory", ours.megabytes, round(size) + 600, " MB")


def tensors(models):
    """Load SmolLM2-135M and compute every tensor, without start-up."""
    model = models.find(SMOLLM2)
    ours, *peers = (
        inner(name, f"tensors_by_{name}", model)
        for name in ("graphdbg", "onnxruntime", "reference")
    )
    yield speed(ours, min(peers), 4)


def fault(models):
    """Find one wrong constant in a 32-layer Llama."""
    right = models.find(LLAMA_DYNAMO)
    wrong = models.make("wrong_constant", right)
    ours = command("check RIGHT WRONG", "check", right, wrong, status=1)
    polygraphy = ["-c", "from polygraphy.tools import main; raise SystemExit(main())", "run"]
    options = ["--onnxrt", "--onnx-outputs", "mark", "all"]
    inputs, outputs = models.scratch / "inputs.json", models.scratch / "outputs.json"
    shapes = ["--input-shapes", "input_ids:[2,7]", "attention_mask:[2,7]"]
    saving = [right, *options, *shapes, "--save-inputs", inputs, "--save-outputs", outputs]
    loading = [wrong, *options, "--load-inputs", inputs, "--load-outputs", outputs]
    first = whole("polygraphy run RIGHT", *polygraphy, *saving)
    for stop in ([], ["--fail-fast"]):
        label = " ".join(["polygraphy run WRONG", *stop])
        second = whole(label, *polygraphy, *loading, *stop, status=1)
        yield at_least("speed", (first.seconds + second.seconds) / ours.seconds, 10)


def paint(models):
    """Lay out and paint 300 nodes, without start-up."""
    model = models.find(LLAMA_TS)
    yield speed(inner("graphdbg", "paint", model, 300), inner("netext", "netext", model, 300), 100)


def layout(models):
    """Lay out 5,160 operators, unfolded, without start-up."""
    model = models.find(LLAMA_TS)
    ours = inner("graphdbg", "lay_out", model)
    yield speed(ours, inner("fast-sugiyama", "fast_sugiyama", model), 20)


def ui(models):
    """The first picture of 8,044 nodes; then from key to finished frame, there and at 600."""
    large = models.find(LLAMA_TS)
    parsing = "import sys, numpy, onnx, textual.app; onnx.load(sys.argv[1])"
    floor = whole("imports and parsing", "-c", parsing, large)
    seconds = min(terminal_ui.first_picture(large) for _ in range(MOST_RUNS))
    yield at_most(f"first picture in {seconds:.3f} s", seconds / floor.seconds, 2)
    at_600 = terminal_ui.key_times(models.find(SMALL_LLAMA))
    for kind, times in terminal_ui.key_times(large).items():
        slow, slow_at_600 = (
            statistics.quantiles(each, n=20, method="inclusive")[-1]
            for each in (times, at_600[kind])
        )
        yield at_most(f"{kind}, 95th percentile", slow * 1e3, 50, " ms")
        yield at_most(f"{kind}, against {slow_at_600 * 1e3:.1f} ms at 600", slow / slow_at_600, 1.5)


def start(models):
    """Print the help."""
    whole("python", "-c", "")
    command("--help", "--help")
    asking = "import sys, atexit, graphdbg.cli.main as cli; "
    asking += "atexit.register(lambda: print(*sys.modules)); cli.run()"
    loaded = run_once(["-c", asking, "--help"])[1].splitlines()[-1].split()
    heavy = {"onnx", "onnxruntime", "textual"}.intersection(loaded)
    yield at_most("of onnx, onnxruntime and textual, it loads", len(heavy), 0, "")


def growth(models):
    """From 8,000 to 80,000 nodes: a deep chain, and one value that every block reads."""
    for kind in ("chain", "fan"):
        small, large = (_growing(models, kind, size) for size in (8_000, 80_000))
        for job in small:
            yield at_most(f"{kind}, {job}, time", large[job].seconds / small[job].seconds, 12)
            yield at_most(f"{kind}, {job}, memory", large[job].megabytes / small[job].megabytes, 12)


def _growing(models, kind, size):
    model, rewritten = models.make(kind, size), models.scratch / "rewritten.onnx"
    run_once(["-m", "graphdbg", "export", model, "-o", rewritten])
    label = f"{kind} of {size:,}"
    return {
        **{job: command(f"{job}, {label}", job, model) for job in ("steps", "check", "why")},
        "diff": command(f"steps A B, {label}", "steps", model, rewritten),
        "layout": whole(f"layout, {label}", script("workloads"), "lay_out", model),
    }


def heavy(models):
    """Rewrite and check a model with 8 GiB of external weights."""
    model = models.make("heavy", HEAVY_GIBIBYTES)
    # Reading even one of its matrices would take 67 MB.
    unread = command("steps, without weights", "steps", models.make("chain", 1_400)).megabytes + 30
    yield at_most("memory", command("steps", "steps", model).megabytes, round(unread), " MB")
    yield at_most("memory", command("check", "check", model).megabytes, HEAVY_BUDGET_MB, " MB")


def others(models):
    """Time the other commands and the Python interface, on each --untuned model."""
    for model in models.untuned:
        print(f" {model}")
        for job in ("steps", "check", "why", "show"):
            command(job, job, model)
        for tool in TOOLS:
            command(f"steps --with {tool}", "steps", model, "--with", tool)
        symbols = run_once(["-c", SYMBOLS, model])[1].split()
        for ending in EXPORTS:
            sizes = [f"--dim={name}=4" for name in symbols if ending.startswith("nnef")]
            target = models.scratch / f"out.{ending}"
            command(f"export .{ending}", "export", model, *sizes, "-o", target)
        command("steps, of the saved trace", "steps", models.scratch / "out.gdbg")
        inner("graphdbg.open()", "python_open", model)
        for method in ("check", "why", "eval", "to_onnx", "to_networkx"):
            inner(f"session.{method}()", "python_call", model, method)
    return ()


AGAINST_PEERS = (check, steps, weights, tensors, fault, paint, layout, ui, start)
JOBS = {job.__name__: job for job in (*AGAINST_PEERS, growth, heavy, others)}


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:<9}{job.__doc__}" for name, job in JOBS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="default: all")
    parser.add_argument("--models", action="append", type=Path, default=[], metavar="FOLDER")
    parser.add_argument("--untuned", nargs="+", default=["resnet"], metavar="MODEL")
    options = parser.parse_args()
    for name in set(options.jobs) - JOBS.keys():
        parser.error(f"unknown job {name!r}: choose from {', '.join(JOBS)}")
    return options


def main():
    options, results = parse_options(), []
    # Installing compiled the peers. An editable install leaves that to a run that may not write.
    compileall.compile_dir(Path(importlib.util.find_spec("graphdbg").origin).parent, quiet=1)
    for name in options.jobs or JOBS:
        print(f"{name}: {JOBS[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                results += JOBS[name](Models(options, Path(scratch)))
            except MissingModel as missing:
                print(f"  not measured, for want of {missing}")
                results.append(False)
    return int(not all(results))


if __name__ == "__main__":
    raise SystemExit(main())
