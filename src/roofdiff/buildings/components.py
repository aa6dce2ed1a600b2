"""The connected components of changed pixels in one block, each with its evidence."""

import math

import numpy as np

from roofdiff.buildings.building import Building, Evidence
from roofdiff.buildings.outlines import outlines_of
from roofdiff.buildings.roofs import completed, faintest, separated, standing
from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import Components, dilated, islands
from roofdiff.inference.maps import NOT_ASSESSED, Percent

MARGIN = 24  # pixels around a block that its components depend on
MAX_GAP_PX = 3  # between a changed part and the rest of its building


def patches(
    percent: Percent,
    context: PixelBox,
    block: PixelBox,
    threshold: float,
    pixel_area: float,
    min_area: float = 0,
) -> list[Building]:
    """Return the block's components. `percent` covers `context`, the block with its margin."""
    least, strongest = math.ceil(threshold * 100 - 1e-6), np.maximum.reduce(percent.change)
    # Most pixels have a negligible change probability, and are skipped after this test.
    signs = (strongest >= faintest(least)) & (strongest != NOT_ASSESSED)
    found = []
    for island in (box.moved(*context[:2]) for box in islands(signs, MARGIN)):
        own, where = block.clipped(island), island.within(context)
        # A building needs a pixel over the threshold, but that may lie in a neighbouring block.
        if own.area and (own != island or strongest[where].max() >= least):
            found += _in_island(percent.part(where), island, own, least, pixel_area, min_area)
    return found


def _in_island(
    percent: Percent,
    context: PixelBox,
    block: PixelBox,
    least: int,
    pixel_area: float,
    min_area: float,
) -> list[Building]:
    strongest = np.maximum.reduce(percent.change)
    sure = changed = (strongest != NOT_ASSESSED) & (strongest >= least)
    inside = block.within(context)
    if percent.roofs is not None:
        changed = separated(completed(sure, percent.change, percent.roofs, least))
    if not changed[inside].any():
        return []
    found = Components.of(np.ascontiguousarray(changed[inside]))
    rows, columns = np.divmod(found.places, block.shape[1])
    at = (rows + inside[0].start) * context.shape[1] + columns + inside[1].start

    # The two are equal for a model that does not output change types.
    new, demolished = (percent.change[band].take(at) for band in (0, -1))
    level = strongest.take(at).astype(np.int32)
    values = [None, sure.take(at), new > demolished, demolished > new, level, level**2]
    if percent.roofs is not None:
        before, after = (band.take(at) for band in percent.roofs)
        edge = dilated(~changed, 1).take(at)
        values += [*np.where(new >= demolished, [after, before], [before, after])]
        values += [edge, edge & dilated(standing(percent.roofs) & ~changed, MAX_GAP_PX).take(at)]
    sums = np.array([np.bincount(found.owners, weights) for weights in values], int).T

    # Outline a component under `min_area` only if it may continue in a neighbouring block.
    wanted = sums[:, 0] * pixel_area >= min_area - 1e-6
    wanted[found.labels[[0, -1]]] = wanted[found.labels[:, [0, -1]]] = True
    labels = (np.flatnonzero(wanted[1:]) + 1).tolist()
    return [
        Building(outline, own[0] * pixel_area, Evidence(*own))
        for outline, own in zip(
            outlines_of(found, labels, block), sums[labels].tolist(), strict=True
        )
    ]
