"""From the teacher's roofs in two images to one mask of roof classes."""

import cv2
import numpy as np
from numpy.typing import NDArray

from roofdiff.datasets.roof_classes import ROOF_CLASSES
from roofdiff.imagery.pixels import Mask, dilated, disc
from roofdiff.training.data.crops import Buildings, Shares

MIN_ROOF, MAX_BACKGROUND = 0.48, 0.28  # probability limits; between them, the teacher is unsure
MIN_DIFFERENCE = 0.35  # between the two probabilities, from which a roof may have changed
MIN_CHANGE_PIXELS = 120  # 30 m² at 0.5 m
CLEAR_CHANGE = 0.7  # the least mean difference between the two probabilities of a changed roof


def roof_classes(roofs: Shares, valid: Mask, may_have_changed: bool) -> NDArray[np.uint8]:
    """Return the class of each pixel, given the probability of a roof in each image.

    The mean over both images is more reliable than either, wherever nothing changed.
    """
    number, mean = ROOF_CLASSES.number, roofs.mean(axis=0)
    classes = np.full(valid.shape, number("unchanged"), np.uint8)
    classes[mean <= MAX_BACKGROUND] = number("no building")
    classes[mean >= MIN_ROOF] = number("standing")
    if may_have_changed:
        gains = {"new": roofs[1] - roofs[0], "demolished": roofs[0] - roofs[1]}
        differences = {name: _solid(gain > MIN_DIFFERENCE) for name, gain in gains.items()}
        classes[dilated(differences["new"] | differences["demolished"], 1)] = number("unknown")
        for name, gain in gains.items():
            classes[_clear_changes(gain)] = number(name)
    classes[~valid] = number("unknown")
    return classes


def _solid(mask: Mask) -> Mask:
    """Remove the slivers that a small offset leaves along the edges of roofs."""
    return np.asarray(cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, disc(3)) > 0)


def _clear_changes(gain: Shares) -> Mask:
    buildings = Buildings(_solid(gain > 0.5))
    means = np.bincount(buildings.numbers.ravel(), gain.ravel()) / buildings.areas.clip(1)
    return buildings.where((buildings.areas >= MIN_CHANGE_PIXELS) & (means >= CLEAR_CHANGE))
