"""The pixels that count for more in the loss, because they are few and decide a building."""

import cv2
import numpy as np

from roofdiff.imagery.pixels import Mask, disc, label_components
from roofdiff.training.data.crops import Shares, grown

NEAR = 3  # pixels
HOUSE = 600  # pixels; a smaller patch is emphasised


def gaps(buildings: Shares) -> Shares:
    """The narrow ground between neighbouring buildings."""
    return np.asarray(cv2.morphologyEx(buildings, cv2.MORPH_BLACKHAT, disc(NEAR)), np.float32)


def small_components(changed: Shares | Mask, most: float) -> Shares:
    """A factor of up to `most` on and around small patches, so that a shed counts like a house."""
    numbers, count = label_components(changed > 0.5)
    factors = (HOUSE / np.bincount(numbers.ravel(), minlength=count).clip(1)).clip(1, most)
    cut_off = np.concatenate([numbers[[0, -1]].ravel(), numbers[:, [0, -1]].ravel()])
    factors[0] = factors[cut_off] = 1
    return grown(factors.astype(np.float32).take(numbers), NEAR)
