"""The ground that a cloud hides, from a model's `hidden` output."""

from collections.abc import Sequence

import cv2
import numpy as np

from roofdiff.imagery.pixels import Image, Mask, dilated
from roofdiff.inference.maps import Percent

HIDDEN = 40  # the percentage that counts
NARROWEST = 15  # pixels; a smaller patch hides no building
RIM = 4  # pixels of thin cloud around it
BAND = 25  # pixels between two patches of one roof, at most
RECTANGULAR = 0.88  # the share of its bounding rectangle that a roof fills; an oval fills 0.79
WHITE = 180  # the mean level of a date that has such a roof


def under_cloud(maps: Percent, before: Image, after: Image) -> Mask:
    """The hidden ground. A white rectangle is no cloud, and goes into `maps` as a roof."""
    clouds = np.zeros(maps.change.shape[1:], np.uint8)
    if maps.hidden is None or not (hidden := maps.hidden[0] >= HIDDEN).any():
        return clouds.view(bool)
    wide = cv2.morphologyEx(hidden.view(np.uint8), cv2.MORPH_OPEN, np.ones((NARROWEST,) * 2))
    # The model may take a band across a blank roof for roof, and the rest for cloud.
    for outline in _outlines(cv2.morphologyEx(wide, cv2.MORPH_CLOSE, np.ones((BAND, BAND)))):
        rectangle, corners = cv2.minAreaRect(outline), outline[:, 0]
        seen_whole = (corners > 0).all() and (corners < np.subtract(wide.shape[::-1], 1)).all()
        if seen_whole and cv2.contourArea(outline) >= RECTANGULAR * np.prod(rectangle[1]):
            roof = cv2.fillPoly(0 * clouds, [cv2.boxPoints(rectangle).round().astype(int)], (1,))
            _add_roof(maps, roof > 0, before, after)
            cv2.fillPoly(wide, [outline], (0,))
    cv2.drawContours(clouds, _outlines(wide), -1, (1,), cv2.FILLED)
    return dilated(clouds > 0, RIM)


def _outlines(mask: cv2.typing.MatLike) -> Sequence[cv2.typing.MatLike]:
    return cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def _add_roof(maps: Percent, roof: Mask, before: Image, after: Image) -> None:
    """A vast blank roof looks like cloud from within, so the model said nothing of it."""
    if maps.roofs is None or maps.hidden is None:
        return
    for date, image in enumerate((before, after)):
        if image[roof].mean() >= WHITE:
            maps.roofs[date, roof] = maps.hidden[0, roof].max()
    earlier, later = maps.roofs[:, roof].astype(np.uint16)
    changes = np.stack([later * (100 - earlier), earlier * (100 - later)]) // 100
    maps.change[:, roof] = changes if len(maps.change) == 2 else changes.max(axis=0)
