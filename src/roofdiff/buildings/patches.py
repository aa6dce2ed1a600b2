"""The patches of changed pixels in one block, each with the evidence for it."""

import math

import numpy as np

from roofdiff.buildings.building import Building, Evidence
from roofdiff.buildings.outlines import outlines
from roofdiff.buildings.roofs import completed, separated, standing
from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import dilated
from roofdiff.inference.maps import NOT_ASSESSED, Percent

MARGIN = 24  # pixels around a block that its patches depend on
ATTACHED = 3  # pixels between a part and the rest of its building, at most


def patches(
    percent: Percent, context: PixelBox, block: PixelBox, threshold: float, pixel_area: float
) -> list[Building]:
    """Outline the block's patches. `percent` covers `context`: the block with its margin."""
    strongest = np.maximum.reduce(percent.change)
    least = math.ceil(threshold * 100 - 1e-6)
    sure = changed = (strongest != NOT_ASSESSED) & (strongest >= least)
    inside = block.within(context)
    if percent.roofs is not None and strongest.any():
        changed = separated(completed(sure, percent.change, percent.roofs, least))
    if not changed[inside].any():
        return []
    numbers, shapes = outlines(np.ascontiguousarray(changed[inside]), block)
    rows, columns = np.nonzero(numbers)
    owner = numbers[rows, columns]
    at = rows + inside[0].start, columns + inside[1].start

    new, demolished = percent.change[0][at], percent.change[-1][at]  # alike with no direction
    level = strongest[at].astype(np.int32)
    values = [None, sure[at], new > demolished, demolished > new, level, level**2]
    if percent.roofs is not None:
        before, after = percent.roofs[:, *at]
        edge = dilated(~changed, 1)[at]
        values += [*np.where(new >= demolished, [after, before], [before, after])]
        values += [edge, edge & dilated(standing(percent.roofs) & ~changed, ATTACHED)[at]]
    sums = np.array([np.bincount(owner, weights)[1:] for weights in values], int).T.tolist()
    return [
        Building(outline, own[0] * pixel_area, Evidence(*own))
        for outline, own in zip(shapes, sums, strict=True)
    ]
