"""A stranger's archive is safe to open: it is read, or refused with a reason."""

import contextlib
import gzip
import random
import re
import tarfile

import numpy as np
import pytest
from nnef_support import archive_of, document, folder_with, members_of, run

from graphdbg.errors import GraphdbgError
from graphdbg.formats.nnef import archive, is_nnef, load_nnef, save_nnef
from graphdbg.formats.nnef.operands import OPERATORS
from graphdbg.formats.onnx_writer import to_model
from graphdbg.graph import build, constant, op, value
from graphdbg.ops import Attention, RmsNorm

X = "x = external(shape = [2]);"


@pytest.fixture
def members(tmp_path):
    """The files of a small model with many kinds of statement."""
    x = value("x", "f32", [1, 2, 4, 4])
    y = op.Conv(x, constant(np.ones((2, 2, 1, 1), np.float32), name="w"))
    y = op.MaxPool(op.Pad(y, [0, 0, 1, 1] * 2), kernel_shape=[3, 3])[..., ::-1]
    y = op.Where(y > 0, RmsNorm(y, axes=(3,), epsilon=1e-5), Attention(y, y, x))
    y = op.Softmax(op.Reshape(op.Concat(y, x, axis=1), [8, 8]))
    save_nnef(build({"y": op.Gather(y @ op.Transpose(y), [1, 2])}), tmp_path / "seed.tar")
    return members_of(tmp_path / "seed.tar")


def reading(label):
    return document(f'{X} y = variable(label = "{label}", shape = [2, 2, 1, 1]);')


def test_every_kind_of_container_gives_the_same_model(members, tmp_path):
    folder = folder_with(tmp_path, "")
    for name, data in members.items():
        (folder / name).write_bytes(data)
    nested = {f"./top/{name}": data for name, data in members.items()}
    paths = [
        folder,
        folder / "graph.nnef",
        archive_of(tmp_path / "a.TAR", members),
        archive_of(tmp_path / "b é.tar.gz", nested, "w:gz"),
    ]
    x = np.arange(32, dtype=np.float32).reshape(1, 2, 4, 4)
    assert all(map(is_nnef, paths)) and not is_nnef(tmp_path)
    assert len({run(load_nnef(path), [x])[0].tobytes() for path in paths}) == 1
    assert folder / "w.dat" in load_nnef(folder).header.files


def test_a_label_cannot_reach_outside(members, tmp_path):
    (tmp_path / "secret.dat").write_bytes(members["w.dat"])
    with pytest.raises(GraphdbgError, match="reaches outside"):
        load_nnef(folder_with(tmp_path, reading("../secret")))
    with pytest.raises(GraphdbgError, match="is missing"):
        load_nnef(folder_with(tmp_path, reading(tmp_path / "secret")))
    folder = folder_with(tmp_path, reading("link"))
    (folder / "link.dat").symlink_to(tmp_path / "secret.dat")
    with pytest.raises(GraphdbgError, match="reaches outside"):
        load_nnef(folder)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"../evil": b""}, "reaches outside"),
        ({"/evil": b""}, "reaches outside"),
        ({"w.dat": "../secret.dat"}, "is a link"),
        ({"w.dat": b"junk"}, "not an NNEF tensor file"),
        ({"graph.quant": b'"y": zero_point_linear_quantize();'}, "quantised NNEF"),
        ({"n" * 5000: b""}, "a header claims"),
    ],
)
def test_a_hostile_member_is_refused(extra, message, members, tmp_path):
    with pytest.raises(GraphdbgError, match=message):
        load_nnef(archive_of(tmp_path / "model.tar", members | extra))


def test_a_tensor_that_claims_more_than_it_holds_is_refused(members, tmp_path):
    members["w.dat"] = members["w.dat"][:12] + b"\xff" * 16 + members["w.dat"][28:]
    with pytest.raises(GraphdbgError, match="truncated or damaged"):
        load_nnef(archive_of(tmp_path / "model.tar", members))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"hello", "no tar archive"),
        (gzip.compress(b"x" * 999, mtime=0)[:20], "truncated"),
    ],
)
def test_a_file_that_is_no_archive_is_refused(content, message, tmp_path):
    (tmp_path / "model.tgz").write_bytes(content)
    with pytest.raises(GraphdbgError, match=message):
        load_nnef(tmp_path / "model.tgz")


def test_an_archive_that_unpacks_without_end_meets_the_limit(tmp_path):
    header = tarfile.TarInfo("w.dat")
    header.size = 1 << 32
    path = tmp_path / "bomb.tgz"
    path.write_bytes(gzip.compress(header.tobuf()) + gzip.compress(bytes(1 << 22)) * 1024)
    with pytest.raises(GraphdbgError, match="unpacks past the limit"):
        load_nnef(path)


