"""Using the roofs that a model saw to complete changed buildings, and to part neighbours."""

import cv2
import numpy as np
from numpy.typing import NDArray

from roofdiff.imagery.pixels import Mask, disc, label_patches
from roofdiff.inference.maps import NOT_ASSESSED, ROOF

WIDE = 3  # the radius in pixels of a part of a roof that needs only a hint of change
DIP = 10  # in percent
BODY = 5  # the radius of a building's body. A link between two bodies that is narrower is cut


def completed(sure: Mask, change: NDArray[np.uint8], roofs: NDArray[np.uint8], level: int) -> Mask:
    """The sure pixels, with the roofs that only one date has and that show some sign of change.

    Half of the threshold's `level` is sign enough, and so is a tenth over a wide part of a roof.
    A narrow dip in the probability is left open, because it is the gap between two houses.
    """
    before, after = roofs >= ROOF
    dip = cv2.morphologyEx(np.maximum.reduce(change), cv2.MORPH_BLACKHAT, disc(WIDE)) >= DIP
    hint = np.where(after, change[0], change[-1]) * ((before != after) & ~dip)
    faint = (hint >= max(level // 10, 1)) & ~sure
    cores = cv2.morphologyEx(faint.view(np.uint8), cv2.MORPH_OPEN, disc(WIDE))
    return np.asarray(
        sure | (hint >= max(level // 2, 1)) | (faint & (cv2.dilate(cores, disc(2)) > 0))
    )


def separated(changed: Mask) -> Mask:
    """With a line of pixels removed across each neck that joins two buildings.

    The model's probability dips along a boundary between roofs, which leaves only such a neck.
    """
    bodies = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_OPEN, disc(BODY))
    numbers, count = label_patches(bodies > 0)
    _, patches, boxes, _ = cv2.connectedComponentsWithStats(changed.view(np.uint8), connectivity=4)
    owners, inside = np.zeros(count, np.intp), np.flatnonzero(bodies)
    owners[numbers.ravel()[inside]] = np.ravel(patches)[inside]
    result, pair = changed.copy(), np.ones((2, 2), np.uint8)
    for patch in np.flatnonzero(np.bincount(owners) > 1):
        left, top, width, height, _ = boxes[patch]
        where = np.s_[top : top + height, left : left + width]
        own = patches[where] == patch
        outside = ~(own & (bodies[where] > 0))
        distance, nearest = cv2.distanceTransformWithLabels(outside.view(np.uint8), cv2.DIST_L2, 3)
        border = cv2.morphologyEx(nearest.astype(np.float32), cv2.MORPH_GRADIENT, pair) > 0
        result[where] &= ~(own & border & (distance < 2 * BODY))
    return result


def standing(roofs: NDArray[np.uint8]) -> Mask:
    """The roofs that both dates have."""
    least = np.minimum.reduce(roofs)
    return np.asarray((least >= ROOF) & (least != NOT_ASSESSED))
