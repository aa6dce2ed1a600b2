"""Recognising a run's imagery again, under any file name, format or CRS.

A perceptual hash records whether each cell of a small window is brighter than its neighbours.
Another copy of the same image has nearly the same hash, and another acquisition does not.
"""

from statistics import median

import cv2
import numpy as np
import shapely

from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid, apply
from roofdiff.geo.polygons import random_pixels
from roofdiff.imagery.scene import Scene
from roofdiff.imagery.single import Imagery
from roofdiff.runs.record import ImageHash

HASH_COUNT, MAX_TRIES = 7, 200
SIDE_PX, SIDE_CELLS = 32, 16  # a window's side, in working-grid pixels and in hash cells
MIN_AGREEMENT = 0.82  # the share of cells on which two copies of one image agree


def hash_images(imagery: Imagery) -> list[ImageHash]:
    layout, found = imagery.layout, list[ImageHash]()
    overlap = shapely.transform(layout.overlap, lambda points: apply(~imagery.to_output, points))
    for x, y in random_pixels(overlap, layout.working.window, MAX_TRIES):
        before, after = (
            _hash(scene, layout.working, x, y) for scene in (imagery.scenes[0], imagery.later)
        )
        if before and after:
            found.append(ImageHash(x=x, y=y, before=before, after=after))
        if len(found) == HASH_COUNT:
            break
    return found


def shows_the_same(imagery: Imagery, hashes: list[ImageHash], grid: Grid) -> bool | None:
    """Return whether the images match hashes made on `grid`, or None if none can be compared."""
    shares = []
    for scene, date in ((imagery.scenes[0], "before"), (imagery.later, "after")):
        both = [(getattr(one, date), _hash(scene, grid, one.x, one.y)) for one in hashes]
        wrong = [(int(then, 16) ^ int(now, 16)).bit_count() for then, now in both if now]
        if not wrong:
            return None
        shares.append(1 - median(wrong) / SIDE_CELLS**2)
    return min(shares) >= MIN_AGREEMENT


def _hash(scene: Scene, grid: Grid, x: int, y: int) -> str | None:
    rgb, valid = scene.on(grid).read(PixelBox(x, y, x + SIDE_PX, y + SIDE_PX))
    cells = cv2.resize(rgb.mean(axis=2), (SIDE_CELLS, SIDE_CELLS), interpolation=cv2.INTER_AREA)
    detail = np.asarray(cells - cv2.blur(cells, (3, 3)))
    if not valid.all() or np.median(np.abs(detail)) < 0.1:  # too uniform to identify
        return None
    return np.packbits(detail > 0).tobytes().hex()
