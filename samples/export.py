"""Makes llama.onnx and resnet.onnx: `python export.py FOLDER`.

They are transformers' architectures with tiny random weights, through PyTorch's two exporters.
This needs torch, transformers and onnxscript, which graphdbg itself does not.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import onnx
import torch
import transformers


class Flat(torch.nn.Module):  # type: ignore[misc]
    """Takes tensors by position and gives the logits, as the exporters need."""

    def __init__(self, model: Any, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *tensors: Any) -> tuple[Any]:
        return (self.model(**dict(zip(self.names, tensors, strict=True)))["logits"],)


def move_off_defaults(model: Any) -> None:
    """Scales of 1 and biases of 0 would hide a rewrite that loses them."""
    for name, tensor in [*model.named_parameters(), *model.named_buffers()]:
        if tensor.ndim == 1 and name.endswith("running_var"):
            tensor.uniform_(0.5, 1.5)
        elif tensor.ndim == 1 and name.endswith(("weight", "bias", "running_mean")):
            tensor.add_(torch.randn_like(tensor) * 0.2)


def export(model: Any, inputs: dict[str, Any], path: Path, **options: Any) -> None:
    flat, names = Flat(model, list(inputs)).eval(), list(inputs)
    tensors = tuple(inputs.values())
    torch.onnx.export(flat, tensors, path, input_names=names, output_names=["logits"], **options)
    exported = onnx.load(path)
    for node in exported.graph.node:
        # Stack traces name files of the machine that ran this.
        for entry in [e for e in node.metadata_props if e.key.endswith("stack_trace")]:
            node.metadata_props.remove(entry)
    onnx.save(exported, path)


def llama(path: Path) -> None:
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "vocab_size": 96}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 64}
    config = transformers.LlamaConfig(
        **sizes, **heads, initializer_range=0.2, pad_token_id=0, use_cache=False
    )
    move_off_defaults(model := transformers.LlamaForCausalLM(config))
    mask = torch.ones(2, 7, dtype=torch.int64)
    mask[-1, -2:] = 0
    inputs = {"input_ids": torch.randint(3, 96, (2, 7)), "attention_mask": mask}
    axes = {0: "batch", 1: "seq"}
    export(model, inputs, path, dynamo=True, external_data=False, dynamic_shapes=((axes, axes),))


def resnet(path: Path) -> None:
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[16, 32], depths=[1, 2], layer_type="basic", num_labels=10
    )
    move_off_defaults(model := transformers.ResNetForImageClassification(config))
    axes = {"pixel_values": {0: "batch"}, "logits": {0: "batch"}}
    options = {"dynamo": False, "opset_version": 17, "do_constant_folding": False}
    export(model, {"pixel_values": torch.randn(2, 3, 32, 32)}, path, dynamic_axes=axes, **options)


if __name__ == "__main__":
    for make in (llama, resnet):
        torch.manual_seed(0)
        with torch.no_grad():
            make(Path(sys.argv[1], f"{make.__name__}.onnx"))
