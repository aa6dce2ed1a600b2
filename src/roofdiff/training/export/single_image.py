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
from roofdiff.training.export.graphs import calibration_samples, exported, saved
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

    def written(part: RoofFinder) -> Model:
        description = part.describe(model)
        samples = calibration_samples(batches, model.local, description.task == "layer")
        return exported(part, description, list(samples), path)

    if "roofs" not in model.outputs:
        return
    if parent and batches.recipe.keep_one_date:
        yield from (Model.load(parent.source, task=task) for task in TASK_KEYS)
        return
    yield written(RoofFinder(network))
    if batches.recipe.reads_layer and any(pair.has_roofs for pair in batches.places.pairs):
        checker = written(LayerChecker(network))
        description = calibrated(checker, subsets, batches)
        yield saved(onnx.load_from_string(checker.graph), description, path)
