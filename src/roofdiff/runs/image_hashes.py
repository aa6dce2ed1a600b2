"""Recognising a run's imagery again, under any file name, format or CRS.

A perceptual hash describes a few metres of ground by whether each of its cells is brighter than its
neighbours. Another copy of the same image keeps the hash, and another acquisition does not.
"""

from statistics import median

import cv2
import numpy as np
import shapely

from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid, apply
from roofdiff.imagery.scene import Scene
from roofdiff.imagery.single import Imagery
from roofdiff.runs.record import ImageHash

COUNT, TRIES = 7, 200
SIDE, CELLS = 32, 16  # pixels of the working grid, and cells, a side
ALIKE = 0.82  # the share of cells on which two copies of one flight agree, at least


def hash_images(imagery: Imagery) -> list[ImageHash]:
    layout, found = imagery.layout, list[ImageHash]()
    places = np.random.default_rng(0).random((TRIES, 2)) * layout.output.window[2:]
    places = places[shapely.intersects_xy(layout.overlap, *places.T)]
    for x, y in apply(~imagery.to_output, places).astype(int).tolist():
        before, after = (
            _hash(scene, layout.working, x, y) for scene in (imagery.scenes[0], imagery.later)
        )
        if before and after:
            found.append(ImageHash(x=x, y=y, before=before, after=after))
        if len(found) == COUNT:
            break
    return found


def shows_the_same(imagery: Imagery, hashes: list[ImageHash], grid: Grid) -> bool | None:
    """Return whether the images match hashes made on that grid, or None if none can be compared."""
    shares = []
    for scene, date in ((imagery.scenes[0], "before"), (imagery.later, "after")):
        both = [(getattr(one, date), _hash(scene, grid, one.x, one.y)) for one in hashes]
        wrong = [(int(then, 16) ^ int(now, 16)).bit_count() for then, now in both if now]
        if not wrong:
            return None
        shares.append(1 - median(wrong) / CELLS**2)
    return min(shares) >= ALIKE


def _hash(scene: Scene, grid: Grid, x: int, y: int) -> str | None:
    rgb, valid = scene.on(grid).read(PixelBox(x, y, x + SIDE, y + SIDE))
    cells = cv2.resize(rgb.mean(axis=2), (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    detail = np.asarray(cells - cv2.blur(cells, (3, 3)))
    if not valid.all() or np.median(np.abs(detail)) < 0.1:  # flat ground says nothing
        return None
    return np.packbits(detail > 0).tobytes().hex()
