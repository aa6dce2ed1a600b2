"""Co-registration at low resolution, for images whose offset is too large for window matching."""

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

SEARCH_PIXEL_M = 3  # resolution of the search in georeferenced images
MAX_SEARCH_M = 270
SEARCH_SIDE_PX = 512  # side of the window searched for in a georeferenced image
UNREFERENCED_SIDE_PX = 192  # a non-georeferenced image is reduced to at most this side
SCALE_STEP, SCALE_STEPS = 1.04, 6  # scale factor per step; steps in each direction
ROTATION_STEP_DEG, ROTATION_STEPS = 2.5, 4  # degrees per step; steps in each direction
SHORTLIST_SIZE = 10  # (scale, rotation) candidates kept after a first pass at half resolution
# Equal-sized images up to this wide are treated as dataset chips, with equal scale and rotation.
MAX_CHIP_M = 170

# A match's strength is its z-score among the scores of all offsets. Unrelated real images reach
# about 5 somewhere in a wide search.
MIN_SHIFT_ZSCORE, MIN_FIT_ZSCORE = 6.5, 7.5  # to accept a shift; a shift with scale and rotation
CERTAIN_ZSCORE = 12  # a shift this strong skips the scale and rotation search
MIN_SEARCH_M2 = 400**2  # in a smaller area, even images of the same place may fail to match
MIN_CORNER_SHARE = 0.3  # an image with a smaller share of pixels at corners is featureless
MIN_CORNER_LEVELS = 7  # a corner's contrast in its weaker direction
# Two images show one place if any small patch of them matches near its own position.
PATCH_PX, PATCH_REACH_PX = 40, 20  # its side, and the offsets among which its z-score is taken
MIN_PATCH_ZSCORE = 5.5


class Search(NamedTuple):
    move: Affine | None  # from after-image pixels to before-image pixels; None if not found
    unrelated: bool = False  # there was enough area and detail to match, and nothing did


class _Peak(NamedTuple):
    strength: float
    move: Affine


