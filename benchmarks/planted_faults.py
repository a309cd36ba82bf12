"""Plant faults in optimised models, and see whether the first bad step of the diff holds each.

python benchmarks/planted_faults.py MODEL.onnx... [--count 300] [--seed 0]

A fault counts if the model still runs in plain onnxruntime, on the inputs beside it, and an output
moves by more than twice the check's limit. The diff and the check get generated inputs as well.
"""

from __future__ import annotations

import argparse
import random
import statistics
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from false_alarms import CACHE, TOOLS, inputs_beside, optimised, size_of
from onnx import helper, numpy_helper

from graphdbg.diff import append_diff
from graphdbg.evaluate import check, compare
from graphdbg.formats.onnx_reader import from_model, load_onnx
from graphdbg.trace import Step, Trace

SMALL_STEP = 30

_LOOKALIKES = {
    "Add": "Sub", "Sub": "Add", "Mul": "Add", "Div": "Mul", "Sigmoid": "Tanh", "Tanh": "Sigmoid",
    "Relu": "Abs", "Neg": "Abs", "Sqrt": "Abs", "Erf": "Tanh", "Cos": "Sin", "Sin": "Cos",
    "Softmax": "LogSoftmax", "ReduceMean": "ReduceSum", "And": "Or", "Reciprocal": "Sqrt",
    "LessOrEqual": "Less", "Greater": "GreaterOrEqual", "GlobalAveragePool": "GlobalMaxPool",
}  # fmt: skip


class Planter:
    """Each fault changes `node`, and gives the nodes that it touched; none if it does not fit."""

    def __init__(self, model: onnx.ModelProto, rng: random.Random) -> None:
        self.graph, self.rng = model.graph, rng
        self.constants = {tensor.name: tensor for tensor in self.graph.initializer}
        for index, node in enumerate(self.graph.node):
            node.name = node.name or f"unnamed_{index}"
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self.constants[node.output[0]] = node.attribute[0].t

    def constant(self, node):
        slots = [slot for slot, name in enumerate(node.input) if name in self.constants]
        if not slots:
            return []
        slot = self.rng.choice(slots)
        array = numpy_helper.to_array(self.constants[node.input[slot]]).copy()
        if not array.size or array.dtype.kind not in "fi":
            return []
        with np.errstate(over="ignore"):
            if array.dtype.kind == "i":
                array.flat[self.rng.randrange(array.size)] += self.rng.choice([-1, 1])
            elif array.size > 1 and self.rng.random() < 0.5:
                array.flat[self.rng.randrange(array.size)] += 1
            else:
                array *= self.rng.choice([1.001, 1.01, 1.1, 2, 10, -1, 0])
        node.input[slot] = "planted"
        self.graph.initializer.append(numpy_helper.from_array(array, "planted"))
        return [node]

    def attribute(self, node):
        if not node.attribute:
            return []
        attribute = self.rng.choice(node.attribute)
        if attribute.type == attribute.FLOAT:
            attribute.f *= self.rng.choice([1.01, 1.702, 10, 1000])
        elif attribute.type == attribute.INT:
            attribute.i += self.rng.choice([-1, 1])
        elif attribute.type == attribute.INTS:
            attribute.ints[:] = self.rng.sample(list(attribute.ints), len(attribute.ints))
        return [node]

    def operator(self, node):
        node.op_type = _LOOKALIKES.get(node.op_type, node.op_type)
        return [node]

    def operands(self, node):
        node.input[-2:] = node.input[-2:][::-1]
        return [node]

    def wire(self, node):
        index = list(self.graph.node).index(node)
        earlier = [other.output[0] for other in self.graph.node[max(0, index - 12) : index]]
        if earlier and node.input:
            node.input[self.rng.randrange(len(node.input))] = self.rng.choice(earlier)
        return [node]

    def omission(self, node):
        readers = self._redirect(node.output[0], self.rng.choice(node.input))
        if readers:
            self.graph.node.remove(node)
        return readers and [node, *readers]

    def rounding(self, node):
        readers = self._redirect(node.output[0], "widened")
        narrow = helper.make_node("Cast", node.output[:1], ["narrowed"], "narrow", to=10)
        widen = helper.make_node("Cast", ["narrowed"], ["widened"], "widen", to=1)
        index = list(self.graph.node).index(node)
        self.graph.node.insert(index + 1, widen)
        self.graph.node.insert(index + 1, narrow)
        return readers and [narrow, widen]

    def _redirect(self, old, new):
        readers = [node for node in self.graph.node if old in node.input]
        for reader in readers:
            reader.input[:] = [new if name == old else name for name in reader.input]
        return readers


