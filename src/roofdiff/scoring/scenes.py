"""Running a model on a labelled pair, through the code that `detect` runs."""

from dataclasses import replace

import numpy as np

from roofdiff.buildings.outlines import painted
from roofdiff.buildings.tracing import Rules, trace
from roofdiff.imagery.layout import Layout
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.pixels import Mask
from roofdiff.inference.blocks import Percent, Plan, predict_block
from roofdiff.inference.model import Predictor
from roofdiff.inference.store import NOT_ASSESSED


def predict(pair: Pair, model: Predictor, crop: int | None = None) -> Percent:
    """On the output grid. With `crop`, the model sees each square of that side alone."""
    whole = pair.layout.output.window
    percent = np.full((len(model.description.directions), *whole.shape), NOT_ASSESSED, np.uint8)
    plan = Plan.of(pair, model)
    if crop:
        for window in whole.blocks(crop):
            alone = replace(plan, pair=pair.cropped(window))  # with the whole scene's extremes
            _fill(percent[:, *window.within(whole)], alone)
    else:
        _fill(percent, plan)
    return percent


def _fill(percent: Percent, plan: Plan) -> None:
    whole = plan.pair.layout.output.window
    for block in plan.blocks():
        if (values := predict_block(plan, block)) is not None:
            percent[:, *plan.pair.output_window(block).within(whole)] = values


def building_mask(percent: Percent, layout: Layout, rules: Rules) -> Mask:
    whole = layout.output.window
    strips = trace(lambda window: percent[:, *window.within(whole)], layout, rules)
    shapes = [building.outline for strip in strips for building in strip.buildings]
    return painted(shapes, [1] * len(shapes), whole) > 0
