"""A PyTorch network as ONNX graphs, in float32 and in int8."""

import base64
import copy
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx.numpy_helper import from_array, to_array
from onnxruntime import quantization
from torch import nn

from roofdiff.imagery.pixels import Image
from roofdiff.inference.description import GRAPH_OUTPUTS, Description
from roofdiff.inference.layer_check import layer_picture
from roofdiff.inference.maps import Probabilities
from roofdiff.inference.model import Model, as_batch
from roofdiff.training.data.sampling import Batches
from roofdiff.training.export.deployed import Deployed, TorchPredictor
from roofdiff.training.export.rounding import rounded

CALIBRATION_BATCHES = 16
MAX_EXPORT_ERROR = 1e-3  # in probability
# Attention and gates span ranges that eight bits cannot hold.
KEPT_IN_FLOAT = {
    *("Gelu", "Gemm", "LayerNormalization", "MatMul", "Mul", "Sigmoid", "Softmax", "Split", "Tanh")
}

Images = tuple[Image, Image]  # before, after


def calibration_samples(batches: Batches, local: bool, layers: bool = False) -> Iterator[Images]:
    """Yield each training batch as one tall image, or as single crops for a network that pools.

    With `layers`, the picture of a footprint layer takes the place of the earlier image.
    """
    for batch in map(batches.batch, range(CALIBRATION_BATCHES)):
        before, after = batch.images.transpose(0, 1).numpy()
        if layers and batch.check:
            before = layer_picture(batch.check.layer[:, 0].numpy() > 0)
        if local:
            yield np.concatenate(before), np.concatenate(after)
        else:
            yield from zip(before[:2], after[:2], strict=True)


def in_float(
    network: nn.Module, description: Description, samples: list[Images], path: Path
) -> tuple[onnx.ModelProto, float]:
    """Return the float32 graph and its largest difference from PyTorch. Overwrites `path`."""
    outputs = [*description.outputs, *["features"] * description.features]
    graph = as_onnx(network, outputs, description.input_size)
    model, reference = saved(graph, description, path), TorchPredictor(network, description)
    error = max(_difference(model(*pair), reference(*pair)) for pair in samples[:4])
    if not error <= MAX_EXPORT_ERROR:
        raise RuntimeError(f"The exported model differs from PyTorch by {error:.2g}")
    return graph, error


def exported(
    network: nn.Module, description: Description, samples: list[Images], path: Path
) -> Model:
    """Write the network in the description's precision, and return it loaded."""
    graph, _ = in_float(network, description, samples, path)
    graph = in_int8(graph, samples, path) if description.precision == "int8" else graph
    return saved(graph, description, path)


def saved(graph: onnx.ModelProto, description: Description, path: Path) -> Model:
    """Write a model file, and load it as `detect` would."""
    _set_metadata(graph, description.as_metadata())
    onnx.save(graph, path)
    return Model.load(path)


def pack(graph: onnx.ModelProto, key: str, inner: Model) -> None:
    """Put another model's file into the graph's metadata."""
    _set_metadata(graph, {key: base64.b64encode(inner.graph).decode()})


def _set_metadata(graph: onnx.ModelProto, entries: dict[str, str]) -> None:
    onnx.helper.set_model_props(graph, {e.key: e.value for e in graph.metadata_props} | entries)


def as_onnx(network: nn.Module, outputs: Sequence[str], side: int | None = None) -> onnx.ModelProto:
    """Return an ONNX graph for images of any size, or only for squares of `side` pixels."""
    before, after = torch.zeros((2, 1, 3, side or 128, side or 128), dtype=torch.uint8).unbind()
    # Tracing with symbolic sizes takes three times as long, and a size-free network can do without.
    sides, size_free = {2: "height", 3: "width"}, not side and getattr(network, "size_free", False)
    program = torch.onnx.export(
        Deployed(network, outputs).eval(),
        (before.clone(), after.clone()),
        output_names=[GRAPH_OUTPUTS.get(name, name) for name in outputs],
        dynamic_shapes=None if side or size_free else (sides, sides),
        opset_version=20,
        verbose=False,
    )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    if size_free:
        del graph.value_info[:]
        for value in (*graph.input, *graph.output):
            for axis, name in sides.items():
                own = f"{name} of features" if value.name == "features" else name
                value.type.tensor_type.shape.dim[axis].dim_param = own
    values = *graph.input, *graph.output, *graph.value_info, *graph.initializer
    for subset in (graph, *graph.node, *values):
        del subset.metadata_props[:]  # stack traces, with the paths of this computer
    return model


def in_int8(graph: onnx.ModelProto, samples: list[Images], path: Path) -> onnx.ModelProto:
    """Return the graph in static int8, except its output convolutions. Overwrites `path`."""

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        remaining = ({"before": as_batch(a), "after": as_batch(b)} for a, b in samples)

        def get_next(self) -> dict[str, NDArray[np.uint8]] | None:
            return next(self.remaining, None)

    body = _before_a_convolution(graph.graph.node)
    onnx.save(_with_rounded_weights(graph, body), path)
    quantization.quantize_static(
        path,
        path,
        Reader(),
        nodes_to_quantize=[node.name for node in body if node.op_type not in KEPT_IN_FLOAT],
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        reduce_range=True,  # 8-bit weights can overflow on x86 processors without VNNI
        # The mean of the batches' ranges ignores rare extremes, which would coarsen every step.
        extra_options={"CalibMovingAverage": True},
    )
    return onnx.load(path)


def _with_rounded_weights(graph: onnx.ModelProto, nodes: list[onnx.NodeProto]) -> onnx.ModelProto:
    graph, names = copy.deepcopy(graph), {n.input[1] for n in nodes if n.op_type == "Conv"}
    for weights in (one for one in graph.graph.initializer if one.name in names):
        weights.CopyFrom(from_array(rounded(to_array(weights)), weights.name))
    return graph


def _before_a_convolution(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Return the nodes, from the first convolution on, whose results reach a convolution."""
    first = next((i for i, node in enumerate(nodes) if node.op_type == "Conv"), len(nodes))
    body, needed = [], set[str]()
    for node in reversed(nodes[first:]):
        if feeds := not needed.isdisjoint(node.output):
            body.append(node)
        if feeds or node.op_type == "Conv":
            needed.update(node.input)
    return body


def _difference(ours: Probabilities, theirs: Probabilities) -> float:
    return float(
        np.max([np.abs(a - theirs.named()[name]).max() for name, a in ours.named().items()])
    )


@contextmanager
def quiet() -> Iterator[None]:
    """Silence the exporter's and the quantiser's warnings, which users cannot act on."""
    earlier = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(earlier)
