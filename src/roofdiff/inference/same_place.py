"""A second test that two dates show one place, for when nothing in their pictures matched."""

from dataclasses import replace
from typing import cast

import numpy as np

from roofdiff.imagery.coarse_search import MIN_SEARCH_M2
from roofdiff.inference.blocks import Plan, predict_block
from roofdiff.inference.maps import NOT_ASSESSED, ROOF
from roofdiff.inference.model import Model

SAMPLED_BLOCKS = 4
BUILT_M2 = 1500  # of roofs on each date: about eight houses
SHARED = 0.25  # the least share of the emptier date's roofs that the other has too


def share_no_roofs(plan: Plan) -> bool:
    """Whether both dates are built up, with their buildings in other places.

    After a disaster the few roofs that are left still stand, and a new estate follows bare ground.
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
    return bool(min(built) >= BUILT_M2 and standing < SHARED * min(built))
