"""Restoring the contrast of a date that is hazy or flat all over."""

from dataclasses import dataclass

import cv2
import numpy as np

from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import Image
from roofdiff.imagery.scene import View

DULL = 125  # levels between the darkest and the brightest ground; clear imagery spans about 200
PERCENTILES = 0.005, 0.995
MOST_GAIN = 3.5
MIDDLE = 100  # the usual level of clear imagery
LEAST_PIXELS = 512**2  # a smaller scene may be one flat field
PROBE, PROBES = 64, 64  # pixels a side of each sample, and the most samples


@dataclass(frozen=True)
class Contrast:
    """Spreads the levels around a date's mean colour, which keeps its hue and nears `MIDDLE`."""

    gain: float = 1
    colour: tuple[float, ...] = ()

    @classmethod
    def of(cls, view: View) -> "Contrast":
        """No change as soon as the samples show a clear picture, which is usually at once."""
        whole, counts, sums = view.grid.window, np.zeros(256), np.zeros(3)
        if whole.area < LEAST_PIXELS:
            return cls()
        places = np.random.default_rng(0).random((PROBES, 2)) * whole[2:]
        for x, y in places.astype(int).tolist():
            pixels = view.read(PixelBox(x, y, x, y).grown(PROBE // 2).clipped(whole))
            ground = pixels.valid & ~pixels.near(0) & ~pixels.near(255)
            grey = cv2.cvtColor(pixels.rgb, cv2.COLOR_RGB2GRAY)
            counts += np.bincount(grey[ground], minlength=256)
            sums += pixels.rgb[ground].sum(axis=0)
            span = np.ptp(np.searchsorted(counts.cumsum(), counts.sum() * np.array(PERCENTILES)))
            if span >= DULL:
                return cls()
        if not span:
            return cls()
        # The gain rises smoothly from 1, so that two like dates are treated alike.
        return cls(min(float(DULL / span) ** 1.5, MOST_GAIN), tuple(sums / counts.sum()))

    def __call__(self, image: Image) -> Image:
        if self.gain == 1:
            return image
        colour = np.array(self.colour)
        wanted = colour + (MIDDLE - colour.mean()) * (1 - 1 / self.gain**2)
        matrix = np.column_stack([self.gain * np.eye(3), wanted - self.gain * colour])
        return np.asarray(cv2.transform(image, matrix), np.uint8)
