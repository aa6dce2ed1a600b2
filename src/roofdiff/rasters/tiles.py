"""Cutting a block into the compressed tiles of a COG and its overviews, and joining them again.

A pixel is compressed once, where it is computed. A uniform piece is not compressed at all.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from isal import isal_zlib  # deflate, five times as fast as the standard library's
from numpy.typing import NDArray

from roofdiff.geo.box import PixelBox

TILE = 512
NODATA = 255

Bands = NDArray[np.uint8]  # band, height, width


class Piece(NamedTuple):
    """The part of a block that lies in one tile."""

    level: int  # 0 is full resolution, and each overview halves the one before
    window: PixelBox  # in that level's pixels
    data: bytes  # deflated pixels with their bands interleaved, or the one value of them all


def overview_windows(whole: PixelBox) -> list[PixelBox]:
    """Return a raster's extent at each level, down to one that fits in a tile."""
    levels = [whole]
    while max(levels[-1].shape) > TILE:
        levels.append(PixelBox(0, 0, *(max(side // 2, 1) for side in levels[-1][2:])))
    return levels


def cut(bands: Bands, window: PixelBox, whole: PixelBox) -> Iterator[Piece]:
    """Yield the pieces of a block at every level. `whole` is the raster's extent."""
    for level, extent in enumerate(overview_windows(whole)):
        # An overview takes the middle pixel of each square, so classes and nodata never mix.
        step = 2**level
        middles = [min((step - 1) // 2, side - 1) for side in whole[2:]]
        edges = np.subtract(window, middles * 2)
        sampled = PixelBox(*(-(-edges // step)).tolist()).clipped(extent)
        x, y = -edges[:2] % step
        values = bands[:, y::step, x::step]
        for tile in sampled.snapped(TILE).blocks(TILE) if sampled.area else []:
            part = tile.clipped(sampled)
            own = np.ascontiguousarray(values[:, *part.within(sampled)])
            if (lowest := int(own.min())) != NODATA:
                yield Piece(level, part, bytes([lowest]) if own.max() == lowest else deflated(own))


def joined(pieces: Iterable[Piece], window: PixelBox, count: int) -> Bands:
    """Return a window of `count` bands, with nodata where no piece lies."""
    bands = np.full((count, *window.shape), NODATA, np.uint8)
    for _, place, data in pieces:
        if not (part := place.clipped(window)).area:
            continue
        if len(data) == 1:
            bands[:, *part.within(window)] = data[0]
            continue
        pixels = np.frombuffer(isal_zlib.decompress(data, bufsize=count * place.area), np.uint8)
        pixels = pixels.reshape(*place.shape, count)[part.within(place)]
        bands[:, *part.within(window)] = cv2.split(pixels)
    return bands


def as_tile(pieces: list[Piece], count: int) -> bytes:
    """Return the pieces of one tile as a TIFF stores it."""
    _, place, data = pieces[0]
    if place.area < TILE**2:
        return deflated(joined(pieces, place.snapped(TILE), count))
    return _uniform_tile(data, count) if len(data) == 1 else data


@lru_cache(16)
def _uniform_tile(value: bytes, count: int) -> bytes:
    return isal_zlib.compress(value * (count * TILE**2))


def deflated(bands: Bands) -> bytes:
    return isal_zlib.compress(cv2.merge(list(bands)).data)
