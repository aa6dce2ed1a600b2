"""16-bit and floating-point values to the bytes that models take."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

PERCENTILES = (0.1, 99.9)
BULK_PERCENTILES = (3, 97)  # the percentiles that glint and dead pixels cannot move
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
        # A band a row, as NumPy is slow along a last axis of three.
        bands = np.array(samples.T, np.float64, order="C")
        bands = bands.compress(np.isfinite(bands).all(axis=0), axis=1)
        if not bands.size:
            return cls(0, 1)
        for extreme in (np.min, np.max):  # a flat fill, if it is common
            fill = (bands == extreme(bands)).all(axis=0)
            if 0.03 < fill.mean() < 1:
                bands = bands.compress(~fill, axis=1)
        dark, bright = np.percentile(bands, BULK_PERCENTILES)
        reach = OUTLIER * (bright - dark)
        usual = ((bands >= dark - reach) & (bands <= bright + reach)).all(axis=0)
        bands = bands.compress(usual, axis=1) if usual.any() else bands
        lows, highs = np.percentile(bands, PERCENTILES, axis=1)
        low, span = float(lows.min()), float((highs - lows).max())
        return cls(low, low + (span or 1), tuple((lows - low).tolist()))

    def __call__(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        pixels = np.empty(values.shape, np.uint8)
        for band, haze in enumerate(self.haze):
            with np.errstate(over="ignore", invalid="ignore"):
                above = values[..., band].astype(np.float32) - np.float32(self.low + haze)
                share = np.fmax(above / (self.high - self.low), 0).clip(max=1)  # NaN becomes 0
            pixels[..., band] = share * (BRIGHTEST - DARKEST) + DARKEST + 0.5
        black, white = blank(values)
        pixels[black], pixels[white] = 0, 255
        return pixels


def blank(values: NDArray[Any]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Pixels that are zero, and that are full scale, in every band."""
    full = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else np.inf
    red, green, blue = np.moveaxis(values, -1, 0)
    grey = (red == green) & (green == blue)
    return grey & (red == 0), grey & (red == full)
