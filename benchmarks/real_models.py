"""Exports the real models that run.py needs: `python real_models.py FOLDER [NAME ...]`.

This needs torch, transformers and onnxscript, which graphdbg itself does not. SmolLM2-135M is
downloaded from the Hugging Face hub, and takes 540 MB.
"""

import sys
from functools import partial
from pathlib import Path

import torch
import transformers

sys.path.append(str(Path(__file__).resolve().parents[1] / "samples"))

from export import Flat, move_off_defaults

INPUTS = ["input_ids", "attention_mask"]
AXES = {0: "batch", 1: "seq"}
EXPORTERS = {
    "ts": {"dynamo": False, "opset_version": 17, "dynamic_axes": dict.fromkeys(INPUTS, AXES)},
    "dynamo": {"dynamo": True, "opset_version": 20, "dynamic_shapes": ((AXES, AXES),)},
}


def llama(layers, heads):
    config = transformers.LlamaConfig(
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=heads // 2,
        hidden_size=8 * heads,
        intermediate_size=16 * heads,
        vocab_size=96,
        initializer_range=0.2,
        use_cache=False,
    )
    move_off_defaults(model := transformers.LlamaForCausalLM(config))
    return model


def smollm2():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    return transformers.LlamaForCausalLM.from_pretrained(name, dtype=torch.float32, use_cache=False)


MODELS = {
    "llama_ts": partial(llama, 2, 4),
    "llama_32layers_ts": partial(llama, 32, 2),
    "llama_32layers_dynamo": partial(llama, 32, 2),
    "smollm2_135m_dynamo": smollm2,
}


@torch.no_grad()
def export(name, folder):
    torch.manual_seed(0)
    torch.onnx.export(
        Flat(MODELS[name](), INPUTS).eval(),
        (torch.randint(3, 96, (2, 7)), torch.ones(2, 7, dtype=torch.int64)),
        folder / f"{name}.onnx",
        input_names=INPUTS,
        output_names=["logits"],
        external_data=MODELS[name] is smollm2,
        **EXPORTERS[name.rpartition("_")[2]],
    )


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir(parents=True, exist_ok=True)
    for wanted in sys.argv[2:] or MODELS:
        export(wanted, target)
