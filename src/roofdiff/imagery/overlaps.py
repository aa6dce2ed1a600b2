"""Detecting tiles of several acquisitions, such as two years in one folder."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import shapely

from roofdiff.errors import RoofdiffError, public
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid
from roofdiff.imagery.pixels import Pixels
from roofdiff.imagery.tile import Tile

MAX_SHARED = 0.5  # of a tile that others may show differently; neighbours' margins are less
MAX_CHECKED_TILES, WINDOWS_PER_SIDE = 24, 5
WINDOW_PX, MIN_PIXEL_M = 40, 1  # the side and the finest resolution of a compared window
MIN_CORRELATION = 0.9  # between the detail in two copies of one picture
MIN_DETAIL = 2  # standard deviation in grey levels; flatter windows, such as water, are skipped

Read = Callable[[list[Tile], Grid, PixelBox], Pixels]


def require_one_acquisition(tiles: Sequence[Tile], read: Read, name: str) -> None:
    """Raise an error if most of any tile lies under other tiles that show another picture."""
    outlines = np.array([tile.grid.outline_on(tiles[0].grid) for tile in tiles])
    own, other = shapely.STRtree(outlines).query(outlines, "intersects")
    shared = shapely.area(shapely.intersection(outlines[own], outlines[other])) * (own != other)
    areas = shapely.area(outlines)
    sizes = np.sqrt(areas / [tile.grid.window.area for tile in tiles])
    suspects = np.flatnonzero(np.bincount(own, shared, len(tiles)) > MAX_SHARED * areas)
    for index in suspects[:: len(suspects) // MAX_CHECKED_TILES + 1]:
        tile, others = tiles[index], other[(own == index) & (shared > 0)]
        # Compare at half of the coarsest resolution, where resampling has left no trace.
        factor = sizes[index] / sizes[[index, *others]].max() / 2
        if tile.grid.crs:
            factor = min(factor, max(tile.grid.ground_size()) / MIN_PIXEL_M)
        rivals = [tiles[i] for i in others]
        if _mostly_differs(tile, rivals, tile.grid.resized(factor), read):
            files = ", ".join(public(one.location) for one in [tile, *rivals[:4]])
            cause = (
                f"holds different images of the same area, perhaps from different years: {files}"
            )
            fix = 'Pass one acquisition: a folder, a glob such as "*2024*", or `dates` for STAC.'
            raise RoofdiffError(name, cause, fix)


def _mostly_differs(tile: Tile, others: list[Tile], grid: Grid, read: Read) -> bool:
    """Return whether the others show another picture over most of the tile."""
    differs = []
    for cell in np.ndindex(WINDOWS_PER_SIDE, WINDOWS_PER_SIDE):
        x, y = ((np.add(cell, 0.5) / WINDOWS_PER_SIDE) * grid.window[2:]).astype(int).tolist()
        window = PixelBox(x, y, x, y).grown(WINDOW_PX // 2).clipped(grid.window)
        if (ours := _detail(read([tile], grid, window))) is not None:
            theirs = _detail(read(others, grid, window))
            differs.append(theirs is not None and _correlation(ours, theirs) < MIN_CORRELATION)
    return sum(differs) > MAX_SHARED * len(differs)


def _correlation(one: cv2.typing.MatLike, other: cv2.typing.MatLike) -> float:
    """Return the highest correlation within an offset of one pixel."""
    return float(cv2.matchTemplate(one, other[1:-1, 1:-1], cv2.TM_CCOEFF_NORMED).max())


def _detail(pixels: Pixels) -> cv2.typing.MatLike | None:
    """Return the window's high-pass grey levels, or None if it has gaps, fill or no detail."""
    missing = ~pixels.valid | pixels.near(0, 0) | pixels.near(255, 0)
    if min(missing.shape) < 8 or missing.mean() > 0.05:
        return None
    grey = cv2.GaussianBlur(pixels.rgb.mean(axis=2, dtype=np.float32), (3, 3), 0)
    detail = cv2.subtract(grey, cv2.blur(grey, (7, 7)))
    return detail if detail.std() >= MIN_DETAIL else None
