import pytest

import graphdbg
from graphdbg import GraphdbgError, build, op, relu, rule, sigmoid, tanh, value, var
from graphdbg.evaluate.report import trace_json
from graphdbg.rules import select_rules
from graphdbg.trace import Stop

x = var("x")


def run(*rules):
    v = value("v", "f32", ["B", 4])
    session = graphdbg.open(build(sigmoid(relu(tanh(v) * 1))), rules=["default", *rules])
    report = session.check()
    assert (report.exit_code, report.first_bad) == (1, len(session.trace))
    assert all(result.verdict.is_good for result in report.results[:-1])
    return session.trace.stop, session.trace.steps[-1].fault


def test_a_wrong_rule_is_the_first_bad_step_and_later_steps_stay_good():
    @rule(x * sigmoid(x))
    def wrong_silu(m):
        return relu(m.x)

    session = graphdbg.open("llama", rules=["cleanup", wrong_silu, "default"])
    report = session.check()
    bad = [result.index for result in report.results if not result.verdict.is_good]
    assert [session.trace.step(index).rule for index in bad] == ["wrong_silu"] * 2
    assert report.first_bad == bad[0] < len(session.trace) - 20


def test_a_rule_that_raises_is_named_with_its_line():
    @rule(relu(x))
    def divides(m):
        return 1 / 0

    stop, fault = run(divides)
    line = divides.function.__code__.co_firstlineno + 2
    assert stop is Stop.FAULT
    assert f"test_driver.py:{line}" in fault
    assert "ZeroDivisionError" in fault


def test_rules_that_undo_each_other_are_both_named():
    @rule(relu(x))
    def there(m):
        return op.Max(m.x, 0)

    @rule(op.Max(x, 0))
    def back(m):
        return relu(m.x)

    stop, fault = run(there, back)
    assert stop is Stop.CYCLE
    assert "there (test_driver.py" in fault
    assert "back (test_driver.py" in fault


def test_a_rule_that_grows_without_end_meets_the_step_limit():
    @rule(relu(x))
    def grows(m):
        return op.Max(relu(m.x), 0)

    stop, fault = run(grows)
    assert (stop, fault.split()[0]) == (Stop.STEP_LIMIT, "grows")


def test_a_rule_that_changes_a_shape():
    @rule("Relu")
    def narrows(m):
        return m.patch({m.output: m.inputs[0][:, :2]})

    assert "f32[B,4], with f32[B,2]" in run(narrows)[1]


def test_a_patch_that_would_make_a_cycle():
    @rule("Tanh")
    def reads_ahead(m):
        return -m.graph.outputs[0]

    assert "would read its own result" in run(reads_ahead)[1]


def test_the_same_model_gives_the_same_trace():
    assert trace_json(graphdbg.open("llama").trace) == trace_json(graphdbg.open("llama").trace)


def test_sets_are_stages_and_single_rules_join_the_set_before_them():
    stages = select_rules(["silu", "none", "gelu", "cse", "expand"], skip=["cse"])
    assert [[r.name for r in s.rules] for s in stages] == [["silu"], ["gelu"], ["expand_fused"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\ndef broken(:\n", r"mine.py:2: syntax error"),
        ("\n\nimport nothing_like_this\n", r"mine.py:3: ModuleNotFoundError"),
        ("x = 1\n", "defines no rule"),
    ],
)
def test_a_bad_rules_file_is_refused(tmp_path, text, message):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(GraphdbgError, match=message):
        select_rules([tmp_path / "mine.py"])
