"""Map tiles of a run's aligned images, at power-of-two multiples of its resolution."""

import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from affine import Affine

from roofdiff.footprint_layers.picture import FootprintMap
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid
from roofdiff.imagery.access import Handles
from roofdiff.imagery.pixels import jpeg
from roofdiff.imagery.single import Imagery
from roofdiff.inference.maps import NOT_ASSESSED
from roofdiff.runs.baseline import Comparison, Picture

ZOOMS = range(-3, 3)  # further out, a tile would read too much; the page shows the overview there
ZOOM_TOLERANCE = 0.1  # slightly finer imagery does not need the next zoom
BACKGROUND = (16, 20, 24)
VEIL, HATCH = (24, 20, 16, 170), (200, 200, 200, 200)  # BGRA


class Tiles:
    def __init__(self, comparison: Comparison, probability: Path) -> None:
        self.grid, self.probability = comparison.imagery.layout.output, probability
        self.views = {zoom: _views(comparison, _zoomed(self.grid, 2.0**zoom)) for zoom in ZOOMS}
        self.handles = Handles()

    def picture(self, layer: str, zoom: int, window: PixelBox) -> bytes:
        rgb, valid = self.views[zoom][layer].read(window)
        rgb[~valid] = BACKGROUND
        return jpeg(rgb)

    def unassessed(self, zoom: int, window: PixelBox) -> bytes:
        """Return a transparent PNG that is hatched over areas that were not analysed."""
        missing = np.ones(window.shape, bool)
        if (inside := window.clipped(_zoomed(self.grid, 2.0**zoom).window)).area:
            source = PixelBox.around(*np.divide(inside, 2.0**zoom)).clipped(self.grid.window)
            values = self.handles.read(
                str(self.probability),
                lambda file: file.read(1, window=source.ranges, out_shape=inside.shape),
            )
            missing[inside.within(window)] = values == NOT_ASSESSED
        if not missing.any():  # the page stretches one clear pixel, which is far quicker
            missing = missing[:1, :1]
        picture = np.zeros((*missing.shape, 4), np.uint8)
        hatch = sum(np.nonzero(missing)) % 16 < 2
        picture[missing] = np.where(np.reshape(hatch, (-1, 1)), HATCH, VEIL)
        return cv2.imencode(".png", picture)[1].tobytes()


def native_zoom(imagery: Imagery) -> int:
    """Return the lowest zoom that shows all of the images' detail. The page enlarges beyond it."""
    if len(imagery.scenes) < 2:  # footprints are drawn in place of the before image, at any zoom
        return ZOOMS[-1]
    grid = imagery.layout.output
    detail = max(one.grid.window.area / one.grid.outline_on(grid).area for one in imagery.scenes)
    return min(max(math.ceil(math.log(detail, 4) - ZOOM_TOLERANCE), 0), ZOOMS[-1])


def flights(comparison: Comparison, grid: Grid) -> list[tuple[str, Picture]]:
    """Return each flight's title and picture, or none if the run has no further flights."""
    return comparison.strip(grid) if comparison.flights else []


def _views(comparison: Comparison, grid: Grid) -> dict[str, Picture]:
    before, after = comparison.on(grid)
    if isinstance(before, FootprintMap):  # whether a roof is listed shows best on the image itself
        before = replace(before, over=after.read)
    views = {"before": before, "after": after}
    return views | {f"flight{n}": view for n, (_, view) in enumerate(flights(comparison, grid))}


def _zoomed(grid: Grid, factor: float) -> Grid:
    size = PixelBox.around(0, 0, grid.width * factor, grid.height * factor)
    return Grid(size.right, size.bottom, grid.transform @ Affine.scale(1 / factor), grid.crs)
