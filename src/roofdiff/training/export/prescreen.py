"""Giving a model a first look, if that costs it almost no recall."""

from dataclasses import replace
from pathlib import Path

import onnx
from torch import nn

from roofdiff._support.parallel import usable_cores
from roofdiff._support.types import StrPath
from roofdiff.buildings.polygonisation import Rules
from roofdiff.errors import RoofdiffError
from roofdiff.imagery.pixels import shrunk
from roofdiff.inference.description import PRESCREEN_KEY, Description
from roofdiff.inference.model import Model
from roofdiff.scoring.counts import PixelCounts
from roofdiff.training.data.corpus import Subset
from roofdiff.training.data.sampling import Batches
from roofdiff.training.export.graphs import (
    calibration_samples,
    in_float,
    in_int8,
    pack,
    quiet,
    saved,
)
from roofdiff.training.initialisation import joined_terms
from roofdiff.training.prescreen import PRESCREEN_CROP
from roofdiff.training.validation import PlaceScore, Validation

# The look's thresholds, quickest first. Higher ones lose small additions, which few labels show.
CANDIDATES = 0.2, 0.1, 0.05, 0.02, 0.01
MAX_PIXEL_COST = 0.001  # in recall, over all the validating data sets together
MAX_BUILDING_COST = 0.005  # in recall, on any one of them
LEAST_COARSENESS = 1.5  # a finer look would cost about as much as it saves


def require_local(*models: Description) -> None:
    if any(not model.local or model.min_max for model in models):
        cause = "works only between networks that see nearby pixels alone, such as roofnet"
        raise RoofdiffError("A first look", cause, "Omit `first_look`, and the setting look_steps.")


def load_prescreen(model: StrPath, description: Description) -> Model:
    """A model to use as the first look of the one described: its own look, if it has one."""
    look = (loaded := Model.load(model)).prescreen or loaded
    require_local(description, look.description)
    least = LEAST_COARSENESS * description.pixel_sizes.preferred
    if look.description.pixel_sizes.preferred < least:
        fix = f"Give a model that was trained for {least:g} m a pixel or more."
        raise RoofdiffError(model, "is too fine for a first look", fix)
    return look


@quiet()
def export_prescreen(network: nn.Module, look: Description, batches: Batches, path: Path) -> Model:
    """A distilled first look, in int8."""
    size = PRESCREEN_CROP, PRESCREEN_CROP * batches.recipe.batch // batches.recipe.devices
    samples = [(shrunk(a, size), shrunk(b, size)) for a, b in calibration_samples(batches, True)]
    graph = in_int8(in_float(network, look, samples, path)[0], samples, path)
    return saved(graph, look.model_copy(update={"precision": "int8"}), path)


def with_prescreen(
    model: Model, alone: list[PlaceScore], look: Model, subsets: list[Subset], path: Path
) -> Model:
    """Write the model again, with the look if it costs little beside the scores `alone`."""
    description, own = model.description, look.description
    for candidate in CANDIDATES:
        own = own.model_copy(update={"candidate": candidate})
        tried = replace(model, prescreen=replace(look, description=own))
        screened = Validation.of(tried, subsets, usable_cores())
        both = list(zip(alone, screened.scores(Rules.of(description, square=False)), strict=True))
        # Pooled: in a small set, one large roof that has less context would outweigh all else.
        pooled = [sum((s.pixels for s in side), PixelCounts()) for side in zip(*both, strict=True)]
        pixels = pooled[0].recall - pooled[1].recall
        buildings = max(a.buildings.recall - b.buildings.recall for a, b in both)
        if kept := pixels <= MAX_PIXEL_COST and buildings <= MAX_BUILDING_COST:
            break
    costs = {"recall_cost": pixels, "building_recall_cost": buildings}
    facts = {"kept": kept, **costs, "candidate": candidate, "training": own.training}
    changes: dict[str, object] = {"training": description.training | {"first_look": facts}}
    graph = onnx.load_from_string(model.graph)
    if kept:
        changes["data"] = tuple(dict.fromkeys(description.data + own.data))
        changes["terms"] = joined_terms(description.terms, own.terms)
        pack(graph, PRESCREEN_KEY, saved(onnx.load_from_string(look.graph), own, path))
    return saved(graph, description.model_copy(update=changes), path)
