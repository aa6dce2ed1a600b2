import numpy as np
import pytest
import torch
from onnx import numpy_helper

from roofdiff.networks.registry import build
from roofdiff.training.export.graphs import as_onnx, in_int8, quiet
from roofdiff.training.export.rounding import STEPS, rounded


@pytest.mark.parametrize(("side", "summed"), [(3, (2, 3)), (1, (1, 2, 3))])
def test_the_errors_of_a_kernel_cancel(side, summed):
    weights = np.random.default_rng(0).normal(size=(8, 32, side, side)).astype(np.float32)
    step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True) / STEPS
    errors = (rounded(weights) - weights) / step
    assert np.abs(errors).max() < 1
    assert np.abs(errors.sum(axis=summed)).max() < 0.501


def test_a_dead_filter_stays_zero():
    assert not rounded(np.zeros((2, 4, 3, 3), np.float32)).any()


def test_the_int8_graph_holds_these_very_weights(tmp_path):
    torch.manual_seed(0)
    image = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    with quiet():
        graph = as_onnx(build("roofnet", False, {"roofs": False}), ["change"])
        int8 = in_int8(graph, [(image, image[::-1])], tmp_path / "scratch.onnx")
    floats, stored = (
        {one.name: numpy_helper.to_array(one) for one in g.graph.initializer} for g in (graph, int8)
    )
    name = next(node for node in graph.graph.node if node.op_type == "Conv").input[1]
    weights = stored[f"{name}_quantized"] * stored[f"{name}_scale"][:, None, None, None]
    assert np.allclose(weights, rounded(floats[name]), atol=1e-6)
    assert not np.allclose(weights, floats[name], atol=1e-6)
