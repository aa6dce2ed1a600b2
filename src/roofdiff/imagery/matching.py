"""Measuring the offset between the before and after images in one window."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from roofdiff.imagery.pixels import Pixels, dilated

PEAK_RADIUS_PX = 6


class Match(NamedTuple):
    x: float
    y: float
    clarity: float  # the peak correlation divided by the highest outside `PEAK_RADIUS_PX`


def match(wide: Pixels, patch: Pixels) -> Match | None:
    """Return the offset of `patch` from the centre of `wide`; None if mostly nodata or blank."""
    if patch.valid.mean() < 0.25 or wide.valid.sum() < 0.25 * patch.valid.size:
        return None
    scores = cv2.matchTemplate(edges(wide), edges(patch), cv2.TM_CCORR)
    _, peak, _, (x, y) = cv2.minMaxLoc(scores)
    if peak <= 0:
        return None
    rows, columns = np.ogrid[: scores.shape[0], : scores.shape[1]]
    rival = scores[np.hypot(columns - x, rows - y) > PEAK_RADIUS_PX].max()
    return Match(
        subpixel_peak(scores[y], x) - scores.shape[1] // 2,
        subpixel_peak(scores[:, x], y) - scores.shape[0] // 2,
        peak / max(float(rival), peak / 100),
    )


def edges(pixels: Pixels) -> NDArray[np.float32]:
    """Return edge orientations without polarity, which are robust to season and exposure."""
    grey = cv2.cvtColor(pixels.rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    smooth = cv2.GaussianBlur(grey, (5, 5), 1)
    dx, dy = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    energy = dx * dx + dy * dy
    weight = ~dilated(~pixels.valid, 3) / (energy + cv2.blur(energy, (15, 15)) + 16)
    doubled = [(dx * dx - dy * dy) * weight, 2 * dx * dy * weight]
    return np.asarray(cv2.merge([part - cv2.blur(part, (17, 17)) for part in doubled]), np.float32)


def subpixel_peak(profile: cv2.typing.MatLike, index: int) -> float:
    """Return the subpixel position of a peak, from a parabola through it and its neighbours."""
    if not 0 < index < len(profile) - 1:
        return index
    left, middle, right = profile[index - 1 : index + 2]
    return index + float((right - left) / max(2 * (2 * middle - left - right), 1e-6))