def search(before: View, after: View, overlap: shapely.Geometry, pixel_size: float) -> Search:
    """Search for a shift, and in non-georeferenced images also for a scale and a rotation."""
    plain = not before.scene.is_placed
    longest = max(after.grid.window.shape)
    factor = min(UNREFERENCED_SIDE_PX / longest if plain else pixel_size / SEARCH_PIXEL_M, 1)
    grid = after.grid.resized(factor)
    to_fine, metres = ~after.grid.transform @ grid.transform, pixel_size / factor
    reach = UNREFERENCED_SIDE_PX // 5 if plain else math.ceil(MAX_SEARCH_M / metres)
    largest = max(shapely.get_parts(overlap), key=lambda part: part.area)
    x, y = (int(value * factor) for value in largest.representative_point().coords[0])
    central = PixelBox(x, y, x, y).grown(SEARCH_SIDE_PX // 2).clipped(grid.window)
    window = grid.window if plain else central
    later = without_collars(after.scene.on(grid), window)
    earlier = without_collars(before.scene.on(grid), window.grown(reach))
    if min(later.valid.sum(), earlier.valid.sum()) < 32**2:
        return Search(None)

    template, needed = edges(later), MIN_SHIFT_ZSCORE
    strengths = _patch_strengths(edges(earlier), template, reach)
    # A patch that matches in place outweighs a shift of a repeating pattern, such as an orchard.
    if not plain and strengths[PATCH_REACH_PX // 2, PATCH_REACH_PX // 2] >= MIN_SHIFT_ZSCORE:
        return Search(Affine.identity())
    best = unturned = _peak(earlier, template, 0, 0)
    one_size = before.scene.grid.window == after.scene.grid.window
    chips = one_size and max(grid.window.shape) * metres <= MAX_CHIP_M
    if plain and not chips and unturned.strength < CERTAIN_ZSCORE:
        fitted = _best_fit(earlier, later, template)
        if fitted.strength > max(1.3 * unturned.strength, MIN_FIT_ZSCORE):
            best, needed = fitted, MIN_FIT_ZSCORE
    if best.strength >= needed:
        corner = to_fine @ Affine.translation(*window[:2])
        return Search(corner @ Affine.translation(-reach, -reach) @ best.move @ ~corner)
    shared = later.valid & earlier.valid[reach:-reach, reach:-reach]
    if shared.sum() * metres**2 < MIN_SEARCH_M2 or _is_bare(earlier):
        return Search(None)
    return Search(None, unrelated=bool(strengths.max() < MIN_PATCH_ZSCORE))


def _patch_strengths(
    earlier: NDArray[np.float32], later: NDArray[np.float32], margin: int
) -> NDArray[np.float32]:
    """Return the highest z-score of any patch, for each offset of up to half of PATCH_REACH_PX.

    Both arrays hold edges. `earlier` is `margin` pixels larger on each side.
    """
    best = np.zeros((2 * PATCH_REACH_PX + 1,) * 2, np.float32)
    corners = (range(0, side - PATCH_PX + 1, PATCH_PX // 2) for side in later.shape[:2])
    for y, x in itertools.product(*corners):
        patch = PixelBox(x, y, x + PATCH_PX, y + PATCH_PX)
        wide = patch.moved(margin, margin).grown(PATCH_REACH_PX)
        around = earlier[wide.top : wide.bottom, wide.left : wide.right]
        scores = np.asarray(
            cv2.matchTemplate(around, later[y : patch.bottom, x : patch.right], cv2.TM_CCORR)
        )
        best = np.maximum(best, (scores - scores.mean()) / (scores.std() + 1))
    near = slice(PATCH_REACH_PX // 2, -PATCH_REACH_PX // 2)
    return best[near, near]


def _best_fit(earlier: Pixels, later: Pixels, template: NDArray[np.float32]) -> _Peak:
    """Return the best match over a grid of scales and rotations, refined twice around the best."""
    halved = averaged(earlier, 2), edges(averaged(later, 2))
    lattice = itertools.product(
        range(-SCALE_STEPS, SCALE_STEPS + 1), range(-ROTATION_STEPS, ROTATION_STEPS + 1)
    )
    tries: list[tuple[float, float]] = heapq.nlargest(
        SHORTLIST_SIZE, lattice, key=lambda steps: _peak(*halved, *steps).strength
    )
    for step in (0.5, 0.25, 0):
        peaks = {steps: _peak(earlier, template, *steps) for steps in tries}
        zoom, turn = max(peaks, key=lambda steps: peaks[steps].strength)
        tries = [(zoom + a, turn + b) for a in (-step, 0, step) for b in (-step, 0, step)]
    return peaks[zoom, turn]


def _peak(earlier: Pixels, template: NDArray[np.float32], zoom: float, turn: float) -> _Peak:
    """Return the template's best match in `earlier`, scaled `zoom` and rotated `turn` steps."""
    size = earlier.valid.shape[::-1]
    middle = Affine.translation(size[0] / 2, size[1] / 2)
    scale, rotation = Affine.scale(SCALE_STEP**zoom), Affine.rotation(ROTATION_STEP_DEG * turn)
    warp = middle @ scale @ rotation @ ~middle
    shape = earlier.valid.shape
    rgb = warped(earlier.rgb, warp, shape)
    valid = warped(
        earlier.valid.view(np.uint8), warp, shape, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT
    )
    scores = cv2.matchTemplate(edges(Pixels(rgb, valid > 0)), template, cv2.TM_CCORR)
    reach = len(scores) // 2
    # Estimate the spread from central offsets, where overlap and chance scores are highest.
    inner = scores[reach // 2 : -(reach // 2), reach // 2 : -(reach // 2)]
    level = float(np.median(inner))
    spread = 1.4826 * float(np.median(np.abs(inner - level))) + 1e-6
    _, peak, _, (x, y) = cv2.minMaxLoc(scores)
    place = Affine.translation(subpixel_peak(scores[y], x), subpixel_peak(scores[:, x], y))
    return _Peak((peak - level) / spread, warp @ place)


def _is_bare(pixels: Pixels) -> bool:
    """Return whether the image lacks corners to match later, as a field does even with furrows."""
    grey = cv2.cvtColor(pixels.rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    is_corner = cv2.cornerMinEigenVal(grey, blockSize=5) > MIN_CORNER_LEVELS**2
    return bool(is_corner[pixels.valid].mean() < MIN_CORNER_SHARE)
