"""The pixels that cloud, trees or shade hide, from a model's outputs."""

import cv2
import numpy as np

from roofdiff.imagery.pixels import Mask, dilated
from roofdiff.inference.maps import Percent

MIN_CLOUD_PERCENT = 40
MIN_CLOUD_WIDTH = 15  # pixels; a smaller cloud hides no building
THIN_CLOUD_WIDTH = 4  # pixels around a cloud that are hidden too


def under_cloud(maps: Percent) -> Mask:
    """Return the pixels under cloud, with any holes that a cloud encloses."""
    clouds = np.zeros(maps.change.shape[1:], np.uint8)
    if maps.hidden is None or not (hidden := maps.hidden[0] >= MIN_CLOUD_PERCENT).any():
        return clouds.view(bool)
    wide = cv2.morphologyEx(hidden.view(np.uint8), cv2.MORPH_OPEN, np.ones((MIN_CLOUD_WIDTH,) * 2))
    outlines, _ = cv2.findContours(wide, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(clouds, outlines, -1, (1,), cv2.FILLED)
    return dilated(clouds > 0, THIN_CLOUD_WIDTH)


def under_trees(maps: Percent) -> Mask:
    """Return footprint pixels with no visible roof that are more likely obscured than gone."""
    if maps.obscured is None:
        return np.zeros(maps.change.shape[1:], bool)
    obscured, gone = maps.obscured[0], maps.change[-1]
    return np.asarray((obscured > gone) & (obscured + gone >= 50))
