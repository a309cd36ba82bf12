"""NNEF files made by hand, and tract as the judge of what they mean."""

import io
import tarfile

import numpy as np
import pytest
from support import assert_outputs_close

from graphdbg.evaluate.evaluator import Evaluator
from graphdbg.graph.dims import substitute

HEAD = (
    "version 1.0;\n"
    "extension tract_registry tract_core;\n"
    "extension tract_registry tract_transformers;\n"
)


def document(body, *, fragments="", ports="(x) -> (y)"):
    return f"{HEAD}{fragments}\ngraph g{ports} {{\n{body}\n}}\n"


def folder_with(tmp_path, text):
    folder = tmp_path / "model"
    folder.mkdir(exist_ok=True)
    (folder / "graph.nnef").write_text(text)
    return folder


def archive_of(path, members, mode="w"):
    """`members` maps a name to its bytes, or to the text of a symbolic link."""
    with tarfile.open(path, mode) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, content
                archive.addfile(entry)
            else:
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    return path


def members_of(path):
    with tarfile.open(path) as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive}


def text_of(path):
    return members_of(path)["graph.nnef"].decode()


def tract_nnef():
    return pytest.importorskip("tract").nnef().with_tract_transformers()


def run_in_tract(path, arrays):
    runnable = tract_nnef().load(path).into_runnable()
    return [tensor.to_numpy() for tensor in runnable.run(list(arrays))]


def run(graph, arrays):
    names = [value.name for value in graph.inputs if not value.default]
    return list(Evaluator(graph, dict(zip(names, arrays, strict=True))).get_all(graph.outputs))


def assert_close(actual, expected):
    assert_outputs_close(dict(enumerate(actual)), dict(enumerate(expected)))


def random_arrays(graph, sizes=None):
    generator = np.random.default_rng(0)
    shapes = ([substitute(dim, sizes or {}) for dim in value.shape] for value in graph.inputs)
    return [
        np.asarray(generator.normal(size=shape) * (1 if value.dtype.is_float else 5)).astype(
            value.dtype.numpy
        )
        for value, shape in zip(graph.inputs, shapes, strict=True)
    ]
