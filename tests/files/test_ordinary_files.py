"""Each kind of model that people bring goes through every command."""

import os
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from files_support import SILU, assert_every_command_works, assert_refused, parse, run, write
from onnx import helper, numpy_helper

import graphdbg

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
WITH_ML = '"" : 18, "ai.onnx.ml" : 3'
GATED = "s = Sigmoid(a) m = Mul(a, s)"


def quantised():
    model = parse(f"""(float[2,64] x) => (int4[2,64] y) <float scale = {{0.1}}> {{
        d = DequantizeLinear(w, scale)  a = MatMul(x, d)  {GATED}
        y = QuantizeLinear <output_dtype = 22> (m, scale) }}""")
    weights = np.random.default_rng(0).integers(-8, 8, (64, 64)).astype(ml_dtypes.int4)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    return model


MODELS = {
    "IR 3": parse(SILU, '"" : 7', ir=3),
    "a future opset": parse(SILU, f'"" : {onnx.defs.onnx_opset_version() + 1}', onnx.IR_VERSION),
    "an unknown rank": parse(SILU.replace("2,3", "")),
    "bfloat16": parse(SILU.replace("float", "bfloat16")),
    "float8": parse(f"""(float8e4m3fn[3] x) => (float8e4m3fn[3] y) {{
        a = Cast <to = 1> (x)  {GATED}  y = Cast <to = 17> (m) }}"""),
    "int4": quantised(),
    "an input as output": parse(f"(float[2] a) => (float[2] m, float[2] a) {{ {GATED} }}"),
    "strings": parse(f"""(string[N] x, float[2] a) => (string[N] y, float[2] m) {{
        same = Identity(x)  y = StringConcat(same, x)  {GATED} }}"""),
    "a sequence": parse(f"""(seq(float[2]) x) => (seq(float[2]) y) {{
        same = Identity(x)  a = SequenceAt(same, first)  {GATED}  y = SequenceInsert(same, m)
        first = Constant <value_int = 0> () }}"""),
    "an optional": parse(f"""(optional(float[2]) x) => (optional(float[2]) y) {{
        same = Identity(x)  a = OptionalGetElement(same)  {GATED}  y = Optional(m) }}"""),
    "maps": parse(
        f"""(map(string, float[]) x) => (seq(map(int64, float[])) y) {{
        a = ai.onnx.ml.DictVectorizer <string_vocabulary = ["p", "q"]> (x)  {GATED}
        y = ai.onnx.ml.ZipMap <classlabels_int64s = [0, 1]> (m) }}""",
        WITH_ML,
    ),
}


@pytest.mark.parametrize("kind", MODELS)
def test_every_command_takes(kind):
    write(MODELS[kind])
    assert_every_command_works()


def test_text_that_is_not_utf_8_is_spelt_out():
    model = parse(
        "(float[cafQ] x) => (float[cafQ] y) { [cafQ] cafQ = Sigmoid(x) y = Mul(x, cafQ) }"
    )
    model.doc_string = "cafQ"
    Path("model.onnx").write_bytes(model.SerializeToString().replace(b"cafQ", b"caf\xe9"))
    assert_every_command_works()
    assert onnx.load("out.onnx").doc_string == r"caf\xe9"


def test_a_file_name_that_is_not_utf_8():
    write(parse(SILU), name := os.fsdecode(b"caf\xe9.onnx"))
    assert run("export -o out.gdbg", name)[0] == run("check out.gdbg")[0] == 0


def test_the_links_of_a_download_cache():
    Path("blobs").mkdir()
    onnx.save(quantised(), "blobs/1a", save_as_external_data=True, location="model.onnx_data")
    Path("blobs/model.onnx_data").rename("blobs/2b")
    Path("snapshot").mkdir()
    Path("snapshot/model.onnx").symlink_to("../blobs/1a")
    Path("snapshot/model.onnx_data").symlink_to("../blobs/2b")
    os.chdir("snapshot")
    assert_every_command_works()
    assert run("check model.onnx --with onnxruntime")[0] == 0


def test_weights_of_over_2_gb():
    model = parse(f"(int64[2] x) => (float[2,1024] m) {{ a = Gather(table, x) {GATED} }}")
    rows, last_row = 600_000, np.arange(1024, dtype=np.float32)
    table = model.graph.initializer.add(name="table", data_type=1, dims=[rows, 1024])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    write(model)
    with Path("table.bin").open("wb") as sparse:
        sparse.seek((rows - 1) * last_row.nbytes)
        sparse.write(last_row)
    session = graphdbg.open("model.onnx", inputs={"x": np.array([0, rows - 1])})
    np.testing.assert_array_equal(session.eval(0, ["a"])["a"][1], last_row)
    assert session.check().exit_code == 0


@pytest.mark.parametrize("name", ["shufflenet", "inception_v1"])
def test_a_bundled_model_is_exported(name):
    assert run("export -o out.onnx", str(LIGHT / f"light_{name}.onnx"))[0] == 0
    onnx.checker.check_model("out.onnx", full_check=True)


def test_onnxruntime_folds_the_constants_of_ir_3():
    text = """(float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> {
        v = Neg(w)  y = Mul(x, v) }"""
    write(parse(text, '"" : 8', ir=3))
    session = graphdbg.open("model.onnx", tool="onnxruntime")
    assert (session.trace.node_count(), session.check().exit_code) == (1, 0)


def sparse():
    model = parse("(float[4] x) => (float[4] y) { y = Add(x, w) }")
    values, indices = numpy_helper.from_array(np.float32([5]), "w"), np.int64([2])
    tensor = helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [4])
    model.graph.sparse_initializer.append(tensor)
    return model


@pytest.mark.parametrize("make", [quantised, sparse])
def test_a_text_form_never_drops_a_constant(make):
    write(make())
    assert_refused("export model.onnx -o out.onnxtxt", "cannot hold all of this model")
    assert not Path("out.onnxtxt").exists()
    assert run("export model.onnx -o out.json")[0] == run("check model.onnx out.json")[0] == 0


def test_onnxruntime_says_why_it_cannot_load_a_model():
    write(parse(SILU, ir=onnx.IR_VERSION + 1))
    assert_refused("steps model.onnx --with onnxruntime", "model: Unsupported model IR version")
