"""ONNX files, binary and text. A file of another kind gets an error that says what it is."""

from __future__ import annotations

import warnings
from contextlib import suppress
from pathlib import Path

import onnx
from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError

from graphdbg.errors import GraphdbgError
from graphdbg.formats.files import refuse_stream
from graphdbg.formats.stray_bytes import parse_model

_LARGEST_MESSAGE = 2**31 - 1

_OTHER_FILES = {
    b"version https://git-lfs": "a Git LFS pointer, not the model: fetch it with `git lfs pull`",
    b"PK\x03\x04": "a zip archive, such as a PyTorch checkpoint: export it with torch.onnx.export",
    b"\x80\x02": "a pickle, such as a PyTorch checkpoint: export it with torch.onnx.export",
    b"\x80\x04": "a pickle, such as a PyTorch checkpoint: export it with torch.onnx.export",
    b"GGUF": "a GGUF file, not an ONNX model",
    b"\x89HDF": "an HDF5 file, not an ONNX model",
    b"\x1f\x8b": "compressed with gzip: unpack it first",
    b"<!DOCTYPE": "a web page, not the model: download the raw file",
    b"<!doctype": "a web page, not the model: download the raw file",
}

_PARSE_ERRORS = (
    DecodeError,
    RecursionError,
    UnicodeDecodeError,
    json_format.ParseError,
    text_format.ParseError,
    onnx.parser.ParseError,
)


def text_format_of(path: Path) -> str | None:
    """ONNX's name for the text form that the extension of `path` stands for, if any."""
    name = onnx.serialization.registry.get_format_from_file_extension(path.suffix.lower())
    return None if name == "protobuf" else name


def read_model(path: Path) -> onnx.ModelProto:
    """The model in `path`, without its external data."""
    refuse_stream(path)
    try:
        if path.stat().st_size > _LARGEST_MESSAGE:
            raise GraphdbgError(
                f"{path} is over 2 GB, the most that one ONNX file can hold: "
                "save the model with external data"
            )
        data = path.read_bytes()
    except OSError as error:
        raise GraphdbgError(f"cannot read {path}: {error.strerror}") from None
    if not data:
        raise GraphdbgError(f"{path} is empty")
    for start, what in _OTHER_FILES.items():
        if data.startswith(start):
            raise GraphdbgError(f"{path} is {what}")
    form = text_format_of(path)
    try:
        model = parse_model(data) if form is None else _parse_text(data, form)
    except _PARSE_ERRORS as error:
        if form is None:
            raise GraphdbgError(f"{path} is truncated, damaged or not an ONNX model") from None
        detail = error.args[0].decode() if isinstance(error.args[0], bytes) else error
        line = " ".join(str(detail).split())
        raise GraphdbgError(f"{path} is not valid ONNX text: {line}") from None
    if not model.HasField("graph"):
        raise GraphdbgError(f"{path} is truncated or not an ONNX model: it holds no graph")
    if not model.opset_import:
        raise GraphdbgError(f"{path} is truncated or damaged: it names no opset")
    return model


def serialized(model: onnx.ModelProto, path: Path) -> bytes:
    """`model` in the form that the extension of `path` asks for."""
    if (form := text_format_of(path)) is None:
        return bytes(model.SerializeToString())
    # ONNX's own syntax prints "..." for data that it cannot spell, and skips sparse initializers.
    with suppress(*_PARSE_ERRORS), warnings.catch_warnings(action="ignore"):
        text: bytes = onnx.serialization.registry.get(form).serialize_proto(model)
        if _parse_text(text, form).graph.sparse_initializer == model.graph.sparse_initializer:
            return text
    raise GraphdbgError(f"{path.suffix} cannot hold all of this model: write .onnx instead")


def _parse_text(data: bytes, form: str) -> onnx.ModelProto:
    with warnings.catch_warnings(action="ignore"):  # ONNX calls one form experimental.
        serializer = onnx.serialization.registry.get(form)
        return serializer.deserialize_proto(data.decode("utf-8-sig"), onnx.ModelProto())
