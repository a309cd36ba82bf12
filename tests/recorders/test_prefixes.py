"""Passes that are run one after the other give the snapshots that prefixes of the list give."""

import onnx
import pytest

from graphdbg.formats.onnx_writer import save_onnx
from graphdbg.graph import build, op, sigmoid, value
from graphdbg.recorders.prefixes import record_prefixes
from graphdbg.recorders.protocol import Job, Snapshot
from graphdbg.trace import RuleInfo

NAMES = ["Neg", "nothing", "Abs", "nothing else"]


def plain(source, names, target):
    model = onnx.load(source)
    for node in model.graph.node:
        node.op_type = "Identity" if node.op_type in names else node.op_type
    onnx.save(model, target)


def crashes_alone(source, names, target):
    assert names != ["Abs"]
    plain(source, names, target)


def idles_alone(source, names, target):
    plain(source, [] if names == ["Abs"] else names, target)


@pytest.mark.parametrize("chained", [False, True])
@pytest.mark.parametrize("run", [plain, crashes_alone, idles_alone])
def test_each_pass_that_changes_the_model_has_its_snapshot(run, chained, tmp_path):
    model, folder, events = tmp_path / "model.onnx", tmp_path / "job", []
    folder.mkdir()
    save_onnx(build(sigmoid(op.Abs(op.Neg(value("x", "f32", [2]))))), model)
    rules = list(map(RuleInfo, NAMES))
    record_prefixes(Job(model, folder), events.append, rules, run, chained=chained)
    assert [
        (event.rule.name, [node.op_type for node in onnx.load(event.path).graph.node])
        for event in events
        if isinstance(event, Snapshot)
    ] == [
        ("load", ["Neg", "Abs", "Sigmoid"]),
        ("Neg", ["Identity", "Abs", "Sigmoid"]),
        ("Abs", ["Identity", "Identity", "Sigmoid"]),
    ]
