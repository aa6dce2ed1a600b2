"""Covering scattered cells with the rectangles on which a network is run."""

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import geometry_mask

from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import Mask
from roofdiff.inference.description import STRIDE

CELL = 16  # pixels
CONTEXT = 2  # cells that the network sees around a rectangle; with 1, results depend on the blocks


def trimmed(block: PixelBox, area: shapely.Geometry) -> list[PixelBox]:
    """Return rectangles that cover the part of a block that lies in an area."""
    if area.covers(shapely.box(*block)):
        return [block]
    whole = PixelBox.around(*np.divide(block.relative_to(block), STRIDE))
    corner = Affine.translation(*block[:2]) @ Affine.scale(STRIDE)
    # Shrink the area a little, so that a cell which only shares its edge does not count.
    inside = (area & shapely.box(*block.grown(1))).buffer(-0.1, join_style="mitre")
    if inside.is_empty:
        return []
    cells = geometry_mask([inside], whole.shape, corner, all_touched=True, invert=True)
    return [part.scaled(STRIDE).moved(*block[:2]).clipped(block) for part in cover(cells, whole)]


def cover(wanted: Mask, window: PixelBox) -> list[PixelBox]:
    """Return rectangles that cover the window's wanted cells, with little area to compute."""
    rows, columns = np.nonzero(wanted[window.top : window.bottom, window.left : window.right])
    if not len(rows):
        return []
    x, y = columns + window.left, rows + window.top
    box = PixelBox(int(x.min()), int(y.min()), int(x.max()) + 1, int(y.max()) + 1)
    if box.area - len(x) <= 2 * CONTEXT * (min(box.shape) + 2 * CONTEXT):
        return [box]  # splitting would add more context than it saves
    by_column = np.argsort(x, kind="stable")
    (upright, at_x), (level, at_y) = _best_cut(x[by_column], y[by_column]), _best_cut(y, x)
    if upright < level:
        halves = box._replace(right=at_x), box._replace(left=at_x)
    else:
        halves = box._replace(bottom=at_y), box._replace(top=at_y)
    parts = [part for half in halves for part in cover(wanted, half)]
    return min([box], parts, key=lambda boxes: sum(b.grown(CONTEXT).area for b in boxes))


def _best_cut(along: NDArray[np.intp], across: NDArray[np.intp]) -> tuple[float, int]:
    """Return the cost and position of the cheapest split of cells sorted by `along`."""

    def costs(along: NDArray[np.intp], across: NDArray[np.intp]) -> NDArray[np.intp]:
        breadth = np.maximum.accumulate(across) - np.minimum.accumulate(across)
        return np.asarray(
            (np.abs(along - along[0]) + 1 + 2 * CONTEXT) * (breadth + 1 + 2 * CONTEXT)
        )

    both = costs(along, across)[:-1] + costs(along[::-1], across[::-1])[::-1][1:]
    both = np.where(np.diff(along) > 0, both, np.inf)
    return float(both.min()), int(along[both.argmin() + 1])
