"""Prescreening from overviews or scaled JPEG, to decode full resolution only around candidates."""

from collections.abc import Callable, Sequence

import numpy as np

from roofdiff.geo.box import PixelBox
from roofdiff.imagery.collars import may_have_fill
from roofdiff.imagery.pixels import Image, shrunk
from roofdiff.imagery.scene import View
from roofdiff.imagery.single import Imagery
from roofdiff.inference.description import STRIDE
from roofdiff.inference.rectangles import cover

# Reading at the prescreening model's own resolution would pass it the noise of overviews that were
# made without averaging, as gdaladdo makes them by default.
REDUCTION = 2

Adjustment = Callable[[Image], Image]


class DeferredImage:
    """A window of an image, whose pixels are read when they are first sliced."""

    def __init__(self, view: View, window: PixelBox, overview: Image, adjust: Adjustment) -> None:
        self.shape, self.overview = (*window.shape, 3), overview
        self._view, self._window, self.adjust = view, window, adjust
        self._pixels = np.empty(self.shape, np.uint8)
        self._missing = np.ones(np.floor_divide(window.shape, STRIDE), bool)

    def __getitem__(self, where: tuple[slice, slice]) -> Image:
        (top, bottom, _), (left, right, _) = map(slice.indices, where, self.shape)
        box = np.divide([left, top, right, bottom], STRIDE)
        for cells in cover(self._missing, PixelBox.around(*box)):
            part = cells.scaled(STRIDE).moved(*self._window[:2])
            self._pixels[part.within(self._window)] = self.adjust(self._view.read(part).rgb)
            self._missing[cells.top : cells.bottom, cells.left : cells.right] = False
        return self._pixels[where]

    def picture(self, part: PixelBox) -> Image:
        """Return a part of the window, from the overview."""
        left, top, right, bottom = np.floor_divide(part.relative_to(self._window), REDUCTION)
        return self.overview[top:bottom, left:right]


Source = Image | DeferredImage


def reduced(image: Source, size: Sequence[int]) -> Image:
    """Return an image at (width, height), without reading a deferred one."""
    if isinstance(image, DeferredImage):
        return image.adjust(shrunk(image.overview, size))
    return shrunk(image, size)


def deferred(
    imagery: Imagery, window: PixelBox, adjustments: Sequence[Adjustment]
) -> list[DeferredImage] | None:
    """Return a window of each image, or None if it is to be read whole.

    That is so if a lower resolution is no cheaper to decode, and near nodata, whose edge only full
    resolution shows.
    """
    working = imagery.layout.working
    grid, images = working.cropped(window).resized(1 / REDUCTION), []
    views = list(zip(imagery.on(working), imagery.on(grid), strict=True))
    if any(side % STRIDE for side in window.shape) or any(
        small.decoding_cost(grid.window) >= view.decoding_cost(window) for view, small in views
    ):
        return None
    for (view, small), adjust in zip(views, adjustments, strict=True):
        pixels = small.read(grid.window)
        if not pixels.valid.all() or may_have_fill(small, pixels, REDUCTION):
            return None
        images.append(DeferredImage(view, window, pixels.rgb, adjust))
    return images
