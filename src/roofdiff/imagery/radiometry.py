"""Guessing the order of unlabelled bands, and fitting 8-bit stretches to groups of tiles."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roofdiff.geo.locations import short_name
from roofdiff.imagery.stretch import BULK_PERCENTILES, Stretch
from roofdiff.imagery.tile import Tile

SAMPLE_WINDOW_COUNTS = (256, 4096, 65536)  # tried in turn, until enough valid pixels are sampled
MIN_SAMPLED_PIXELS = 50_000
MAX_BRIGHTNESS_RATIO = 5  # a tile this much brighter than the next has another bit depth
# Bands are read as BGR if band 1 / band 3 is below this ratio, keyed by whether they are 8-bit.
# 8-bit aerial surveys are usually RGB, so they need stronger evidence than raw satellite data.
MIN_RED_BLUE_RATIO = {True: 0.95, False: 1.0}


def with_band_order(tiles: list[Tile], notes: list[str]) -> list[Tile]:
    """Return the tiles with four unlabelled bands set to RGB or BGR order, and add to `notes`.

    After haze correction nearly all land is brighter in red than in blue, which decides the order.
    """
    unnamed = [t for t in tiles if t.bands.count == 4 and t.bands.chosen_by == "file order"]
    if not unnamed:
        return tiles
    pixels = _samples(unnamed)
    haze = Stretch.fitted(pixels)
    first, _, third = np.nanmean(haze(pixels) - 9.0, axis=0) if len(pixels) else (1, 1, 1)
    blue_first = first / third < MIN_RED_BLUE_RATIO[unnamed[0].bands.dtype == "uint8"]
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
    """Return the tiles with one stretch per data type and value range. 8-bit tiles get none."""
    by_type = defaultdict(list)
    for tile in tiles:
        if tile.bands.dtype != "uint8":
            by_type[tile.bands.dtype].append(tile)
    stretches: dict[str, Stretch] = {}
    for kind in (kind for same_type in by_type.values() for kind in _by_range(same_type)):
        stretches |= dict.fromkeys((t.location for t in kind), Stretch.fitted(_samples(kind)))
    return [replace(tile, stretch=stretches.get(tile.location)) for tile in tiles]


def _by_range(tiles: list[Tile]) -> list[list[Tile]]:
    """Group tiles by brightness, splitting at each jump of over `MAX_BRIGHTNESS_RATIO`."""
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
    steps = (
        np.flatnonzero(levels[order][1:] > MAX_BRIGHTNESS_RATIO * np.abs(levels[order][:-1])) + 1
    )
    return [[tiles[index] for index in sorted(kind)] for kind in np.split(order, steps)]


def _samples(tiles: list[Tile]) -> NDArray[Any]:
    for probes in SAMPLE_WINDOW_COUNTS:
        chosen = tiles[:: math.ceil(4 * len(tiles) / probes)]
        samples = np.concatenate(
            [tile.sample(math.isqrt(probes // len(chosen))) for tile in chosen]
        )
        if len(samples) >= MIN_SAMPLED_PIXELS:
            break
    return samples
