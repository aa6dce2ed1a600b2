"""Guessing the order of unlabelled bands, and fitting 8-bit stretches to groups of tiles."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roofdiff.imagery.stretch import BULK_PERCENTILES, DARKEST, Stretch
from roofdiff.imagery.tile import Tile

SAMPLE_WINDOW_COUNTS = (256, 4096, 65536)  # tried in turn, until enough valid pixels are sampled
MIN_SAMPLED_PIXELS = 50_000
MAX_BRIGHTNESS_RATIO = 5  # a tile this much brighter than the next has another bit depth
MIN_BLUE_EVIDENCE = 0.04  # of `blue_evidence`; RGB land scenes are typically at -0.15


def has_unnamed_bands(tile: Tile) -> bool:
    """Return whether a tile has four bands, which could be RGB or BGR with near infrared."""
    bands = tile.bands
    return (
        bands.count == 4 and not bands.alpha and bands.chosen_by in ("file order", "pixel values")
    )


def blue_evidence(tiles: list[Tile]) -> float:
    """Return how strongly the pixel values suggest that the first band is blue, and not red.

    Bright land reflects more red than blue, and haze adds more to blue than to red. Only the
    brightest quarter of the pixels counts, so that water does not.
    """
    pixels = _samples(tiles)
    if not len(pixels):
        return 0
    stretch = replace(Stretch.fitted(pixels), gains=(1, 1, 1))
    clear = stretch(pixels) - (DARKEST - 1.0)
    brightness = clear.sum(axis=1)
    first, _, third = clear[brightness >= np.percentile(brightness, 75)].mean(axis=0).clip(1)
    haze = (stretch.haze[0] - stretch.haze[2]) / (stretch.high - stretch.low)
    return math.log(third / first) + haze / 2


def with_band_order(tile: Tile, blue_first: bool) -> Tile:
    """Return a tile with any four unnamed bands read as BGR or as RGB."""
    rgb, chosen_by = ((3, 2, 1), "pixel values") if blue_first else ((1, 2, 3), "file order")
    if not has_unnamed_bands(tile) or tile.bands.rgb == rgb:
        return tile
    stretch = tile.stretch and tile.stretch.reversed()
    return replace(tile, bands=replace(tile.bands, rgb=rgb, chosen_by=chosen_by), stretch=stretch)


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
