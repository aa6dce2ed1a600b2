"""16-bit and floating-point values to the bytes that models take."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

PERCENTILES = (0.1, 99.9)
BULK = (3, 97)  # the percentiles that glint and dead pixels cannot move
OUTLIER = 3  # times the width of that bulk, beyond it
DARKEST, BRIGHTEST = 10, 245  # pure black and white are left to blank pixels


@dataclass(frozen=True)
class Stretch:
    """One slope for all bands and all tiles of a kind, so colours hold and tiles match."""

    low: float
    high: float
    haze: tuple[float, ...] = (0, 0, 0)  # how far each band's darkest value lies above `low`

    @classmethod
    def fitted(cls, samples: NDArray[Any]) -> "Stretch":
        """The stretch for a sample of pixels, one in each row."""
        pixels = samples[np.isfinite(samples).all(axis=1)].astype(np.float64)
        for extreme in (np.min, np.max):  # a flat fill, if it is common
            fill = (pixels == extreme(pixels)).all(axis=1) if len(pixels) else np.zeros(0, bool)
            if 0.03 * len(pixels) < fill.sum() < len(pixels):
                pixels = pixels[~fill]
        if not len(pixels):
            return cls(0, 1)
        dark, bright = np.percentile(pixels, BULK)
        reach = OUTLIER * (bright - dark)
        usual = ((pixels >= dark - reach) & (pixels <= bright + reach)).all(axis=1)
        lows, highs = np.percentile(pixels[usual] if usual.any() else pixels, PERCENTILES, axis=0)
        low, span = float(lows.min()), float((highs - lows).max())
        return cls(low, low + (span or 1), tuple((lows - low).tolist()))

    def __call__(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        with np.errstate(over="ignore", invalid="ignore"):
            lows = np.add(self.low, self.haze).astype(np.float32)
            scaled = (values.astype(np.float32) - lows) / (self.high - self.low)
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
