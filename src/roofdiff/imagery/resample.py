"""Reading one file onto another grid, with a single resampling.

Every step is anchored to a grid and not to the window, so a pixel has the same value whichever
block it is read in.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Points
from roofdiff.imagery.access import Handles
from roofdiff.imagery.bands import extent
from roofdiff.imagery.pixels import Pixels, dilated, mosaic
from roofdiff.imagery.tile import Tile

MESH_STEP_PX = 32  # source positions are computed at this spacing, and interpolated in between
MAX_READ_PIXELS = 2**23  # source pixels held at once
SEAM_PX = 0.01  # tolerance, so that a pixel exactly between two tiles is not dropped by both

Map = cv2.typing.MatLike


@dataclass(frozen=True)
class Resampler:
    tile: Tile
    handles: Handles
    to_source: Callable[[Points], Points]  # maps target pixel positions to the tile's pixels
    ratio: float  # source pixels per target pixel, along one side

    def read(self, window: PixelBox) -> Pixels:
        if (source := self._aligned(window)) is not None:
            return mosaic(source, [(source.clipped(self.tile.grid.window), self._native)])
        factor = self._overview[0] * self._reduction
        side = max(int(math.sqrt(MAX_READ_PIXELS) * factor / self.ratio), 1)
        return mosaic(window, [(part, self._warped) for part in window.blocks(side)])

    @property
    def decoding_cost(self) -> float:
        """The approximate time to decode an area, as a share of that at full resolution."""
        # All of a JPEG's bytes are parsed at any scale, so halving its size saves no time.
        return min(2 / self._reduction, 1) / self._overview[0] ** 2

    @property
    def _overview(self) -> tuple[int, int | None]:
        """The factor and the level of the smallest overview that loses no detail."""
        levels = enumerate(self.tile.overviews)
        return max(((f, level) for level, f in levels if f < self.ratio * 1.01), default=(1, None))

    @property
    def _reduction(self) -> int:
        """The largest factor by which a JPEG can be decoded smaller, and lose no detail."""
        return int(min(2 ** int(math.log2(max(self.ratio * 1.01, 1))), self.tile.max_reduction))

    def _aligned(self, window: PixelBox) -> PixelBox | None:
        """Return the window in the file's pixels if the grids differ only by an integer shift."""
        left, top, right, bottom = window
        corners = np.array([[left, top], [right, top], [left, bottom], [right, bottom]], float)
        offsets = self.to_source(corners) - corners
        if np.abs(offsets - offsets[0].round()).max() > 0.01:
            return None
        x, y = offsets[0].round().astype(int).tolist()
        return window.moved(x, y)

    def _native(self, window: PixelBox, level: int | None = None, reduction: int = 1) -> Pixels:
        reader = partial(self.tile.bands.read, window=window, reduction=reduction)
        values, valid = self.handles.read(self.tile.location, reader, level)
        if self.tile.stretch:
            values = self.tile.stretch(values)
        return Pixels(values, valid)

    def _warped(self, window: PixelBox) -> Pixels:
        """Read from an overview, or decode at a smaller size, and resample the rest."""
        level, reduction = self._overview[1], self._reduction
        whole = self.handles.read(self.tile.location, extent, level)
        whole = PixelBox(*(edge // reduction for edge in whole))
        scale = np.divide(whole[2:], self.tile.grid.window[2:])
        ratio = self.ratio * scale[0]
        step = max(int(ratio * 1.01), 1)  # average by this integer factor; interpolate the rest

        origin, across, down = self._positions(window, scale / step)
        limit = np.divide(whole[2:], step)
        bounds = np.array([across.min(), down.min(), across.max(), down.max()]) + np.tile(origin, 2)
        cells = PixelBox.around(*bounds).grown(4).clipped(PixelBox.around(0, 0, *limit))
        if not cells.area:
            return Pixels.missing(window)
        native = self._native(cells.scaled(step).clipped(whole), level, reduction)
        source = averaged(native, step)

        low, high = -origin - SEAM_PX, limit - origin + SEAM_PX
        valid = (across > low[0]) & (across < high[0]) & (down > low[1]) & (down < high[1])
        x, y = (origin - cells[:2] - 0.5).astype(np.float32)  # OpenCV uses pixel centres
        maps = across + x, down + y
        if not source.valid.all():  # interpolation would smear missing pixels into their neighbours
            tainted = dilated(~source.valid, 1).view(np.uint8)
            valid &= _remap(tainted, maps, cv2.INTER_NEAREST) == 0
        rgb = source.rgb
        if (rest := ratio / step) > 1.2:
            rgb = np.asarray(cv2.GaussianBlur(rgb, (5, 5), 0.5 * math.sqrt(rest**2 - 1)))
        return Pixels(_remap(rgb, maps, cv2.INTER_CUBIC), valid)

    def _positions(self, window: PixelBox, scale: Points) -> tuple[Points, Map, Map]:
        """Return an origin, and each pixel's x and y from it in the scaled source.

        Subtracting the origin keeps the coordinates precise in float32.
        """
        lattice = PixelBox.around(*np.divide(window, MESH_STEP_PX)).grown(1)
        x, y = (np.arange(lattice[axis], lattice[axis + 2]) + 0.5 for axis in (0, 1))
        mesh = self.to_source(np.stack(np.meshgrid(x, y), axis=-1) * MESH_STEP_PX) * scale
        origin = mesh.min(axis=(0, 1)).round()
        fine = cv2.resize(
            (mesh - origin).astype(np.float32), None, fx=MESH_STEP_PX, fy=MESH_STEP_PX
        )
        across, down = cv2.split(fine[window.within(lattice.scaled(MESH_STEP_PX))])
        return origin, across, down


def averaged(pixels: Pixels, step: int) -> Pixels:
    """Return the pixels downsampled by averaging each `step` × `step` block."""
    if step == 1:
        return pixels
    below, beside = (-side % step for side in pixels.valid.shape)

    def shrunk(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        whole = cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REPLICATE)
        size = whole.shape[1] // step, whole.shape[0] // step
        return np.asarray(cv2.resize(whole, size, interpolation=cv2.INTER_AREA), np.uint8)

    return Pixels(shrunk(pixels.rgb), shrunk(pixels.valid * np.uint8(255)) > 191)


def _remap(image: NDArray[np.uint8], maps: tuple[Map, Map], method: int) -> NDArray[np.uint8]:
    return np.asarray(cv2.remap(image, *maps, method, borderMode=cv2.BORDER_REPLICATE), np.uint8)
