"""Using the roofs that a model saw to complete changed buildings, and to part neighbours."""

import cv2
import numpy as np
from numpy.typing import NDArray

from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import Components, Mask, disc, label_components
from roofdiff.inference.maps import NOT_ASSESSED, ROOF

WIDE = 3  # the radius in pixels of a part of a roof that needs only a hint of change
DIP = 10  # in percent
BODY = 5  # the radius of a building's body. A link between two bodies that is narrower is cut


def faintest(level: int) -> int:
    """The least percentage that can belong to a building, under a threshold of this level."""
    return max(level // 10, 1)


def completed(sure: Mask, change: NDArray[np.uint8], roofs: NDArray[np.uint8], level: int) -> Mask:
    """The sure pixels, with the roofs that only one date has and that show some sign of change.

    Half of the threshold's `level` is sign enough, and so is a tenth over a wide part of a roof.
    A narrow dip in the probability is left open, because it is the gap between two houses.
    """
    before, after = roofs >= ROOF
    dip = cv2.morphologyEx(np.maximum.reduce(change), cv2.MORPH_BLACKHAT, disc(WIDE)) >= DIP
    hint = (change[0] * (after & ~before) + change[-1] * (before & ~after)) * ~dip
    faint = (hint >= faintest(level)) & ~sure
    cores = cv2.morphologyEx(faint.view(np.uint8), cv2.MORPH_OPEN, disc(WIDE))
    return np.asarray(
        sure | (hint >= max(level // 2, 1)) | (faint & (cv2.dilate(cores, disc(2)) > 0))
    )


def separated(changed: Mask) -> Mask:
    """With a line of pixels removed across each neck that joins two buildings.

    The model's probability dips along a boundary between roofs, which leaves only such a neck.
    """
    bodies = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_OPEN, disc(BODY))
    patches, (numbers, count) = Components.of(changed), label_components(bodies.view(bool))
    owners = np.zeros(count, np.intp)  # the patch of each body
    owners[numbers.ravel()[patches.places]] = patches.owners
    joined = np.flatnonzero(np.bincount(owners[1:]) > 1)
    result, pair, boxes = (
        changed.copy(),
        np.ones((2, 2), np.uint8),
        patches.boxes() if len(joined) else [],
    )
    for patch in joined:
        where = boxes[patch].within(PixelBox(0, 0, *changed.shape[::-1]))
        own = patches.labels[where] == patch
        outside = ~(own & (bodies[where] > 0))
        distance, nearest = cv2.distanceTransformWithLabels(outside.view(np.uint8), cv2.DIST_L2, 3)
        border = cv2.morphologyEx(nearest.astype(np.float32), cv2.MORPH_GRADIENT, pair) > 0
        result[where] &= ~(own & border & (distance < 2 * BODY))
    return result


def standing(roofs: NDArray[np.uint8]) -> Mask:
    """The roofs that both dates have."""
    least = np.minimum.reduce(roofs)
    return np.asarray((least >= ROOF) & (least != NOT_ASSESSED))
