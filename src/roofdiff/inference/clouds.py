"""The ground that a cloud hides, from a model's `hidden` output."""

import cv2
import numpy as np

from roofdiff.imagery.pixels import Mask, dilated
from roofdiff.inference.maps import Probabilities

HIDDEN = 0.5  # the probability that counts
NARROWEST = 15  # pixels; a smaller patch hides no building
RIM = 4  # pixels of thin cloud around it


def under_cloud(maps: Probabilities) -> Mask:
    if maps.hidden is None or not (hidden := maps.hidden[0] >= HIDDEN).any():
        return np.zeros(maps.change.shape[1:], bool)
    wide = cv2.morphologyEx(hidden.view(np.uint8), cv2.MORPH_OPEN, np.ones((NARROWEST,) * 2))
    return dilated(wide > 0, RIM)
