"""Selecting the imagery among input files that also include elevation, masks and previews."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from roofdiff._support.parallel import on_threads
from roofdiff.errors import BandsError, RoofdiffError
from roofdiff.geo.locations import short_name
from roofdiff.imagery.tile import Tile

MASK, MEASUREMENTS, GREY, COLOUR = range(4)  # file contents, from least to most useful
MAX_MASK_VALUES = 8  # a single band with at most this many distinct values is a mask
MAX_NAMED_FILES = 5  # files that a note names


def imagery_among(
    locations: Sequence[str],
    bands: Sequence[int] | None,
    coarsest_m: float,
    notes: list[str],
    threads: int,
) -> list[Tile]:
    """Return the tiles that hold imagery, best first. Appends the skipped files to `notes`."""

    def opened(location: str) -> Tile | BandsError:
        try:
            return Tile.open(location, bands)
        except BandsError as error:
            return error

    found = dict(zip(locations, on_threads(opened, locations, threads), strict=True))
    tiles = [tile for tile in found.values() if isinstance(tile, Tile)]
    unreadable = {name: error for name, error in found.items() if isinstance(error, BandsError)}
    if len(locations) == 1 and tiles:
        return tiles

    def keep(wanted: Callable[[Tile], bool], reason: str) -> None:
        """Drop unwanted tiles. If none is wanted, keep all, so a later check reports why."""
        if any(kept := [wanted(tile) for tile in tiles]) and not all(kept):
            notes.append(
                _left_out([t.location for t, k in zip(tiles, kept, strict=True) if not k], reason)
            )
            tiles[:] = [tile for tile, k in zip(tiles, kept, strict=True) if k]

    keep(lambda tile: tile.is_placed, "no georeference")
    keep(lambda tile: tile.grid.crs is not None, "no CRS")
    keep(lambda tile: _pixel_size(tile) <= coarsest_m * 1.001, "too coarse")
    contents = {tile.location: _content(tile) for tile in tiles}
    best = max(contents.values(), default=MASK)
    if unreadable and (best < GREY or not tiles[0].is_placed):
        raise next(iter(unreadable.values()))
    if unreadable:
        notes.append(_left_out(list(unreadable), "no red, green and blue bands"))
    keep(
        lambda tile: contents[tile.location] == best,
        "not in colour" if best == COLOUR else "no picture",
    )
    if len(tiles) > 1 and not tiles[0].is_placed:
        cause = "has no georeference, so it cannot be placed among the other tiles"
        fix = "Give one image, or georeferenced tiles. For folders of pairs, use roofdiff predict."
        raise RoofdiffError(tiles[0].location, cause, fix)
    return sorted(tiles, key=rank)


def rank(tile: Tile) -> tuple[int, bool]:
    """Return a sort key: finer resolution first, in powers of two; then 8-bit before others."""
    size = _pixel_size(tile)
    return round(math.log2(size)) if 0 < size < math.inf else 0, tile.bands.dtype != "uint8"


def _pixel_size(tile: Tile) -> float:
    return max(tile.grid.ground_size() if tile.grid.crs else tile.grid.resolution)


def _content(tile: Tile) -> int:
    if len(set(tile.bands.rgb)) == 3:
        return COLOUR
    pixels = tile.sample(per_side=4)
    if len(np.unique(pixels.sum(axis=1))) <= MAX_MASK_VALUES:
        return MASK
    if np.ptp(pixels, axis=1).any():  # a palette
        return COLOUR
    return GREY if np.dtype(tile.bands.dtype).kind == "u" else MEASUREMENTS


def _left_out(locations: list[str], reason: str) -> str:
    more = (
        f" and {len(locations) - MAX_NAMED_FILES} more" if len(locations) > MAX_NAMED_FILES else ""
    )
    return f"Left out ({reason}): {', '.join(map(short_name, locations[:MAX_NAMED_FILES]))}{more}."
