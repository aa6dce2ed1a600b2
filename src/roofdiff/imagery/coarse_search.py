"""A wide search on small images, for dates too far apart for windows to match."""

import heapq
import itertools
import math
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from roofdiff.geo.box import PixelBox
from roofdiff.imagery.collars import without_collars
from roofdiff.imagery.matching import edges, subpixel_peak
from roofdiff.imagery.pixels import Pixels, warped
from roofdiff.imagery.resample import averaged
from roofdiff.imagery.scene import View

PIXEL_M = 3
MAX_SEARCH_M = 270
SIDE = 512  # coarse pixels of a map that are searched at once
PLAIN_SIDE = 192  # coarse pixels of a whole plain image
ZOOM_STEP, ZOOM_STEPS = 1.04, 6  # each way
TURN_STEP, TURN_STEPS = 2.5, 4  # degrees, each way
SHORTLIST = 10  # of those zooms and turns, chosen at half the size
# Two images of one size that span no more are a data set's chips, cut at one zoom and turn.
CHIP_M = 170

# A match's strength is its height over the other offsets, in standard deviations. Unrelated real
# scenes reach 3.8 near no offset, and 5 somewhere in a wide search.
SHARED, FOUND, FITTED, BEYOND_DOUBT = 4.0, 6.5, 7.5, 12
MIN_SEARCH_M2 = 400**2  # on less ground, a true pair may fail to match
BARE = 0.1  # the share of strong edges under which ground is an open field


class Search(NamedTuple):
    move: Affine | None  # from a pixel of the later date to its place in the earlier, if found
    unrelated: bool = False  # they should have matched somewhere, and did not


class _Peak(NamedTuple):
    strength: float
    nearby: float  # the strength of the best match within ten pixels of no offset
    move: Affine


def search(before: View, after: View, overlap: shapely.Geometry, pixel_size: float) -> Search:
    """Look for a shift between maps, and for a zoom and a turn as well between plain images."""
    plain = not before.scene.is_placed
    factor = min(PLAIN_SIDE / max(after.grid.window.shape) if plain else pixel_size / PIXEL_M, 1)
    grid = after.grid.resized(factor)
    to_fine, metres = ~after.grid.transform @ grid.transform, pixel_size / factor
    reach = PLAIN_SIDE // 5 if plain else math.ceil(MAX_SEARCH_M / metres)
    largest = max(shapely.get_parts(overlap), key=lambda part: part.area)
    x, y = (int(value * factor) for value in largest.representative_point().coords[0])
    window = grid.window if plain else PixelBox(x, y, x, y).grown(SIDE // 2).clipped(grid.window)
    later = without_collars(after.scene.on(grid), window)
    earlier = without_collars(before.scene.on(grid), window.grown(reach))
    if min(later.valid.sum(), earlier.valid.sum()) < 32**2:
        return Search(None)

    template, needed = edges(later), FOUND
    best = unturned = _peak(earlier, template, 0, 0)
    one_size = before.scene.grid.window == after.scene.grid.window
    chips = one_size and max(grid.window.shape) * metres <= CHIP_M
    if plain and not chips and unturned.strength < BEYOND_DOUBT:
        fitted = _best_fit(earlier, later, template)
        if fitted.strength > max(1.3 * unturned.strength, FITTED):
            best, needed = fitted, FITTED
    if best.strength >= needed:
        corner = to_fine @ Affine.translation(*window[:2])
        return Search(corner @ Affine.translation(-reach, -reach) @ best.move @ ~corner)
    shared = later.valid & earlier.valid[reach:-reach, reach:-reach]
    telling = shared.sum() * metres**2 >= MIN_SEARCH_M2 and not _is_bare(earlier)
    return Search(None, unrelated=bool(telling and unturned.nearby < SHARED))


def _best_fit(earlier: Pixels, later: Pixels, template: NDArray[np.float32]) -> _Peak:
    """Over a lattice of zooms and turns, then twice in halved steps around the best."""
    halved = averaged(earlier, 2), edges(averaged(later, 2))
    lattice = itertools.product(
        range(-ZOOM_STEPS, ZOOM_STEPS + 1), range(-TURN_STEPS, TURN_STEPS + 1)
    )
    tries: list[tuple[float, float]] = heapq.nlargest(
        SHORTLIST, lattice, key=lambda steps: _peak(*halved, *steps).strength
    )
    for step in (0.5, 0.25, 0):
        peaks = {steps: _peak(earlier, template, *steps) for steps in tries}
        zoom, turn = max(peaks, key=lambda steps: peaks[steps].strength)
        tries = [(zoom + a, turn + b) for a in (-step, 0, step) for b in (-step, 0, step)]
    return peaks[zoom, turn]


def _peak(earlier: Pixels, template: NDArray[np.float32], zoom: float, turn: float) -> _Peak:
    """The best place for the template in `earlier`, under so many steps of zoom and turn."""
    size = earlier.valid.shape[::-1]
    middle = Affine.translation(size[0] / 2, size[1] / 2)
    warp = middle @ Affine.scale(ZOOM_STEP**zoom) @ Affine.rotation(TURN_STEP * turn) @ ~middle
    shape = earlier.valid.shape
    rgb = warped(earlier.rgb, warp, shape)
    valid = warped(
        earlier.valid.view(np.uint8), warp, shape, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT
    )
    scores = cv2.matchTemplate(edges(Pixels(rgb, valid > 0)), template, cv2.TM_CCORR)
    reach = len(scores) // 2
    # The spread of the middle, where the images overlap most and chance matches are highest.
    inner = scores[reach // 2 : -(reach // 2), reach // 2 : -(reach // 2)]
    level = float(np.median(inner))
    spread = 1.4826 * float(np.median(np.abs(inner - level))) + 1e-6
    _, peak, _, (x, y) = cv2.minMaxLoc(scores)
    nearby = float(scores[reach - 10 : reach + 11, reach - 10 : reach + 11].max())
    place = Affine.translation(subpixel_peak(scores[y], x), subpixel_peak(scores[:, x], y))
    return _Peak((peak - level) / spread, (nearby - level) / spread, warp @ place)


def _is_bare(pixels: Pixels) -> bool:
    """Whether it is an open field, which keeps nothing to match once it is built over."""
    grey = cv2.cvtColor(pixels.rgb, cv2.COLOR_RGB2GRAY)
    contrast = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    return bool((contrast[pixels.valid] > 30).mean() < BARE)