def test_too_many_members_meet_the_limit(members, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MOST_MEMBERS", 20)
    with pytest.raises(GraphdbgError, match="limit of 20 members"):
        load_nnef(archive_of(tmp_path / "model.tar", members | {str(n): b"" for n in range(20)}))


def fragment(name, term):
    return f"fragment {name}(x: tensor<scalar>) -> (y: tensor<scalar>) {{ y = {term}; }}\n"


DOUBLING = fragment("f0", "x") + "".join(fragment(f"f{n + 1}", f"f{n}(f{n}(x))") for n in range(40))


@pytest.mark.parametrize(
    ("fragments", "body", "message"),
    [
        (fragment("f", "f(x)"), "y = f(x);", "nests deeper"),
        (DOUBLING, "y = f40(x);", "expands past the limit"),
        ("", "a = [1];" + "a = [a, a];" * 60, "expands past the limit"),
        ("", "a = 3;" + "a = a * a;" * 60, "too large"),
        ("", "y = " + "[" * 5000 + "x" + "]" * 5000 + ";", "nests deeper"),
        ("", "y = " + "-" * 5000 + "x;", "nests deeper"),
        ("", "y = unstack(tile(x, repeats = [99999999]), axis = 0);", "the limit"),
    ],
    ids=[
        "recursion",
        "doubling calls",
        "doubling lists",
        "squares",
        "brackets",
        "signs",
        "unstack",
    ],
)
def test_a_text_that_grows_without_end_meets_a_limit(fragments, body, message, tmp_path):
    with pytest.raises(GraphdbgError, match=message):
        load_nnef(folder_with(tmp_path, document(X + body, fragments=fragments)))


def test_a_constant_of_terabytes_is_never_made(tmp_path):
    body = X + "y = constant(shape = [1000000, 1000000], value = [1.0]);"
    graph = load_nnef(folder_with(tmp_path, document(body)))
    save_nnef(graph, tmp_path / "again.tar")
    assert load_nnef(tmp_path / "again.tar").outputs[0].fact.size == 10**12


ODD_TERMS = [
    *"0 1 2 3 -1 -7 4294967296 99999999999999999999 0.5 1e99 -inf true x S".split(),
    *[
        "[]",
        "[0]",
        "[1]",
        "[-1]",
        "[0, 0]",
        "[1, 1]",
        "[2, 1]",
        "[x, x]",
        "[[1], 2]",
        "[(1, 1), (1, 1)]",
    ],
    *['""', '"f16"', '"constant"', '"abcd->ab"', "x > 0.0", "tract_core_shape_of(x)"],
]


def mutated_text(text, generator):
    tokens = re.findall(r'"[^"]*"|\[[^][]*\]|[\w.]+|\S', text)
    for _ in range(generator.randint(1, 3)):
        pool = generator.choice([tokens, ODD_TERMS, ODD_TERMS, sorted(OPERATORS), [""]])
        tokens[generator.randrange(len(tokens))] = generator.choice(pool)
    return " ".join(tokens).replace("- >", "->")


def random_call(generator):
    name = generator.choice(sorted(OPERATORS))
    parameters = OPERATORS[name].signature.parameters.values()
    fitting = {"Expr": ["x"], "int": ["0", "1", "2"], "bool": ["true", "false"], "float": ["0.5"]}

    def term(parameter):
        pool = fitting.get(parameter.annotation, ODD_TERMS)
        return generator.choice(pool if generator.random() < 0.8 else ODD_TERMS)

    arguments = [
        f"{p.name} = {term(p)}"
        for p in parameters
        if p.default is p.empty or generator.random() < 0.3
    ]
    shape = generator.choice(["[]", "[4]", "[2, 2]", "[S, 2, 0]", "[2, 2, 2, 2]", "[1, S, S, 4]"])
    return document(f"x = external(shape = {shape}); y = {name}({', '.join(arguments)});")


def mutated_bytes(data, generator):
    data = bytearray(data[: generator.choice([len(data), generator.randrange(1, len(data))])])
    for _ in range(generator.randint(1, 4)):
        data[generator.randrange(min(len(data), 600))] = generator.randrange(256)
    return bytes(data)


def fuzz(members, path, seeds):
    """How many of the damaged models were read. Any error but a GraphdbgError comes out."""
    accepted = 0
    for seed in seeds:
        generator, files = random.Random(seed), dict(members)
        if seed % 8 < 3:
            files["graph.nnef"] = mutated_text(files["graph.nnef"].decode(), generator).encode()
        elif seed % 8 < 6:
            files = {"graph.nnef": random_call(generator).encode()}
        elif seed % 8 == 6:
            name = generator.choice(sorted(files))
            files[name] = mutated_bytes(files[name], generator)
        archive_of(path, files, generator.choice(["w", "w:gz"]))
        if seed % 8 == 7:
            path.write_bytes(mutated_bytes(path.read_bytes(), generator))
        with contextlib.suppress(GraphdbgError):
            to_model(load_nnef(path))
            accepted += 1
    return accepted


def test_damaged_models_are_read_or_refused(members, tmp_path):
    assert 25 < fuzz(members, tmp_path / "fuzz.tgz", range(600)) < 300
