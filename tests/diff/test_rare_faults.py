"""Faults that no general probe meets, and sound changes that look like them."""

import re

import numpy as np
import onnx
import pytest
from diff_support import judged, parsed

from graphdbg.evaluate import Verdict, make_repro

FLOATS = "(float[B,S,4] x) => (float[B,S,4] y)"
TOKENS = "(int64[B,S] x) => (float[B,S,4] y)"
WHOLE = "(int64[B,8] x) => (int64[B,8] y)"
IMAGES = "(float[batch,1,height,width] x) => (float[batch,1,?,?] y)"
CACHED = "(float[B,S,4] x, float[B,P,4] past) => (float[?,?,?] y)"
CONSTANTS = (
    "int64 zero = {0}, int64 one = {1}, int64 c64 = {64}, "
    "int64[1] second = {1}, int64[1] third = {2}, "
    "float half = {0.5}, float low = {-1e4}, float high = {1e4}"
)
LENGTH = "s = Shape(x); n = Gather(s, one); p = Range(zero, n, one);"
BRANCHES = """y = If(c) <then_branch = t() => (float[B,S,4] a) { a = [Abs|Relu](x) },
    else_branch = e() => (float[B,S,4] b) { b = Neg(x) }>"""

TABLE = np.random.default_rng(0).standard_normal((1000, 4), np.float32)
TABLES = {
    "table": TABLE,
    "edited": np.where(np.arange(1000)[:, None] == 777, 0, TABLE),
    "last": np.where(np.arange(1000)[:, None] == 999, 0, TABLE),
    "short": TABLE[:300],
}


def pair(text, signature):
    """The two models that `text` spells: it has [old|new] wherever they differ."""
    for side in (1, 2):
        body = re.sub(r"\[([^][|]*)\|([^][|]*)\]", rf"\{side}", text)
        model = parsed(body, signature, CONSTANTS, opset=20)
        tables = (onnx.numpy_helper.from_array(table, name) for name, table in TABLES.items())
        model.graph.initializer.extend(tables)
        yield model


@pytest.mark.parametrize(
    ("text", "signature", "probe"),
    [
        ("y = Gather([table|edited], x)", TOKENS, "integers near 777"),
        (LENGTH + "e = Gather([table|edited], p); y = Add(x, e)", FLOATS, "longer than 777"),
        (LENGTH + "e = Gather([table|last], p); y = Add(x, e)", FLOATS, "longer than 999"),
        (LENGTH + "e = Gather([table|short], p); y = Add(x, e)", FLOATS, "longer than 300"),
        (LENGTH + "[|q = Min(p, c64)] e = Gather(table, [p|q]); y = Add(x, e)", FLOATS, "longer"),
        ("y = [Clip(x, low, high)|Identity(x)]", FLOATS, "values near -10000"),
        ("g = [Greater|GreaterOrEqual](x, half); y = Cast<to=1>(g)", FLOATS, "values near 0.5"),
        ("g = Greater(x, high); t = [Neg|Abs](x); y = Where(g, t, x)", FLOATS, "values near 10000"),
        ("[y = Round(x)|h = Add(x, half); y = Floor(h)]", FLOATS, "values near 0.5"),
        ("[y = Identity(x)|f = Cast<to=1>(x); y = Cast<to=7>(f)]", WHOLE, "integers near"),
        ("y = [Abs|Identity](x)", "(int64 x) => (int64 y)", "integers near -1"),
        ("y = [Or|And](a, b)", "(bool a, bool b) => (bool y)", "mixed flags"),
        (LENGTH + "c = Greater(n, c64);" + BRANCHES, FLOATS, "longer than"),
        ("y = MaxPool<kernel_shape=[2,2], strides=[2,2], ceil_mode=[1|0]>(x)", IMAGES, "odd sizes"),
        (
            "n = Shape<start=1, end=2>(past); [|m = Max(n, second)]"
            "y = Slice(x, [n|m], third, second)",
            CACHED,
            "empty cache",
        ),
    ],
)
def test_a_rare_fault_is_exposed_and_its_repro_shows_it(text, signature, probe):
    _, report, bad = judged(*pair(text, signature))
    assert any(name.startswith(probe) for name in report.result(bad.index).exposed_by)
    assert make_repro(report).in_onnxruntime(report.limit)


@pytest.mark.parametrize(
    ("text", "signature"),
    [
        ("[m = Max(x, low); y = Min(m, high)|y = Clip(x, low, high)]", FLOATS),
        ("t = Tanh(x); y = [Clip(t, low, high)|Identity(t)]", FLOATS),
        (
            "l = Constant<value=float16 {64511}>(); y = [Max(x, l)|Identity(x)]",
            "(float16[B,8] x) => (float16[B,8] y)",
        ),
        ("[|i = Cast<to=6>(x)] y = Gather(table, [x|i])", TOKENS),
        ("[l = Less(x, c64); g = Not(l)|g = GreaterOrEqual(x, c64)] y = Cast<to=7>(g)", WHOLE),
    ],
)
def test_a_lead_that_comes_to_nothing_raises_no_alarm(text, signature):
    _, report, _ = judged(*pair(text, signature))
    assert report.exit_code == 0 and report.results


@pytest.mark.parametrize(("new", "verdict"), [("Relu(x)", "unchecked"), ("Max(x, x)", "same")])
def test_a_branch_that_no_probe_takes_is_good_only_if_it_agrees(new, verdict):
    never = "t = Tanh(x); m = ReduceMax<keepdims=0>(t); c = Greater(m, high);"
    text = never + BRANCHES.replace("[Abs|Relu](x)", f"[Identity(x)|{new}]")
    _, report, _ = judged(*pair(text, FLOATS))
    assert [result.verdict for result in report.results] == [Verdict(verdict)]


@pytest.mark.parametrize(
    ("new", "exit_code"),
    [
        ("a = Add(x, m); y = Softmax(a)", 0),
        ("a = Add(x, m); s = Softmax(a); y = Mul(s, seen)", 1),
    ],
)
def test_rows_that_are_all_masked_differ_by_a_fault_but_not_by_rounding(new, exit_code):
    signature = "(float16[B,S,S] x, int64[B,S] mask) => (float16[B,S,S] y)"
    causal = (
        "c = Cast<to=10>(mask); u = Unsqueeze(c, second); n = Shape(x); e = Expand(u, n);"
        "seen = Trilu<upper=0>(e); k = Cast<to=9>(seen); z = CastLike(zero, x);"
        "l = CastLike(low, x); m = Where(k, z, l);"
    )
    old = "f = Cast<to=1>(x); g = Cast<to=1>(m); a = Add(f, g); s = Softmax(a); y = Cast<to=10>(s)"
    _, report, _ = judged(*pair(f"{causal} [{old}|{new}]", signature))
    assert report.exit_code == exit_code
