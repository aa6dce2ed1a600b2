"""Restoring the contrast of an image that is hazy or dull throughout."""

from dataclasses import dataclass

import cv2
import numpy as np

from roofdiff.geo.box import PixelBox
from roofdiff.geo.polygons import random_pixels
from roofdiff.imagery.pixels import Image
from roofdiff.imagery.scene import View

MIN_GREY_SPAN = 125  # grey levels between the quantiles below; clear imagery spans about 200
SPAN_QUANTILES = 0.005, 0.995
MAX_GAIN = 3.5
TARGET_GREY = 100  # the usual mean grey level of clear imagery
MIN_PIXELS = 512**2  # a smaller image may simply show one uniform field
SAMPLE_SIDE_PX, MAX_SAMPLES = 64, 64  # the side and the number of sampled windows


@dataclass(frozen=True)
class Contrast:
    """A linear stretch about the mean colour. The mean moves towards `TARGET_GREY`."""

    gain: float = 1
    colour: tuple[float, ...] = ()

    @classmethod
    def of(cls, view: View) -> "Contrast":
        """Return the stretch for an image: the identity once samples span enough grey levels."""
        whole, counts, sums = view.grid.window, np.zeros(256), np.zeros(3)
        if whole.area < MIN_PIXELS:
            return cls()
        span = 0
        for x, y in random_pixels(view.scene.footprint(view.grid), whole, MAX_SAMPLES):
            pixels = view.read(PixelBox(x, y, x, y).grown(SAMPLE_SIDE_PX // 2).clipped(whole))
            ground = pixels.valid & ~pixels.near(0) & ~pixels.near(255)
            grey = cv2.cvtColor(pixels.rgb, cv2.COLOR_RGB2GRAY)
            counts += np.bincount(grey[ground], minlength=256)
            sums += pixels.rgb[ground].sum(axis=0)
            span = np.ptp(np.searchsorted(counts.cumsum(), counts.sum() * np.array(SPAN_QUANTILES)))
            if span >= MIN_GREY_SPAN:
                return cls()
        if not span:
            return cls()
        # The gain rises smoothly from 1, so that two similar images get similar gains.
        return cls(min(float(MIN_GREY_SPAN / span) ** 1.5, MAX_GAIN), tuple(sums / counts.sum()))

    def __call__(self, image: Image) -> Image:
        if self.gain == 1:
            return image
        colour = np.array(self.colour)
        wanted = colour + (TARGET_GREY - colour.mean()) * (1 - 1 / self.gain**2)
        matrix = np.column_stack([self.gain * np.eye(3), wanted - self.gain * colour])
        return np.asarray(cv2.transform(image, matrix), np.uint8)
