"""Measuring the offset between a footprint layer and the roofs segmented from the imagery."""

import math
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from roofdiff._support.parallel import on_threads
from roofdiff.buildings.outlines import covered
from roofdiff.errors import RoofdiffError
from roofdiff.footprint_layers.placed import PlacedFootprints
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Points, apply
from roofdiff.imagery.matching import subpixel_peak
from roofdiff.imagery.registration import MAX_OFFSET_M, Correction, Offset
from roofdiff.imagery.single import Imagery
from roofdiff.inference.blocks import Plan, predict_block
from roofdiff.inference.maps import NOT_ASSESSED

WINDOW_M = 160  # the side of the sample that is taken in each cell
CELL_M, MAX_CELLS = 1000, 24  # the side of a cell, and their number along one side of the grid
MAX_CANDIDATES = 400  # footprints around which a cell's sample may be taken
MAX_CELL_DEVIATION_M = 6  # between a cell's offset and the whole layer's
MIN_CORRELATION = 0.3  # between roofs and footprints; a good layer reaches 0.7
MIN_FOOTPRINTS = 8  # fewer could match by chance, so they are moved by SMALL_OFFSET_M at most
SMALL_OFFSET_M = 4

Surface = NDArray[np.floating]  # a value for each pixel offset; zero offset is at the centre


class Sample(NamedTuple):
    covariance: Surface  # of roofs and footprints
    roof_variance: float
    footprint_variance: float
    footprints: int


def measure_offset(
    footprints: PlacedFootprints, plan: Plan, name: str, threads: int
) -> tuple[Offset, Correction | None]:
    """Return the layer's offset, and the image-to-layer correction or None if it is unreliable.

    The later image is tried first, because all of a run's outputs are aligned to it. If that fails,
    for example because most buildings have since been demolished, any earlier image is tried.
    """
    imagery = plan.imagery
    results = []
    for images in [Imagery(imagery.later, imagery.layout), imagery][: len(imagery.scenes)]:
        results.append(_measured(footprints, plan.for_task("roofs", images), name, threads))
        if results[-1][1]:
            break
    return results[-1]


def offset_note(offset: Offset) -> str:
    if offset.corrected:
        gap = f"{offset.median_m} m from the imagery (at most {offset.max_m} m"
        return (
            f"The footprints were offset {gap}; correlation {offset.confidence}), "
            "and were aligned to it."
        )
    cause = "No reliable offset was found" if offset.windows else "No offset was measured"
    return f"{cause}, so the footprints were not aligned to the imagery."


def _measured(
    footprints: PlacedFootprints, plan: Plan, name: str, threads: int
) -> tuple[Offset, Correction | None]:
    layout = plan.imagery.layout
    whole, size = layout.output.window, layout.pixel_size
    counts = [
        min(max(round(side * size / CELL_M), 1 + (side * size > 1.5 * WINDOW_M)), MAX_CELLS)
        for side in whole.shape
    ]
    cell = np.divide(whole[2:], counts[::-1])
    corners = [cell * (x, y) for y, x in np.ndindex(*counts)]
    cells = [PixelBox.around(*corner, *(corner + cell)) for corner in corners]
    samples = list(on_threads(partial(_sample, footprints, plan), cells, threads))
    if not (taken := list(filter(None, samples))):
        cause = "has no polygon within the imagery"
        raise RoofdiffError(name, cause, "Check its CRS, and the area that it covers.")

    total = Sample._make(map(sum, zip(*taken, strict=True)))
    spread, middle = math.sqrt(total.roof_variance * total.footprint_variance) or 1, np.zeros(2)
    overall, height = _peak(total.covariance, middle, MAX_OFFSET_M / size)
    best = fit = round(height / spread, 2)
    if total.footprints < MIN_FOOTPRINTS:
        overall, height = _peak(total.covariance, middle, SMALL_OFFSET_M / size)
        fit = round(height / spread, 2)
    if fit < MIN_CORRELATION:
        return Offset("unreliable", confidence=best, windows=len(taken)), None

    usual = total.covariance / len(taken)  # a prior, for cells that have few buildings
    shifts = np.array(
        [
            _peak(s.covariance + usual, overall, MAX_CELL_DEVIATION_M / size)[0] if s else overall
            for s in samples
        ]
    ).round(3)
    metres = np.hypot(*shifts.T) * size
    median, most = np.round([np.median(metres), metres.max()], 2).tolist()
    correction = Correction(shifts.reshape(*counts, 2), tuple(cell), tuple(cell / 2))
    return Offset("corrected", median, most, fit, len(taken)), correction


def _sample(footprints: PlacedFootprints, plan: Plan, cell: PixelBox) -> Sample | None:
    """Cross-correlate roofs and footprints in a dense window of the cell, or return None."""
    imagery, layout = plan.imagery, plan.imagery.layout
    if not layout.covers(cell):
        return None
    middles = footprints.bounds[footprints.near(cell)].reshape(-1, 2, 2).mean(axis=1)
    middles = middles[shapely.contains_xy(layout.overlap & shapely.box(*cell), *middles.T)]
    middles = middles[:MAX_CANDIDATES]
    if not len(middles):
        return None
    half = WINDOW_M / layout.pixel_size / 2
    company = (np.abs(middles[:, None] - middles) < half).all(axis=2).sum(axis=1)
    middle = middles[company.argmax()]
    corners = apply(~imagery.to_output, np.array([middle - half, middle + half]))
    block = PixelBox.around(*corners.ravel()).clipped(layout.working.window)
    if (percent := predict_block(plan, block)) is None:
        return None
    window, reach = imagery.output_window(block), math.ceil(MAX_OFFSET_M / layout.pixel_size)
    seen = percent.change[0] != NOT_ASSESSED
    roofs = ((percent.change[0] - percent.change[0][seen].mean()) * seen / 100).astype(np.float32)
    wide = window.grown(reach)
    mask = covered(footprints.within(wide), wide).astype(np.float32)
    covariance = np.asarray(cv2.matchTemplate(mask, roofs, cv2.TM_CCORR), np.float32)
    own = mask[window.within(wide)][seen]
    return Sample(covariance, float((roofs**2).sum()), float(own.var() * own.size), company.max())


def _peak(surface: Surface, around: Points, radius: float) -> tuple[Points, float]:
    """Return the best offset within `radius` of `around` and its value, favouring near peaks."""
    middle = len(surface) // 2
    rows, columns = np.indices(surface.shape) - middle
    distance = np.hypot(columns - around[0], rows - around[1]) / radius
    scores = np.where(distance <= 1, surface - 0.1 * distance**2 * np.abs(surface), -np.inf)
    y, x = map(int, np.unravel_index(scores.argmax(), scores.shape))
    exact = np.clip(
        [subpixel_peak(surface[y], x), subpixel_peak(surface[:, x], y)],
        [x - 1, y - 1],
        [x + 1, y + 1],
    )
    return exact - middle, float(surface[y, x])
