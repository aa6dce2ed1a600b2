"""Running a model on a labelled pair, through the code that `detect` runs."""

import numpy as np

from roofdiff.buildings.outlines import painted
from roofdiff.buildings.tracing import Rules, trace
from roofdiff.imagery.layout import Layout
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.pixels import Mask
from roofdiff.inference.blocks import Percent, Plan, predict_block
from roofdiff.inference.model import Predictor
from roofdiff.inference.store import NOT_ASSESSED


def predict(layout: Layout, model: Predictor, register: bool = True) -> Percent:
    plan = Plan(Pair.aligned(layout, register, threads=1), model, model.description.tile)
    whole = layout.output.window
    percent = np.full((len(model.description.directions), *whole.shape), NOT_ASSESSED, np.uint8)
    for block in plan.blocks():
        if (values := predict_block(plan, block)) is not None:
            percent[:, *plan.pair.output_window(block).within(whole)] = values
    return percent


def building_mask(percent: Percent, layout: Layout, rules: Rules) -> Mask:
    whole = layout.output.window
    strips = trace(lambda window: percent[:, *window.within(whole)], layout, rules)
    shapes = [building.outline for strip in strips for building in strip.buildings]
    return painted(shapes, [1] * len(shapes), whole) > 0
