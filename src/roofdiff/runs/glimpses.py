"""Recognising a run's imagery again, under any file name, format or CRS.

A glimpse is a perceptual hash of a few metres of ground: for each cell, whether it is brighter than
its neighbours. Another copy of the same flight keeps it, and another flight does not.
"""

from statistics import median

import cv2
import numpy as np
import shapely

from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid, apply
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.scene import Scene
from roofdiff.runs.record import Glimpse

COUNT, TRIES = 7, 200
SIDE, CELLS = 32, 16  # pixels of the working grid, and cells, a side
ALIKE = 0.82  # the share of cells on which two copies of one flight agree, at least


def take_glimpses(pair: Pair) -> list[Glimpse]:
    layout, found = pair.layout, list[Glimpse]()
    places = np.random.default_rng(0).random((TRIES, 2)) * layout.output.window[2:]
    places = places[shapely.intersects_xy(layout.overlap, *places.T)]
    for x, y in apply(~pair.to_output, places).astype(int).tolist():
        before, after = (_hash(scene, layout.working, x, y) for scene in (pair.earlier, pair.later))
        if before and after:
            found.append(Glimpse(x=x, y=y, before=before, after=after))
        if len(found) == COUNT:
            break
    return found


def shows_the_same(pair: Pair, glimpses: list[Glimpse], grid: Grid) -> bool | None:
    """Whether both dates are those glimpsed on that working grid; None if they lie elsewhere."""
    shares = []
    for scene, date in ((pair.earlier, "before"), (pair.later, "after")):
        both = [(getattr(one, date), _hash(scene, grid, one.x, one.y)) for one in glimpses]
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
