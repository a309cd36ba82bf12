"""Whatever an ONNX file holds comes back out, and still runs after rewriting."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import LLAMA, assert_outputs_close, run_in_onnxruntime, shared

import graphdbg
from graphdbg import GraphdbgError
from graphdbg.formats.onnx_reader import from_model, load_onnx
from graphdbg.formats.onnx_writer import to_model

X = {"x": np.linspace(-2, 2, 8, dtype=np.float32).reshape(2, 4)}


def parse(body, header='ir_version: 9, opset_import: ["" : 18, "local" : 1, "acme" : 3]'):
    return onnx.parser.parse_model(f"<{header}>\n{body}")


def rewritten(model, feeds=X):
    """The model after the default rules, which must be valid and give the same results."""
    session = graphdbg.open(model)
    assert session.check().exit_code == 0
    result = session.to_onnx()
    onnx.checker.check_model(result)
    assert_outputs_close(run_in_onnxruntime(result, feeds), run_in_onnxruntime(model, feeds))
    return result


def in_one_order(model):
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    copy.graph.value_info.sort(key=lambda info: info.name)
    copy.functions.sort(key=lambda function: function.name)
    return onnx.printer.to_text(copy), [n.metadata_props for n in copy.graph.node]


@pytest.mark.parametrize("path", [LLAMA, *shared("models/*.onnx"), *shared("cases/*/*.onnx")])
def test_a_real_file_comes_back_as_it_was(path):
    original, written = onnx.load(path), to_model(load_onnx(path))
    for field in ("input", "output", "initializer"):
        assert sorted(getattr(written.graph, field), key=lambda item: item.name) == sorted(
            getattr(original.graph, field), key=lambda item: item.name
        )
    by_output = {node.output[0]: node for node in original.graph.node}
    assert len(written.graph.node) == len(by_output)
    for node in written.graph.node:
        source = by_output[node.output[0]]
        assert (node.op_type, node.domain, node.input) == (
            source.op_type,
            source.domain,
            source.input,
        )
        assert (node.attribute, node.metadata_props) == (source.attribute, source.metadata_props)


EVERYTHING = """
g (float[B,4] x, bool flag) => (float[B,4] y, float[B,4] x, float[B,4] again)
<float[2] spare = {1, 2}> {
    same = Identity(x)
    picked = If(flag) <
        then_branch = t () => (float[B,4] a) { a = local.Twice <factor = 2.0> (same) },
        else_branch = e () => (float[B,4] b) { b = Neg(same) }>
    gate = Sigmoid(picked)
    y = Mul(picked, gate)
    again = Identity(y)
}
<domain: "local", opset_import: ["" : 18]>
Twice <factor> (p) => (q) { k = Constant <value_float: float = @factor> () q = Mul(p, k) }
<domain: "local", opset_import: ["" : 18]>
Unused (p) => (q) { q = Neg(p) }
"""


def test_bodies_functions_and_metadata_survive():
    model = parse(EVERYTHING)
    model.doc_string, model.graph.doc_string = "about the model", "about the graph"
    helper.set_model_props(model, {"licence": "free"})
    assert in_one_order(to_model(from_model(model))) == in_one_order(model)
    for flag in (True, False):
        result = rewritten(model, X | {"flag": np.array(flag)})
    assert [node.op_type for node in result.graph.node] == ["If", "Silu", "Identity"]
    assert (result.graph.doc_string, result.metadata_props) == (
        "about the graph",
        model.metadata_props,
    )


def test_a_captured_value_may_take_a_name_that_the_body_uses():
    model = parse("""g (float[2,4] x) => (float[2,4] y, float[2,4] t) {
        u = Tanh(x)
        yes = Constant <value = bool {1}> ()
        y = If(yes) <then_branch = a () => (float[2,4] r) { t = Neg(u) r = Mul(t, u) },
                     else_branch = b () => (float[2,4] r) { r = Neg(u) }>
        t = Identity(u)
    }""")
    outputs = run_in_onnxruntime(graphdbg.open(model).to_onnx(), X)
    assert_outputs_close(outputs, {"y": -(np.tanh(X["x"]) ** 2), "t": np.tanh(X["x"])})


def test_an_unknown_operator_is_kept_and_only_blocks_its_own_steps():
    model = parse("""g (float[2,4] x) => (float[2,4] y) {
        gate = Sigmoid(x)  s = Mul(x, gate)  y = acme.Secret <level = 3> (s) }""")
    session = graphdbg.open(model)
    assert session.check().results[0].verdict == "same"
    assert session.to_onnx().graph.node[-1] == model.graph.node[-1]


def test_nodes_out_of_order_unnamed_or_equally_named():
    model = parse("""g (float[2,4] x) => (float[2,4] y) {
        [n] y = Mul(t, gate)  [n] gate = Sigmoid(t)  t = Tanh(x) }""")
    session = graphdbg.open(model)
    assert len({node.name for node in session.graph(0).nodes}) == 3
    onnx.checker.check_model(session.to_onnx(0))
    assert session.trace.rule_counts() == {"silu": 1}


@pytest.mark.parametrize("opset", range(7, onnx.defs.onnx_opset_version() + 1))
def test_every_opset(opset):
    x = graphdbg.value("x", "f32", ["B", 4])
    norm = x / graphdbg.sqrt(graphdbg.op.ReduceMean(x * x, axes=[1]) + 1e-6)
    session = graphdbg.open(graphdbg.build(norm * graphdbg.sigmoid(norm), opset=opset))
    assert session.trace.rule_counts().keys() == {"mean_of_squares", "rms_norm", "silu"}
    assert session.check().exit_code == 0
    onnx.checker.check_model(session.to_onnx())


@pytest.mark.parametrize("fused", [False, True])
def test_ir_3_initializers_are_constants(fused):
    tail = "gate = Sigmoid(s) y = Mul(s, gate)" if fused else "y = Tanh(s)"
    model = parse(
        f"g (float[2,4] x, float[4] w) => (float[2,4] y) <float[4] w = {{1,2,3,4}}> "
        f"{{ v = Neg(w) s = Mul(x, v) {tail} }}",
        'ir_version: 3, opset_import: ["" : 8]',
    )
    assert [v.name for v in from_model(rewritten(model)).inputs] == ["x"]


def test_sequences_strings_and_unknown_ranks():
    model = parse("""g (float[] x, string[2] words) => (float[] y, string[4] twice) {
        same = Identity(x)  list = SequenceConstruct(same, x)  copy = Identity(list)
        y = ConcatFromSequence <axis = 0> (copy)
        w = Identity(words)  twice = Concat <axis = 0> (w, words) }""")
    session = graphdbg.open(model, inputs=X | {"words": np.array(["a", "é"])})
    assert session.check().exit_code == 0
    assert session.eval()["twice"].tolist() == ["a", "é", "a", "é"]


def test_bfloat16():
    x = graphdbg.value("x", "bf16", ["B", 4])
    session = graphdbg.open(graphdbg.build(x * 1 * graphdbg.sigmoid(x)))
    assert session.trace.rule_counts() == {"neutral_element": 1, "silu": 1}
    assert session.check().exit_code == 0


@pytest.mark.parametrize("name", ["mödel one.ONNX", "m.onnxtxt", "m.textproto", "m.json"])
def test_file_names_and_text_forms(tmp_path, name):
    graphdbg.open("layer_norm").export(tmp_path / name, 0)
    assert graphdbg.open(tmp_path / name).trace.rule_counts()["layer_norm"] == 1


LIGHT = sorted(Path(onnx.__file__).parent.glob("backend/test/data/light/*squeezenet.onnx"))


@pytest.mark.parametrize("path", LIGHT, ids=lambda path: path.stem)
def test_a_model_that_onnx_bundles(path):
    assert graphdbg.open(path).check().exit_code == 0


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "in" / "model.onnx"
    path.parent.mkdir()
    onnx.save(
        onnx.load(LLAMA), path, save_as_external_data=True, location="w.bin", size_threshold=0
    )
    return path


def test_external_data_stays_external(external, tmp_path):
    session = graphdbg.open(external)
    assert session.trace.rule_counts() == graphdbg.open("llama").trace.rule_counts()
    session.export(tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx.data").stat().st_size > 50_000
    feeds = {name: np.ones((1, 3), np.int64) for name in ("input_ids", "attention_mask")}
    assert_outputs_close(
        run_in_onnxruntime(tmp_path / "out.onnx", feeds), run_in_onnxruntime(LLAMA, feeds)
    )


def test_an_export_never_overwrites_the_model_or_its_weights(external, tmp_path):
    session = graphdbg.open(external)
    (tmp_path / "link.onnx").symlink_to(external)
    (tmp_path / "other.onnx.data").symlink_to(external.with_name("w.bin"))
    for target in (external, tmp_path / "link.onnx", tmp_path / "other.onnx"):
        with pytest.raises(GraphdbgError, match="is an input"):
            session.export(target)
    assert {p.name for p in tmp_path.iterdir()} == {"in", "link.onnx", "other.onnx.data"}


@pytest.mark.parametrize("kept", [None, 100])
def test_missing_or_short_external_data_still_shows_the_graph(external, kept):
    data = external.with_name("w.bin")
    data.write_bytes(data.read_bytes()[:kept]) if kept else data.unlink()
    session = graphdbg.open(external)
    assert session.trace.node_count(0) == 187
    with pytest.raises(GraphdbgError, match=r"w\.bin is (missing|truncated)"):
        session.check()


@pytest.mark.parametrize("location", ["../secret", "{secret}", "link"])
def test_external_data_cannot_leave_its_folder(external, tmp_path, location):
    (secret := tmp_path / "secret").write_bytes(bytes(1 << 20))
    external.with_name("link").symlink_to(secret)
    model = onnx.load(external, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(secret=secret)
    external.write_bytes(model.SerializeToString())
    with pytest.raises(GraphdbgError, match="outside the model's folder"):
        load_onnx(external)


def test_a_sparse_initializer():
    model = parse("g (float[2,4] x) => (float[2,4] y) { y = Add(x, w) }")
    values, indices = numpy_helper.from_array(np.float32([5]), "w"), np.int64([2])
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [4])
    model.graph.sparse_initializer.append(sparse)
    session = graphdbg.open(model, inputs=X)
    np.testing.assert_array_equal(session.eval()["y"], X["x"] + np.float32([0, 0, 5, 0]))
    assert list(session.to_onnx().graph.sparse_initializer) == [sparse]
