"""Text in an ONNX file that is not UTF-8, as exporters in other locales write it.

ONNX is declared in proto2, which accepts such text and then hands it out as bytes.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import onnx
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError, Message


def parse_model(data: bytes) -> onnx.ModelProto:
    """The model in `data`. All its text is `str`, with a stray byte spelt out, as in `caf\\xe9`."""
    try:
        _strict_model().FromString(data)
    except DecodeError:
        model = onnx.ModelProto.FromString(data)
        _spell_out(model)
        return model
    return onnx.ModelProto.FromString(data)


@cache
def _strict_model() -> type[Message]:
    """ModelProto in proto3, whose parser checks text much faster than a walk in Python could."""
    descriptor = onnx.ModelProto.DESCRIPTOR
    file = descriptor_pb2.FileDescriptorProto.FromString(descriptor.file.serialized_pb)
    file.syntax = "proto3"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(descriptor.full_name))


def _spell_out(message: Any) -> None:
    for field, content in message.ListFields():
        if field.type == field.TYPE_MESSAGE:
            for child in [content] if isinstance(content, Message) else content:
                _spell_out(child)
        elif field.type == field.TYPE_STRING and isinstance(content, str | bytes):
            setattr(message, field.name, _text(content))
        elif field.type == field.TYPE_STRING:
            content[:] = [_text(item) for item in content]


def _text(content: str | bytes) -> str:
    return content if isinstance(content, str) else content.decode(errors="backslashreplace")
