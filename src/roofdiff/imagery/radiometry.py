"""What a mosaic's values mean: the order of unnamed bands, and a stretch for each kind of tile."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roofdiff.geo.locations import short_name
from roofdiff.imagery.stretch import BULK_PERCENTILES, Stretch
from roofdiff.imagery.tile import Tile

PROBES = (256, 4096, 65536)  # small windows to sample; more, while they find too few valid pixels
ENOUGH_PIXELS = 50_000
OTHER_SCALE = 5  # times brighter than the next tile: another bit depth, and not other ground
# Red over blue, under which the bands are taken to be the other way round. Aerial surveys deliver
# bytes with red first, so those need stronger evidence than a satellite's raw values.
BLUE_FIRST = {True: 0.95, False: 1.0}


def with_band_order(tiles: list[Tile], notes: list[str]) -> list[Tile]:
    """Four unnamed bands come as red, green, blue, infrared, or with blue first.

    Above its haze, nearly all land reflects more red than blue, which tells the two apart.
    """
    unnamed = [t for t in tiles if t.bands.count == 4 and t.bands.chosen_by == "file order"]
    if not unnamed:
        return tiles
    pixels = _samples(unnamed)
    haze = Stretch.fitted(pixels)
    first, _, third = np.nanmean(haze(pixels) - 9.0, axis=0) if len(pixels) else (1, 1, 1)
    blue_first = first / third < BLUE_FIRST[unnamed[0].bands.dtype == "uint8"]
    order = "blue, green, red" if blue_first else "red, green, blue"
    notes.append(
        f"The four bands of {short_name(unnamed[0].location)} have no names; by their values, the "
        f"first three were taken to be {order}. Give --bands if they are not."
    )
    turned = {tile.location for tile in unnamed if blue_first}
    return [
        replace(t, bands=replace(t.bands, rgb=(3, 2, 1), chosen_by="pixel values"))
        if t.location in turned
        else t
        for t in tiles
    ]


def with_stretches(tiles: list[Tile]) -> list[Tile]:
    """Tiles of one data type and about one range share a stretch. Bytes need none."""
    by_type = defaultdict(list)
    for tile in tiles:
        if tile.bands.dtype != "uint8":
            by_type[tile.bands.dtype].append(tile)
    stretches: dict[str, Stretch] = {}
    for kind in (kind for same_type in by_type.values() for kind in _by_range(same_type)):
        stretches |= dict.fromkeys((t.location for t in kind), Stretch.fitted(_samples(kind)))
    return [replace(tile, stretch=stretches.get(tile.location)) for tile in tiles]


def _by_range(tiles: list[Tile]) -> list[list[Tile]]:
    if len(tiles) == 1:
        return [tiles]
    samples = (np.nan_to_num(tile.sample(per_side=3)) for tile in tiles)
    levels = np.array(
        [np.percentile(s, BULK_PERCENTILES[1]) if len(s) else np.nan for s in samples]
    )
    if np.isnan(levels).all():
        return [tiles]
    levels[np.isnan(levels)] = np.nanmedian(levels)  # a tile that is nearly empty
    order = np.argsort(levels, kind="stable")
    steps = np.flatnonzero(levels[order][1:] > OTHER_SCALE * np.abs(levels[order][:-1])) + 1
    return [[tiles[index] for index in sorted(kind)] for kind in np.split(order, steps)]


def _samples(tiles: list[Tile]) -> NDArray[Any]:
    for probes in PROBES:
        chosen = tiles[:: math.ceil(4 * len(tiles) / probes)]
        samples = np.concatenate(
            [tile.sample(math.isqrt(probes // len(chosen))) for tile in chosen]
        )
        if len(samples) >= ENOUGH_PIXELS:
            break
    return samples
