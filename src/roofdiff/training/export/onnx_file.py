"""A trained network to one ONNX file, in int8 where that costs no accuracy."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import mean

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnxruntime import quantization
from torch import nn

from roofdiff._support.parallel import usable_cores
from roofdiff.imagery.pixels import Image
from roofdiff.inference.description import Description
from roofdiff.inference.model import Model, as_batch
from roofdiff.scoring.counts import PixelCounts
from roofdiff.training.data.corpus import Part
from roofdiff.training.data.sampling import Batches
from roofdiff.training.export.deployed import Deployed, TorchPredictor
from roofdiff.training.first_look import with_look
from roofdiff.training.validation import count

CALIBRATION_BATCHES = 16
MAX_INT8_COST = 0.003  # in F1
MAX_EXPORT_ERROR = 1e-3  # in probability
# Attention and gates span ranges that eight bits cannot hold.
KEPT_IN_FLOAT = {
    *("Gelu", "Gemm", "LayerNormalization", "MatMul", "Mul", "Sigmoid", "Softmax", "Split", "Tanh")
}

Images = tuple[Image, Image]  # before, after


def export(
    network: nn.Module,
    description: Description,
    batches: Batches,
    parts: list[Part],
    path: Path,
    parent_f1: list[float] | None,
    look: Model | None,
) -> Description:
    """Write the model, and return its description with the scores that were measured on it."""
    samples = list(_calibration_samples(batches, description.local))
    with _quiet():
        graphs = {"float32": as_onnx(network)}
        models = {"float32": _saved(graphs["float32"], description, path)}
        error = _largest_error(models["float32"], TorchPredictor(network, description), samples[:4])
        if not error <= MAX_EXPORT_ERROR:
            raise RuntimeError(f"The exported model differs from PyTorch by {error:.2g}")
        graphs["int8"] = _quantised(path, samples)
        models["int8"] = _saved(graphs["int8"], description, path)

    def counted(model: Model) -> list[PixelCounts]:
        return [part[0] for part in count(model, parts, [description.threshold], usable_cores())]

    counts = {precision: counted(model) for precision, model in models.items()}
    f1 = {precision: [part.f1 for part in found] for precision, found in counts.items()}
    precision = "int8" if mean(f1["float32"]) - mean(f1["int8"]) <= MAX_INT8_COST else "float32"
    if parent_f1:
        f1["before"] = parent_f1
    scores = [
        {
            "data": part.name,
            "split": "val",
            "pairs": len(part.val),
            "f1": dict(zip(f1, row, strict=True)),
        }
        for part, *row in zip((part for part in parts if part.val), *f1.values(), strict=True)
    ]
    training = description.training | {"export_error": error}
    description = description.model_copy(
        update={"precision": precision, "scores": scores, "training": training}
    )
    metadata: dict[str, str] = {}
    if look:
        both = zip(counts[precision], counted(replace(models[precision], look=look)), strict=True)
        cost = mean(alone.recall - screened.recall for alone, screened in both)
        description, metadata = with_look(description, look, cost)
    _saved(graphs[precision], description, path, **metadata)
    return description


def as_onnx(network: nn.Module) -> onnx.ModelProto:
    before, after = torch.zeros((2, 1, 3, 128, 128), dtype=torch.uint8).unbind()
    sides = {2: "height", 3: "width"}
    program = torch.onnx.export(
        Deployed(network).eval(),
        (before.clone(), after.clone()),
        output_names=["probabilities"],
        dynamic_shapes=(sides, sides),
        opset_version=20,
        verbose=False,
    )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    values = *graph.input, *graph.output, *graph.value_info, *graph.initializer
    for part in (graph, *graph.node, *values):
        del part.metadata_props[:]  # stack traces, with the paths of this computer
    return model


def _quantised(path: Path, samples: list[Images]) -> onnx.ModelProto:
    """Static int8 from the first convolution up to the last; logits stay in float."""

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        remaining = ({"before": as_batch(a), "after": as_batch(b)} for a, b in samples)

        def get_next(self) -> dict[str, NDArray[np.uint8]] | None:
            return next(self.remaining, None)

    nodes = onnx.load(path).graph.node
    convolutions = [index for index, node in enumerate(nodes) if node.op_type == "Conv"]
    body = nodes[convolutions[0] : convolutions[-1]] if convolutions else []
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


def _calibration_samples(batches: Batches, local: bool) -> Iterator[Images]:
    """Each training batch as one tall image; or single crops, for a network that pools."""
    for step in range(CALIBRATION_BATCHES):
        before, after = (
            (images.permute(0, 2, 3, 1) * 255).round().byte().numpy()
            for images in batches.batch(step)[:2]
        )
        if local:
            yield np.concatenate(before), np.concatenate(after)
        else:
            yield from zip(before[:2], after[:2], strict=True)


def _largest_error(model: Model, reference: TorchPredictor, samples: list[Images]) -> float:
    return float(np.max([np.abs(model(*pair) - reference(*pair)).max() for pair in samples]))


def _saved(graph: onnx.ModelProto, description: Description, path: Path, **metadata: str) -> Model:
    onnx.helper.set_model_props(graph, description.as_metadata() | metadata)
    onnx.save(graph, path)
    return Model.load(path)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantiser give advice that is not meant for our users."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
