"""The overview of the after image, assembled from blocks so that it need not be read again."""

from collections.abc import Iterable

import cv2
import numpy as np

from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid
from roofdiff.imagery.pixels import Image, jpeg, shrunk

OVERVIEW_SIDE = 1400


def overview_grid(grid: Grid) -> Grid:
    return grid.resized(min(OVERVIEW_SIDE / max(grid.window.shape), 1))


def preview(image: Image, window: PixelBox, grid: Grid) -> bytes:
    """Return a window's part of the overview as a JPEG, or b"" if it is too small."""
    place = _place(window, grid)
    return jpeg(shrunk(image, place.shape[::-1])) if place.area else b""


def joined(previews: Iterable[tuple[PixelBox, bytes]], grid: Grid) -> bytes:
    whole = overview_grid(grid).window
    picture = np.zeros((*whole.shape, 3), np.uint8)
    for window, data in previews:
        part = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)
        picture[_place(window, grid).within(whole)] = np.asarray(part)
    return jpeg(picture)


def _place(window: PixelBox, grid: Grid) -> PixelBox:
    scale = np.divide(overview_grid(grid).window[2:], grid.window[2:])
    return PixelBox(*(np.tile(scale, 2) * window).round().astype(int).tolist())