KINDS = ("constant", "attribute", "operator", "operands", "wire", "omission", "rounding")


class Outcome(NamedTuple):
    label: str
    kind: str
    flagged: bool
    located: bool
    size: int


def _run(model: onnx.ModelProto, feeds) -> list[np.ndarray] | None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    except Exception:  # onnxruntime's errors share no other base.
        return None


def plant(sound: Path, kind: str, feeds, limit: float, rng: random.Random):
    """A copy of `sound` with one fault that changes its outputs, and the nodes at the fault."""
    original = onnx.load(sound)
    del original.graph.value_info[:]
    expected = _run(original, feeds)
    for _ in range(40):
        model = onnx.ModelProto.FromString(original.SerializeToString())
        planter = Planter(model, rng)
        node = rng.choice([node for node in model.graph.node if node.op_type != "Constant"])
        before = node.SerializeToString()
        touched = getattr(planter, kind)(node)
        if not touched or [other.SerializeToString() for other in touched] == [before]:
            continue
        outputs = _run(model, feeds)
        if outputs is not None and compare.error(expected, outputs) > 2 * limit:
            return model, touched
    return None


def _holds(step: Step, touched: list[onnx.NodeProto]) -> bool:
    change = step.change
    rewired = [node for node, _ in change.previous if node and not change.added]
    names = {node.proto.name for node in (*change.added, *change.removed, *rewired)}
    made = {old.name for old, _ in change.replaced}
    return any(node.name in names or node.output[0] in made for node in touched)


def trial(first: Path, sound: Path, kind: str, seed: str) -> Outcome | None:
    """None if no fault of that kind changes the outputs."""
    trace, feeds = Trace(load_onnx(first)), inputs_beside(first)
    planted = plant(sound, kind, feeds, compare.limit_for(trace.first), random.Random(seed))
    if planted is None:
        return None
    model, touched = planted
    append_diff(trace, from_model(model), feeds=feeds)
    report = check(trace, feeds)
    label = f"seed {seed}: {kind} of {touched[0].op_type} {touched[0].name} in {sound.name}"
    if report.first_bad is None:
        return Outcome(label, kind, report.exit_code == 1, False, 0)
    step = trace.step(report.first_bad)
    return Outcome(label, kind, True, _holds(step, touched), size_of(step))


def outcomes(models: list[Path], count: int, seed: int, cache: Path = CACHE) -> Iterator[Outcome]:
    rng, found = random.Random(seed), 0
    for index in range(4 * count):
        model, kind = rng.choice(models), KINDS[index % len(KINDS)]
        sound = optimised(model, rng.choice(list(TOOLS)), cache)
        if outcome := trial(model, sound, kind, f"{seed}.{index}"):
            yield outcome
            found += 1
            if found == count:
                return


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, default=CACHE)
    args = parser.parse_args()
    results = []
    for outcome in outcomes(args.models, args.count, args.seed, args.cache):
        results.append(outcome)
        if not outcome.located or outcome.size > SMALL_STEP:
            print(outcome, flush=True)
    flagged = sum(outcome.flagged for outcome in results)
    small = sum(outcome.located and outcome.size <= SMALL_STEP for outcome in results)
    print(dict(Counter(outcome.kind for outcome in results)))
    print(f"{len(results)} faults: {flagged} flagged")
    print(f"{small} ({small / len(results):.1%}) in a first bad step of at most {SMALL_STEP} nodes")
    print(f"the median first bad step has {statistics.median(o.size for o in results):g} nodes")
    return int(flagged < len(results))


if __name__ == "__main__":
    raise SystemExit(main())
