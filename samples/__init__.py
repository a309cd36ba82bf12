"""The sample models: two real exports, and a tiny graph for each rule, under the rule's name."""

from __future__ import annotations

from collections.abc import Callable
from importlib import resources
from typing import NamedTuple

from graphdbg.samples.tiny import TINY

from graphdbg.formats.onnx_reader import load_onnx
from graphdbg.graph import Expr, Graph, build


class Sample(NamedTuple):
    description: str
    load: Callable[[], Graph]


def _export(name: str, description: str) -> Sample:
    def load() -> Graph:
        with resources.as_file(resources.files(__name__) / f"{name}.onnx") as path:
            return load_onnx(path)

    return Sample(description, load)


def _built(name: str, outputs: Callable[[], Expr | Graph]) -> Sample:
    def load() -> Graph:
        made = outputs()
        return made if isinstance(made, Graph) else build({"y": made}, name=name)

    return Sample(outputs.__doc__ or "", load)


SAMPLES = {
    "llama": _export("llama", "A two-layer Llama with random weights, from PyTorch's exporter."),
    "resnet": _export("resnet", "A small ResNet with random weights, its BatchNorms not folded."),
    **{name: _built(name, outputs) for name, outputs in TINY.items()},
}
