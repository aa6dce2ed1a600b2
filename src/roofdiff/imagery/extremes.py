"""Min-max normalisation over a whole image, for models that require it."""

from typing import NamedTuple

import numpy as np

from roofdiff.imagery.collars import without_collars
from roofdiff.imagery.pixels import Image
from roofdiff.imagery.scene import View

BLOCK_SIDE_PX = 1024


class Extremes(NamedTuple):
    darkest: int
    brightest: int

    @classmethod
    def of(cls, view: View) -> "Extremes":
        darkest, brightest = 255, 0
        for window in view.grid.window.blocks(BLOCK_SIDE_PX):
            rgb, valid = without_collars(view, window)
            values = rgb if valid.all() else rgb[valid]
            darkest, brightest = values.min(initial=darkest), values.max(initial=brightest)
            if (darkest, brightest) == (0, 255):  # usually true after the first block
                break
        return cls(int(darkest), int(brightest))

    def stretched(self, image: Image) -> Image:
        share = (np.arange(256) - self.darkest) / max(self.brightest - self.darkest, 1)
        return np.asarray((255 * share.clip(0, 1)).round().astype(np.uint8)[image])
