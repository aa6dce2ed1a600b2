"""Measuring how far a register lies from the roofs that a model sees in the imagery."""

import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from roofdiff._support.parallel import on_threads
from roofdiff.buildings.outlines import covered
from roofdiff.buildings.register import PlacedRegister
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Points, apply
from roofdiff.imagery.matching import summit
from roofdiff.imagery.registration import REACH_M, Correction, Offset
from roofdiff.inference.blocks import Plan, predict_block
from roofdiff.inference.maps import NOT_ASSESSED

WINDOW_M = 160  # a side of the sample that is taken in each cell
CELL_M, MOST_CELLS = 1000, 24  # a side
LOCAL_M = 6  # how far a cell's offset may differ from that of the whole
FITS = 0.3  # the least correlation between roofs and footprints; a good register gives 0.7
FEW = 5  # fewer footprints than this could fit by chance, so they are hardly moved
NEAR_M = 4

Surface = NDArray[np.floating]  # a value for each offset, with none in the middle


class Sample(NamedTuple):
    covariance: Surface  # of roofs and footprints
    roof_variance: float
    footprint_variance: float
    footprints: int


def aligned(
    placed: PlacedRegister, plan: Plan, name: str, threads: int
) -> tuple[PlacedRegister, Offset]:
    """The register moved onto the roofs that the plan's one-date model finds in some samples."""
    layout = plan.pair.layout
    whole, size = layout.output.window, layout.pixel_size
    counts = [
        min(max(round(side * size / CELL_M), 1 + (side * size > 1.5 * WINDOW_M)), MOST_CELLS)
        for side in whole.shape
    ]
    cell = np.divide(whole[2:], counts[::-1])
    corners = [cell * (x, y) for y, x in np.ndindex(*counts)]
    cells = [PixelBox.around(*corner, *(corner + cell)) for corner in corners]
    samples = list(on_threads(lambda box: _sample(placed, plan, box), cells, threads))
    if not (taken := list(filter(None, samples))):
        cause = "has no polygon on the ground that the imagery shows"
        raise RoofdiffError(name, cause, "Check its CRS, and the area that it covers.")

    total = Sample._make(map(sum, zip(*taken, strict=True)))
    few, middle = total.footprints < FEW, np.zeros(2)
    overall, height = _peak(total.covariance, middle, (NEAR_M if few else REACH_M) / size)
    fit = round(height / (math.sqrt(total.roof_variance * total.footprint_variance) or 1), 2)
    if fit < FITS and few:
        return placed, Offset("unreliable", confidence=fit, windows=len(taken))
    if fit < FITS:
        cause = f"fits the imagery's roofs nowhere within {REACH_M} m (correlation {fit})"
        fix = "Check its CRS and its layer. If nearly all were destroyed, give `register=False`."
        raise RoofdiffError(name, cause, fix)

    usual = total.covariance / len(taken)  # steadies a cell that has few buildings
    shifts = np.array(
        [_peak(s.covariance + usual, overall, LOCAL_M / size)[0] if s else overall for s in samples]
    ).round(3)
    metres = np.hypot(*shifts.T) * size
    median, most = np.round([np.median(metres), metres.max()], 2).tolist()
    correction = Correction(shifts.reshape(*counts, 2), tuple(cell), tuple(cell / 2))
    return replace(placed, correction=correction), Offset(
        "corrected", median, most, fit, len(taken)
    )


def _sample(placed: PlacedRegister, plan: Plan, cell: PixelBox) -> Sample | None:
    """Roofs against footprints, in a window of the cell where footprints are many."""
    pair, layout = plan.pair, plan.pair.layout
    if not layout.covers(cell):
        return None
    shapes = placed.within(cell, max_features=400).shapes
    middles = shapely.get_coordinates(shapely.centroid(shapes))
    middles = middles[shapely.contains_xy(layout.overlap & shapely.box(*cell), *middles.T)]
    if not len(middles):
        return None
    half = WINDOW_M / layout.pixel_size / 2
    company = (np.abs(middles[:, None] - middles) < half).all(axis=2).sum(axis=1)
    middle = middles[company.argmax()]
    corners = apply(~pair.to_output, np.array([middle - half, middle + half]))
    block = PixelBox.around(*corners.ravel()).clipped(layout.working.window)
    if (percent := predict_block(plan, block)) is None:
        return None
    window, reach = pair.output_window(block), math.ceil(REACH_M / layout.pixel_size)
    seen = percent.change[0] != NOT_ASSESSED
    roofs = ((percent.change[0] - percent.change[0][seen].mean()) * seen / 100).astype(np.float32)
    wide = window.grown(reach)
    footprints = covered(placed.within(wide).shapes, wide).astype(np.float32)
    covariance = np.asarray(cv2.matchTemplate(footprints, roofs, cv2.TM_CCORR), np.float32)
    own = footprints[window.within(wide)][seen]
    return Sample(covariance, float((roofs**2).sum()), float(own.var() * own.size), company.max())


def _peak(surface: Surface, around: Points, radius: float) -> tuple[Points, float]:
    """The best offset within a radius, and its height. Of two like peaks, the nearer wins."""
    middle = len(surface) // 2
    rows, columns = np.indices(surface.shape) - middle
    distance = np.hypot(columns - around[0], rows - around[1]) / radius
    scores = np.where(distance <= 1, surface - 0.1 * distance**2 * np.abs(surface), -np.inf)
    y, x = map(int, np.unravel_index(scores.argmax(), scores.shape))
    exact = np.clip(
        [summit(surface[y], x), summit(surface[:, x], y)], [x - 1, y - 1], [x + 1, y + 1]
    )
    return exact - middle, float(surface[y, x])
