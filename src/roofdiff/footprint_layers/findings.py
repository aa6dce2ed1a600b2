"""Deciding from a model's probability maps whether each footprint still has a building."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import rasterize

from roofdiff._support.parallel import on_threads
from roofdiff.buildings.building import Building, Evidence
from roofdiff.buildings.confidence import confidence
from roofdiff.buildings.polygonisation import Pacer, Reader, Rules, covered_blocks
from roofdiff.footprint_layers.placed import PlacedFootprints
from roofdiff.geo.box import PixelBox
from roofdiff.geo.layout import Layout
from roofdiff.inference.maps import NOT_ASSESSED, ROOF, Maps, Percent

MIN_VISIBLE = 0.5  # share of a footprint that must be visible for it to be standing or gone
MIN_IMAGED_GONE = 0.8  # share that must have imagery for it to be gone
MAX_STANDING_GONE = 0.4  # the highest mean probability of demolition on a standing footprint


@dataclass(frozen=True)
class Observations:
    """The model's finding for each footprint, and a demolition for each that is gone."""

    footprints: PlacedFootprints
    findings: NDArray[Any]
    demolitions: list[Building]
    roofed: NDArray[np.float64]  # the share of each footprint's visible pixels that are roof
    sites: PlacedFootprints | None = None  # polygons that were left out; see `sites`


def observe(
    read: Reader,
    footprints: PlacedFootprints,
    layout: Layout,
    rules: Rules,
    threads: int,
    when_ready: Pacer = iter,
) -> Observations:
    """Decide whether each footprint is standing, gone, hidden or not assessed."""
    sums = np.zeros((5, len(footprints)))
    blocks = when_ready(covered_blocks(layout))
    for indices, own in on_threads(partial(_in_block, read, footprints), blocks, threads):
        sums[:, indices] += own
    imaged, seen, pixels, total, roofs = sums
    gone = total / pixels.clip(1) / 100
    findings = np.where(imaged >= MIN_VISIBLE, "hidden", "not assessed").astype(object)
    # A footprint that is confidently neither standing nor gone keeps the finding "hidden".
    findings[(seen >= MIN_VISIBLE) & (gone < MAX_STANDING_GONE)] = "standing"
    suspects = np.flatnonzero(
        (imaged >= MIN_IMAGED_GONE) & (seen >= MIN_VISIBLE) & (gone >= rules.threshold)
    )
    demolitions = []
    for index, outline in zip(suspects, footprints.outlines(suspects), strict=True):
        building = as_demolition(outline, gone[index], layout.area_m2(outline))
        chance = confidence(building, rules.gone_calibration)
        if chance >= rules.min_confidence:
            findings[index] = "gone"
            demolitions.append(
                replace(building, confidence=chance, footprint=footprints.key(index))
            )
    return Observations(
        footprints, findings, list(filter(rules.is_large, demolitions)), roofs / pixels.clip(1)
    )


def as_demolition(outline: shapely.Polygon, probability: float, area_m2: float) -> Building:
    """Return a footprint as a demolished building, given its mean demolition probability."""
    pixels = max(round(outline.area), 1)
    percent, squared = (round(pixels * (100 * probability) ** power) for power in (1, 2))
    return Building(
        outline, area_m2, Evidence(pixels, pixels, 0, pixels, percent, squared, 0, 0, 1)
    )


def without_demolitions(percent: Percent) -> Percent:
    """Return the maps with the demolition band zeroed, as demolition is decided per footprint."""
    new, roofs = percent.change[0], percent.roofs
    blank = np.where(new == NOT_ASSESSED, new, 0)
    # The layer's own band has values under cloud, where a roof would then seem to be new.
    return Maps(np.stack([new, blank]), None if roofs is None else np.maximum(roofs, blank))


def _in_block(
    read: Reader, footprints: PlacedFootprints, block: PixelBox
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Return the indices of the block's footprints, and an array of five sums for each.

    The sums cover the part in this block: the share of the footprint that has imagery, the share
    that is visible, the number of visible pixels, their total demolition probability in percent,
    and the number of them that are roof.
    """
    if not len(indices := footprints.near(block)):
        return indices, np.zeros((5, 0))
    percent, outlines = read(block), footprints.outlines(indices)
    visible = percent.change[-1] != NOT_ASSESSED
    imaged = visible if percent.roofs is None else percent.roofs[0] != NOT_ASSESSED
    sums = np.zeros((5, len(indices)))
    for numbers in _label_rasters(outlines, block):
        at = np.flatnonzero(numbers)
        owners, shown = numbers.take(at) - 1, visible.take(at)
        roof = shown if percent.roofs is None else shown & (percent.roofs[1].take(at) >= ROOF)
        values = None, imaged.take(at), shown, shown * percent.change[-1].take(at), roof
        sums += [np.bincount(owners, weights, len(indices)) for weights in values]
    inside = shapely.area(shapely.clip_by_rect(outlines, *block)) / shapely.area(outlines)
    return indices, np.vstack([sums[1:3] * inside / sums[0].clip(1), sums[2:]])


def _label_rasters(outlines: NDArray[Any], block: PixelBox) -> Iterator[NDArray[np.int32]]:
    """Yield rasters in which each outline's pixels hold its index plus 1.

    Outlines that others cover completely are rasterised again in a further raster.
    """
    left, corner = np.argsort(-shapely.area(outlines)), Affine.translation(*block[:2])
    while len(left):
        shapes = zip(outlines[left], (left + 1).tolist(), strict=True)
        yield (numbers := rasterize(shapes, block.shape, transform=corner, dtype="int32"))
        lost = np.bincount(numbers.ravel(), minlength=len(outlines) + 1)[left + 1] == 0
        left = left[:0] if lost.all() else left[lost]
