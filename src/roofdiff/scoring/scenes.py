"""Running a model on a labelled pair, through the code that `detect` runs."""

from dataclasses import replace
from functools import partial

import numpy as np

from roofdiff._support.parallel import on_threads, sharing
from roofdiff.buildings.building import Building
from roofdiff.buildings.outlines import covered
from roofdiff.buildings.polygonisation import Rules, trace
from roofdiff.datasets.examples import Label
from roofdiff.geo.box import PixelBox
from roofdiff.geo.layout import Layout
from roofdiff.imagery.pixels import Mask
from roofdiff.imagery.single import Imagery
from roofdiff.inference.blocks import Plan, predict_block
from roofdiff.inference.maps import NOT_ASSESSED, Maps, Percent
from roofdiff.inference.model import Predictor


def predict(pair: Imagery, model: Predictor, crop: int | None = None, threads: int = 1) -> Percent:
    """Return the model's maps on the output grid. With `crop`, each square is run separately."""
    whole = pair.layout.output.window
    blank = model.description.blank(whole.shape)
    percent = Maps(blank.change, blank.roofs).map(lambda bands: np.full_like(bands, NOT_ASSESSED))
    plan = Plan.of(pair, model)

    def fill_crop(window: PixelBox, threads: int) -> None:
        alone = replace(plan, imagery=pair.cropped(window))  # keeps the whole scene's contrast
        _fill(percent.part(window.within(whole)), alone, threads)

    if crop:
        list(sharing(fill_crop, whole.blocks(crop), threads))
    else:
        _fill(percent, plan, threads)
    return percent


def _fill(percent: Percent, plan: Plan, threads: int) -> None:
    whole, blocks = plan.imagery.layout.output.window, plan.blocks()
    results = on_threads(partial(predict_block, plan), blocks, threads)
    for block, values in zip(blocks, results, strict=True):
        if values is not None:
            percent.part(plan.imagery.output_window(block).within(whole)).fill_from(values)


def buildings_in(
    percent: Percent, layout: Layout, rules: Rules, threads: int = 1
) -> list[Building]:
    whole = layout.output.window
    strips = trace(lambda window: percent.part(window.within(whole)), layout, rules, threads)
    return [building for strip in strips for building in strip.buildings]


def is_real(building: Building, label: Label) -> bool | None:
    """Return whether half or more of its labelled pixels changed; None unless most have labels."""
    whole = PixelBox(0, 0, *label.classes.shape[::-1])
    box = PixelBox.around(*building.outline.bounds).clipped(whole)
    under = Label(label.classes[box.within(whole)][covered([building.outline], box)], "")
    known = np.count_nonzero(under.known)
    return (
        bool(2 * np.count_nonzero(under.changed) >= known)
        if 2 * known > under.classes.size
        else None
    )


def building_mask(percent: Percent, layout: Layout, rules: Rules, threads: int) -> Mask:
    buildings = buildings_in(percent, layout, rules, threads)
    return covered((building.outline for building in buildings), layout.output.window)
