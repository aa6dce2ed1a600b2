"""The networks for single images that a model file holds: for roofs, and for footprint layers."""

from collections.abc import Iterator
from pathlib import Path

import onnx
from torch import nn

from roofdiff.inference.description import TASK_KEYS, Description
from roofdiff.inference.model import Model
from roofdiff.training.data.corpus import Subset
from roofdiff.training.data.sampling import Batches
from roofdiff.training.export.deployed import LayerChecker, RoofFinder
from roofdiff.training.export.graphs import calibration_samples, in_float, in_int8, saved
from roofdiff.training.layer_validation import calibrated


def single_image_networks(
    network: nn.Module,
    model: Description,
    batches: Batches,
    subsets: list[Subset],
    parent: Model | None,
    path: Path,
) -> Iterator[Model]:
    """Yield the roof model and any layer model, as the network allows. Overwrites `path`."""

    def exported(part: RoofFinder) -> Model:
        description = part.describe(model)
        samples = list(calibration_samples(batches, model.local, description.task == "layer"))
        graph, _ = in_float(part, description, samples, path)
        graph = in_int8(graph, samples, path) if model.precision == "int8" else graph
        return saved(graph, description, path)

    if "roofs" not in model.outputs:
        return
    if parent and batches.recipe.keep_one_date:
        yield from (Model.load(parent.source, task=task) for task in TASK_KEYS)
        return
    yield exported(RoofFinder(network))
    if batches.recipe.reads_layer and any(pair.has_roofs for pair in batches.places.pairs):
        checker = exported(LayerChecker(network))
        description = calibrated(checker, subsets, batches)
        yield saved(onnx.load_from_string(checker.graph), description, path)
