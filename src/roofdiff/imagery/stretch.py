"""16-bit and floating-point values to the bytes that models take."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

PERCENTILES = (0.1, 99.9)
DARKEST, BRIGHTEST = 10, 245  # pure black and white are left to blank pixels


@dataclass(frozen=True)
class Stretch:
    """One line for all bands and the whole scene, so colours hold and tiles match."""

    low: float
    high: float

    @classmethod
    def fitted(cls, samples: NDArray[Any]) -> "Stretch":
        values = samples[np.isfinite(samples)].astype(np.float64)
        low, high = np.percentile(values, PERCENTILES) if values.size else (0, 1)
        return cls(float(low), float(high if high > low else low + 1))

    def __call__(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = (values.astype(np.float32) - self.low) / (self.high - self.low)
        scaled = np.nan_to_num(scaled, copy=False).clip(0, 1)
        pixels: NDArray[np.uint8] = (scaled * (BRIGHTEST - DARKEST) + DARKEST + 0.5).astype(
            np.uint8
        )
        black, white = blank(values)
        pixels[black], pixels[white] = 0, 255
        return pixels


def blank(values: NDArray[Any]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Pixels that are zero, and that are full scale, in every band."""
    full = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else np.inf
    red, green, blue = np.moveaxis(values, -1, 0)
    grey = (red == green) & (green == blue)
    return grey & (red == 0), grey & (red == full)
