"""Converting 16-bit and floating-point values to the 8-bit input of the models."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

PERCENTILES = (0.1, 99.9)
BULK_PERCENTILES = (3, 97)  # robust to sun glint and dead pixels
OUTLIER_RANGES = 3  # values over this many bulk ranges outside the bulk are outliers
MAX_BAND_GAIN = 1.6  # in clear imagery, the ranges of the bands differ by about 5%
DARKEST, BRIGHTEST = 10, 245  # 0 and 255 are reserved for blank pixels


@dataclass(frozen=True)
class Stretch:
    """A linear stretch that undoes haze, which lifts each band and narrows its range."""

    low: float
    high: float
    haze: tuple[float, ...] = (0, 0, 0)  # how far each band's darkest value lies above `low`
    gains: tuple[float, ...] = (1, 1, 1)  # what widens each band's range to `high` - `low`

    @classmethod
    def fitted(cls, samples: NDArray[Any]) -> "Stretch":
        """Return the stretch fitted to a sample of pixels, one in each row."""
        # One band per row, because NumPy is slow along a last axis of length three.
        bands = np.array(samples.T, np.float64, order="C")
        bands = bands.compress(np.isfinite(bands).all(axis=0), axis=1)
        if not bands.size:
            return cls(0, 1)
        for extreme in (np.min, np.max):  # drop uniform nodata fill: an extreme value in over 3%
            fill = (bands == extreme(bands)).all(axis=0)
            if 0.03 < fill.mean() < 1:
                bands = bands.compress(~fill, axis=1)
        dark, bright = np.percentile(bands, BULK_PERCENTILES)
        reach = OUTLIER_RANGES * (bright - dark)
        usual = ((bands >= dark - reach) & (bands <= bright + reach)).all(axis=0)
        bands = bands.compress(usual, axis=1) if usual.any() else bands
        lows, highs = np.percentile(bands, PERCENTILES, axis=1)
        low, span = float(lows.min()), float((highs - lows).max()) or 1
        gains = span / (highs - lows).clip(span / MAX_BAND_GAIN)
        return cls(low, low + span, tuple((lows - low).tolist()), tuple(gains.tolist()))

    def reversed(self) -> "Stretch":
        """Return the stretch for the bands in the opposite order."""
        return Stretch(self.low, self.high, self.haze[::-1], self.gains[::-1])

    def __call__(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        pixels = np.empty(values.shape, np.uint8)
        for band, (haze, gain) in enumerate(zip(self.haze, self.gains, strict=True)):
            with np.errstate(over="ignore", invalid="ignore"):
                above = values[..., band].astype(np.float32) - np.float32(self.low + haze)
                share = np.fmax(above * (gain / (self.high - self.low)), 0).clip(max=1)  # NaN is 0
            pixels[..., band] = share * (BRIGHTEST - DARKEST) + DARKEST + 0.5
        black, white = blank(values)
        pixels[black], pixels[white] = 0, 255
        return pixels


def blank(values: NDArray[Any]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return two masks: pixels that are zero in every band, and full scale in every band."""
    full = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else np.inf
    red, green, blue = np.moveaxis(values, -1, 0)
    grey = (red == green) & (green == blue)
    return grey & (red == 0), grey & (red == full)
