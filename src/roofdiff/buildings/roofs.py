"""Using building segmentation to complete changed buildings and to separate neighbours."""

import cv2
import numpy as np
from numpy.typing import NDArray

from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import Components, Mask, disc, label_components
from roofdiff.inference.maps import NOT_ASSESSED, ROOF

WIDE_RADIUS_PX = 3  # a roof region this wide needs only a tenth of the threshold
MIN_DIP_PERCENT = 10  # the depth of a probability dip that counts as a gap between houses
BODY_RADIUS_PX = 5  # a disc this large fits in a building, but not in a neck between two


def faintest(level: int) -> int:
    """Return the lowest change percentage that a building can include, at threshold `level`."""
    return max(level // 10, 1)


def completed(sure: Mask, change: NDArray[np.uint8], roofs: NDArray[np.uint8], level: int) -> Mask:
    """Return the `sure` mask, expanded into roof pixels that are present in only one image.

    These need a change probability of half the threshold `level`, or a tenth in wide regions.
    Narrow dips in the probability are excluded, because they are the gaps between houses.
    """
    before, after = roofs >= ROOF
    depth = cv2.morphologyEx(np.maximum.reduce(change), cv2.MORPH_BLACKHAT, disc(WIDE_RADIUS_PX))
    dip = depth >= MIN_DIP_PERCENT
    hint = (change[0] * (after & ~before) + change[-1] * (before & ~after)) * ~dip
    faint = (hint >= faintest(level)) & ~sure
    cores = cv2.morphologyEx(faint.view(np.uint8), cv2.MORPH_OPEN, disc(WIDE_RADIUS_PX))
    return np.asarray(
        sure | (hint >= max(level // 2, 1)) | (faint & (cv2.dilate(cores, disc(2)) > 0))
    )


def separated(changed: Mask) -> Mask:
    """Return the mask with a line of pixels removed across each neck between two buildings.

    The change probability dips at the boundary between two roofs, which leaves such a neck.
    """
    bodies = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_OPEN, disc(BODY_RADIUS_PX))
    patches, (numbers, count) = Components.of(changed), label_components(bodies.view(bool))
    owners = np.zeros(count, np.intp)  # the component of each body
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
        result[where] &= ~(own & border & (distance < 2 * BODY_RADIUS_PX))
    return result


def standing(roofs: NDArray[np.uint8]) -> Mask:
    """Return a mask of the roofs that are present in both images."""
    least = np.minimum.reduce(roofs)
    return np.asarray((least >= ROOF) & (least != NOT_ASSESSED))
