"""Hostile names stay text, and hostile sizes meet a limit."""

import json
from pathlib import Path

import pytest
from files_support import COMMANDS, SILU, parse, run, run_python, write
from onnx import helper

NAME = "[/b]\x1b[2J\x07\x9b\"'\\\nforged</script><blink>"


def hostile_model():
    model = parse(SILU)
    graph = model.graph
    graph.name = NAME
    for value in (*graph.input, *graph.output):
        value.name += NAME
        value.type.tensor_type.shape.dim[0].dim_param = NAME
    for node in graph.node:
        node.name = f"/{NAME}/{node.op_type}"
        node.input[:] = [name + NAME for name in node.input]
        node.output[0] += NAME
        node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=repr(["", NAME, "node"]))
    return model


def assert_stays_text(printed):
    assert all(line.isprintable() and not line.startswith("forged") for line in printed.split("\n"))


def test_names_stay_text_in_every_output():
    model = hostile_model()
    custom = helper.make_node(NAME, ["y" + NAME], ["z"], domain=NAME, **{NAME: NAME})
    model.graph.node.append(custom)
    model.graph.output[0].name = "z"
    model.opset_import.add(domain=NAME, version=1)
    write(model)
    for command in [
        *COMMANDS,
        "check model.onnx --batchify B",
        "export model.onnx -o out.nnef.tar",
    ]:
        assert_stays_text(run(command)[1])
    assert_stays_text(Path("out.dot").read_text().replace("\t", " "))
    assert "<blink>" not in Path("out.html").read_text()


@pytest.mark.parametrize("content", [b"", parse(SILU).SerializeToString()], ids=["bad", "good"])
def test_a_file_name_stays_text(content):
    (path := Path(NAME.replace("/", "") + ".onnx")).write_bytes(content)
    for command in ("check", "steps", "show --whole", "export -o out.html"):
        assert_stays_text(run(command, str(path))[1])


def test_names_stay_text_in_nnef():
    write(hostile_model())
    assert run("export model.onnx -o out.nnef.tar --dim", f"{NAME}=2")[0] == 0
    assert run("check out.nnef.tar")[0] == 0


GATED = "a = Add(c, x) s = Sigmoid(a) y = Mul(a, s)"
BOUNDLESS = {
    "constant": f"""(float[1] x) => (float[] y) <int64[2] n = {{1000000, 1000000}}> {{
        c = ConstantOfShape(n) {GATED} }}""",
    "shape": SILU.replace("2,3", "1000000,1000000"),
    "loop": f"""(float[1] x) => (float[1] y) <bool yes = {{1}}, float[1] one = {{1}}> {{
        c = Loop("", yes, one) <body = b (int64 i, bool go, float[1] v) => (bool on, float[1] w) {{
            on = Identity(go) w = Neg(v) }}>
        {GATED} }}""",
}
EACH_COMMAND = """
import json, sys
from graphdbg.evaluate import limits
from files_support import run
limits.LONGEST_BODY_SECONDS = 0.2
print(json.dumps([run(command) for command in sys.argv[1:]]))
"""


def test_boundless_models_meet_a_limit_in_little_memory(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    commands = []
    for name, text in BOUNDLESS.items():
        write(parse(text), f"{name}.onnx")
        commands += [f"check {name}.onnx", f"eval {name}.onnx -o out.npz"]
    results = json.loads(run_python("-c", EACH_COMMAND, *commands).stdout)
    assert [status for status, _ in results] == [3, 2, 2, 2, 3, 2]
    assert all("the limit" in printed for _, printed in results)


def test_a_constant_that_claims_terabytes():
    model = parse(f"(float[1] x) => (float[] y) {{ {GATED} }}")
    model.graph.initializer.add(name="c", data_type=1, dims=[10**6, 10**6], raw_data=bytes(4))
    write(model)
    status, printed = run("check model.onnx")
    assert status == 2
    assert "'c' is damaged: its data is no f32[1000000,1000000]" in printed
