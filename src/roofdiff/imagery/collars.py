"""Black or white padding that no tag declares.

Shadows and bright roofs reach pure black and white too. A blank patch is padding only if it runs
along the edge of the imagery, or is larger than any shadow or clipped roof.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import Mask, Pixels, dilated, label_patches

# In pixels of the model's grid, about half a metre each.
EDGE_CONTACT = {0: 48, 255: 128}  # by level: white roofs are longer than solid shadows
SOLID_RADIUS = 100
FRINGE = 2


def without_collars(read: Callable[[PixelBox], Pixels], window: PixelBox) -> Pixels:
    """Read a window, with its padding marked as missing."""
    pixels = read(window)
    # Padding is never enclosed by imagery within a window, unless it is large.
    suspects = [level for level in EDGE_CONTACT if _may_be_padded(pixels, level)]
    if not suspects:
        return pixels
    if min(window.shape) > 2 * SOLID_RADIUS and pixels.near(suspects[0], 1).all():
        return Pixels.missing(window)
    wide = window.grown(2 * SOLID_RADIUS + 16)
    context, valid = read(wide), pixels.valid
    for level in suspects:
        valid = valid & ~_padding(context, level)[window.within(wide)]
    return Pixels(pixels.rgb, valid)


def _may_be_padded(pixels: Pixels, level: int) -> bool:
    pure = pixels.near(level, 1)
    if (count := np.count_nonzero(pure)) < 16:
        return False
    beside_edge = dilated(~pixels.valid, 1)
    beside_edge[[0, -1]] = beside_edge[:, [0, -1]] = True
    return bool(count > SOLID_RADIUS**2 or np.count_nonzero(pure & beside_edge) >= 16)


def _padding(pixels: Pixels, level: int) -> Mask:
    blank = pixels.near(level)
    patches, count = label_patches(blank)

    def per_patch(mask: Mask) -> NDArray[np.intp]:
        return np.bincount(patches[mask & blank], minlength=count)

    flat = 2 * per_patch(pixels.near(level, 1)) > per_patch(blank)
    along_edge = per_patch(dilated(~pixels.valid, 1)) >= EDGE_CONTACT[level]
    if not (flat & (along_edge | (per_patch(blank) > (2 * SOLID_RADIUS) ** 2))).any():
        return np.zeros_like(blank)
    solid = per_patch(~dilated(np.pad(~blank, 1, constant_values=True), SOLID_RADIUS)[1:-1, 1:-1])
    return dilated((flat & (along_edge | (solid > 0)))[patches], FRINGE)
