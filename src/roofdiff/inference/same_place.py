"""A fallback check that two images show the same place, for when co-registration finds no match."""

from dataclasses import replace
from typing import cast

import numpy as np

from roofdiff.imagery.coarse_search import MIN_SEARCH_M2
from roofdiff.inference.blocks import Plan, predict_block
from roofdiff.inference.maps import NOT_ASSESSED, ROOF
from roofdiff.inference.model import Model

SAMPLED_BLOCKS = 4
MIN_ROOFS_M2 = 1500  # in each image: about eight houses
MIN_SHARED_ROOFS = 0.25  # of the roofs in the image with fewer, the fraction that the other has too


def share_no_roofs(plan: Plan) -> bool:
    """Return whether both images have many roofs, but few in the same places.

    Real change passes: roofs that survive a disaster match, and a new estate replaces bare land.
    """
    pair, model = plan.imagery, cast(Model, plan.model)
    pixel_m2 = pair.layout.pixel_size**2
    unmatched = pair.offset.outcome == "unreliable" and not pair.offset.confidence
    if not unmatched or pair.layout.overlap.area * pixel_m2 < MIN_SEARCH_M2:
        return False
    if "roofs" not in model.description.outputs:
        return False
    plan, blocks, areas = (
        replace(plan, model=replace(model, prescreen=None)),
        plan.blocks(),
        np.zeros(3),
    )
    for index in np.random.default_rng(0).permutation(len(blocks))[:SAMPLED_BLOCKS]:
        if (percent := predict_block(plan, blocks[index])) and percent.roofs is not None:
            before, after = (percent.roofs >= ROOF) & (percent.roofs != NOT_ASSESSED)
            areas += [before.sum(), after.sum(), (before & after).sum()]
    *built, standing = areas * pixel_m2
    return bool(min(built) >= MIN_ROOFS_M2 and standing < MIN_SHARED_ROOFS * min(built))
