"""Small pairs of models whose tensors are known, and the inspector open on them."""

from contextlib import asynccontextmanager

import numpy as np
import onnx
from onnx import helper, numpy_helper
from support import model_from_text
from tui_support import SMALL, debugging


def saved(path, model):
    onnx.save(model_from_text(model, {"": 21}), path)
    return path


def giving(path, array):
    """A model whose output `y` is `array`."""
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    output = helper.make_tensor_value_info("y", kind, [None] * array.ndim)
    node, weight = helper.make_node("Identity", ["w"], ["y"]), numpy_helper.from_array(array, "w")
    graph = helper.make_graph([node], "giving", [], [output], [weight])
    opsets = [helper.make_opsetid("", 21)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path


@asynccontextmanager
async def inspecting(*models, size=SMALL, keys=("end",), **options):
    async with debugging(*models, size=size, **options) as user:
        await user.press(*keys, "i")
        await settled(user)
        yield user


def comparing(folder, before, after, **options):
    pair = giving(folder / "a.onnx", before), giving(folder / "b.onnx", after)
    return inspecting(*pair, keys=("home", "n"), **options)


async def settled(user):
    await user.settle()
    await user.press()


def one_bad_head():
    """Attention scores under a causal mask. Head 2 is off, and most of all at [1,2,9,4]."""
    scores = np.random.default_rng(0).normal(size=(2, 4, 12, 12)).astype(np.float32)
    before = np.where(np.tri(12, dtype=bool), scores, np.finfo(np.float32).min)
    after = before.copy()
    after[:, 2] += np.tri(12, dtype=np.float32) / 8
    before[1, 2, 9, 4], after[1, 2, 9, 4] = 0.25, 2.5
    return before, after


QUANTISED = """
    model (float[2,3] x) => (float[2,3] y) <float scale = {0.5}, int8 zero = {10}> {
        q = QuantizeLinear(x, scale, zero)
        y = DequantizeLinear(q, scale, zero)
    }"""
SEQUENCE = """
    model (float[2,3] x) => (float[4,3] y) {
        twice = Add(x, x)
        both = SequenceConstruct(x, twice)
        y = ConcatFromSequence <axis = 0> (both)
    }"""
X = {"x": np.float32([[1, 2, 3], [-4, 5, 30]])}
