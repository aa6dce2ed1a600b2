"""Squares of the run's aligned imagery, at any power of two of its pixel size."""

from affine import Affine

from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid
from roofdiff.imagery.pixels import jpeg
from roofdiff.runs.comparison import Compared

ZOOMS = range(-3, 3)  # further out, a tile would read too much; the page shows the overview there
BACKGROUND = (16, 20, 24)


class Tiles:
    def __init__(self, compared: Compared) -> None:
        self.views = {
            zoom: compared.on(_zoomed(compared.pair.layout.output, 2.0**zoom)) for zoom in ZOOMS
        }

    def picture(self, later: bool, zoom: int, left: int, top: int, side: int) -> bytes:
        rgb, valid = self.views[zoom][later].read(PixelBox(left, top, left + side, top + side))
        rgb[~valid] = BACKGROUND
        return jpeg(rgb)


def _zoomed(grid: Grid, factor: float) -> Grid:
    size = PixelBox.around(0, 0, grid.width * factor, grid.height * factor)
    return Grid(size.right, size.bottom, grid.transform @ Affine.scale(1 / factor), grid.crs)
