"""What many tests share: the outside models, where they are present, and plain onnxruntime."""

from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from graphdbg.formats.onnx_writer import to_model
from graphdbg.graph import Graph

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
LLAMA = ROOT / "samples" / "llama.onnx"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is not there")


def shared(pattern, *, big=False):
    """Test parameters for the files under ../shared that match; none if the folder is absent."""
    paths = [p for p in sorted(SHARED.glob(pattern)) if big or "32layers" not in p.name]
    return [pytest.param(path, id=str(path.relative_to(SHARED))) for path in paths]


def tensors_beside(model, kind):
    """The "inputs" or "expected" arrays that come with a model."""
    with np.load(model.with_name(f"{model.name.partition('.')[0]}.{kind}.npz")) as arrays:
        return dict(arrays)


def model_from_text(text, opsets, ir_version=10):
    """A model from ONNX's text form, without its header. `opsets` are by domain."""
    imports = ", ".join(f'"{domain}": {version}' for domain, version in opsets.items())
    return onnx.parser.parse_model(f"<ir_version: {ir_version}, opset_import: [{imports}]> {text}")


def operator_counts(graph):
    return Counter(node.op.type for node in graph.nodes)


def run_in_onnxruntime(model, feeds):
    """Outputs by name of a graph, a message or a file, from one session with no optimisation."""
    model = to_model(model) if isinstance(model, Graph) else model
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def assert_outputs_close(actual, expected):
    assert actual.keys() == expected.keys()
    for name, wanted in expected.items():
        tolerance = 2e-2 if wanted.dtype == np.float16 else 1e-4
        assert (actual[name].dtype, actual[name].shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(actual[name], wanted, rtol=tolerance, atol=tolerance)
