"""Calibrating the confidence of a network for footprint layers, on edited validation layers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from roofdiff.buildings.building import Building
from roofdiff.buildings.components import patches
from roofdiff.buildings.confidence import calibrate
from roofdiff.buildings.outlines import covered, outlines
from roofdiff.footprint_layers.findings import as_demolition, without_demolitions
from roofdiff.geo.box import PixelBox
from roofdiff.inference.description import Description
from roofdiff.inference.layer_check import check_layer, layer_picture
from roofdiff.inference.maps import in_percent
from roofdiff.inference.model import Model
from roofdiff.kinds import DEFAULT_MIN_AREA
from roofdiff.training.data.corpus import Subset
from roofdiff.training.data.layer_edits import edited_layer
from roofdiff.training.data.sampling import Batches

CROPS, CROP = 120, 256  # how many crops are edited, and their side in pixels
WINDOW = PixelBox(0, 0, CROP, CROP)


def calibrated(model: Model, subsets: list[Subset], batches: Batches) -> Description:
    """Return the model's description, with calibrations if any validation data labels roofs."""
    recipe, description = batches.recipe, model.description
    rules = {"threshold": recipe.layer_threshold, "min_confidence": recipe.layer_confidence}
    description = description.model_copy(update=rules | {"part_share": 1})
    labelled = [replace(s, train=s.val) for s in subsets if s.val and s.val[0].has_roofs]
    if not labelled:
        return description
    alike = [replace(s, folder=s.folder.model_copy(update={"weight": 1})) for s in labelled]
    cache = replace(batches.cache, folder=batches.cache.folder.with_name("decoded-validation"))
    crops = Batches(alike, recipe.model_copy(update={"crop": CROP}), cache)
    judged = [one for number in range(CROPS) for one in _judged(model, crops, number)]
    fitted = {}
    for name, change in {"calibration": "new", "gone_calibration": "demolished"}.items():
        own = [(building, real) for building, real in judged if building.change == change]
        fitted[name] = calibrate([building for building, _ in own], [real for _, real in own])
    return description.model_copy(update=fitted)


def _judged(model: Model, crops: Batches, number: int) -> Iterator[tuple[Building, bool]]:
    """Yield each candidate change in one edited crop, and whether it is real."""
    rng = np.random.default_rng(number)
    place = crops.places.of_crop(rng, number)
    crop = crops.cut(rng, place).swapped()  # the labels fit the earlier image
    (layer,), findings, weight = edited_layer(rng, crop)
    percent = in_percent(check_layer(model, layer_picture(layer > 0), crop.images[1]))
    threshold, pixel_m2 = crops.recipe.layer_threshold, place.metres**2
    new = patches(without_demolitions(percent), WINDOW, WINDOW, threshold, pixel_m2)
    gone = [
        as_demolition(outline, probability, outline.area * pixel_m2)
        for outline in outlines(layer > 0, WINDOW)
        if (probability := percent.change[1][covered([outline], WINDOW)].mean() / 100) >= threshold
    ]
    for band, buildings in enumerate([new, gone]):
        for building in buildings:
            inside = covered([building.outline], WINDOW)
            is_candidate = building.evidence.sure_pixels and building.area_m2 >= DEFAULT_MIN_AREA
            if is_candidate and weight[band, inside].all():
                yield building, findings[band, inside].mean() >= 0.5
