"""Adding a prescreening model to a model file, if that loses almost no recall."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import compress
from operator import add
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
from roofdiff.training.data.corpus import Subset
from roofdiff.training.data.sampling import Batches
from roofdiff.training.export.graphs import calibration_samples, exported, pack, quiet, saved
from roofdiff.training.prescreen import PRESCREEN_CROP
from roofdiff.training.validation import PlaceScore, Validation

MAX_PIXEL_RECALL_LOSS, MAX_BUILDING_RECALL_LOSS = 0.001, 0.005  # over all validation pairs
MIN_PIXEL_SIZE_RATIO = 1.5  # a finer prescreening model would cost about as much as it saves


def require_local(*models: Description) -> None:
    if any(not model.local or model.min_max for model in models):
        cause = "needs networks whose output depends only on nearby pixels, such as roofnet"
        raise RoofdiffError("Prescreening", cause, "Omit `first_look`, and the setting look_steps.")


def load_prescreen(model: StrPath, description: Description) -> Model:
    """Return the prescreening model inside `model`, or else `model` itself, if it is suitable."""
    prescreen = (loaded := Model.load(model)).prescreen or loaded
    require_local(description, prescreen.description)
    least = MIN_PIXEL_SIZE_RATIO * description.pixel_sizes.preferred
    if prescreen.description.pixel_sizes.preferred < least:
        fix = f"Pass a model that was trained for {least:g} m/pixel or coarser."
        raise RoofdiffError(model, "has too fine a resolution for prescreening", fix)
    return prescreen


@quiet()
def export_prescreen(
    network: nn.Module, prescreen: Description, batches: Batches, path: Path
) -> Model:
    """Write the distilled prescreening network to `path` in int8, and return it loaded."""
    size = PRESCREEN_CROP, PRESCREEN_CROP * batches.recipe.batch // batches.recipe.devices
    samples = [(shrunk(a, size), shrunk(b, size)) for a, b in calibration_samples(batches, True)]
    return exported(network, prescreen, samples, path)


def with_prescreen(
    model: Model,
    alone: list[PlaceScore],
    prescreen: Model,
    subsets: list[Subset],
    thresholds: Sequence[float],
    path: Path,
) -> Model:
    """Rewrite the model, adding prescreening if recall stays close to the scores `alone`."""
    description, own = model.description, prescreen.description
    shows_change = [not subset.footprints for subset in subsets if subset.val]
    for candidate in sorted(thresholds, reverse=True):
        own = own.model_copy(update={"candidate": candidate})
        tried = replace(model, prescreen=replace(prescreen, description=own))
        screened = Validation.of(tried, subsets, usable_cores())
        scores = zip(alone, screened.scores(Rules.of(description, square=False)), strict=True)
        # Prescreening skips standing roofs by design, so roof labels count only if all labels are.
        both = list(compress(scores, shows_change) if any(shows_change) else scores)
        # Pool the data sets: in a small one, a single roof could dominate the recall.
        without, screening = (reduce(add, side) for side in zip(*both, strict=True))
        pixels = without.pixels.recall - screening.pixels.recall
        buildings = without.buildings.recall - screening.buildings.recall
        if kept := pixels <= MAX_PIXEL_RECALL_LOSS and buildings <= MAX_BUILDING_RECALL_LOSS:
            break
    costs = {"recall_cost": pixels, "building_recall_cost": buildings}
    facts = {"kept": kept, **costs, "candidate": candidate, "training": own.training}
    changes: dict[str, object] = {"training": description.training | {"first_look": facts}}
    graph = onnx.load_from_string(model.graph)
    if kept:
        changes["data"] = tuple(dict.fromkeys(description.data + own.data))
        if own.terms not in description.terms:
            changes["terms"] = f'{description.terms} Those of its prescreening model: "{own.terms}"'
        pack(graph, PRESCREEN_KEY, saved(onnx.load_from_string(prescreen.graph), own, path))
    return saved(graph, description.model_copy(update=changes), path)
