"""Selecting the imagery among input files that also include elevation, masks and previews."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from roofdiff._support.parallel import on_threads
from roofdiff.errors import BandsError, FormatError, RoofdiffError
from roofdiff.geo.locations import short_name
from roofdiff.imagery.access import read_file
from roofdiff.imagery.tile import Tile, read_last_pixel

MASK, MEASUREMENTS, GREY, COLOUR = range(4)  # file contents, from least to most useful
MAX_MASK_VALUES = 8  # a single band with at most this many distinct values is a mask
MAX_NAMED_FILES = 5  # files that a note names


def imagery_among(
    found: Mapping[str, Sequence[str]],
    bands: Sequence[int] | None,
    coarsest_m: float,
    notes: list[str],
    threads: int,
) -> list[Tile]:
    """Return the tiles that hold imagery, best first. Appends the skipped files to `notes`.

    `found` has the files of each source that the user gave.
    """
    tiles, unreadable = _open_images(found, bands, threads)

    def keep(wanted: Callable[[Tile], bool], reason: str) -> None:
        """Drop unwanted tiles. If none is wanted, keep all, so a later check reports why."""
        if any(kept := [wanted(tile) for tile in tiles]) and not all(kept):
            notes.append(
                _left_out([t.location for t, k in zip(tiles, kept, strict=True) if not k], reason)
            )
            tiles[:] = [tile for tile, k in zip(tiles, kept, strict=True) if k]

    if len(tiles) > 1 or unreadable:
        keep(lambda tile: tile.is_placed, "no georeference")
        keep(lambda tile: tile.grid.crs is not None, "no CRS")
        keep(lambda tile: _pixel_size(tile) <= coarsest_m * 1.001, "too coarse")
        contents = {tile.location: _content(tile) for tile in tiles}
        best = max(contents.values(), default=MASK)
        if unreadable and (best < GREY or not tiles[0].is_placed):
            raise unreadable[0]
        if unreadable:
            notes.append(_left_out([e.subject for e in unreadable], "no red, green and blue bands"))
        reason = "not in colour" if best == COLOUR else "not imagery"
        keep(lambda tile: contents[tile.location] == best, reason)
    if len(tiles) > 1 and not tiles[0].is_placed:
        cause = "has no georeference, so it cannot be placed among the other tiles"
        fix = "Pass one image, or georeferenced tiles. For folders of pairs, use roofdiff predict."
        raise RoofdiffError(tiles[0].location, cause, fix)
    if not tiles[0].is_placed:
        read_file(tiles[0].location, read_last_pixel)
    return sorted(tiles, key=rank)


def _open_images(
    found: Mapping[str, Sequence[str]], bands: Sequence[int] | None, threads: int
) -> tuple[list[Tile], list[BandsError]]:
    """Return the files that GDAL opens as images, and errors for those whose bands are unknown."""

    def opened(location: str) -> Tile | RoofdiffError:
        try:
            return Tile.open(location, bands)
        except RoofdiffError as error:
            return error

    locations = list(dict.fromkeys(chain(*found.values())))
    results = dict(zip(locations, on_threads(opened, locations, threads), strict=True))
    sidecars = {name for t in results.values() if isinstance(t, Tile) for name in t.sidecars}
    results = {name: result for name, result in results.items() if name not in sidecars}
    tiles = [tile for tile in results.values() if isinstance(tile, Tile)]
    endings = {Path(tile.location).suffix.lower() for tile in tiles}
    for source, files in found.items():
        errors = {file: e for file in files if isinstance(e := results.get(file), RoofdiffError)}
        for file, error in errors.items():
            # A file in no known format is a damaged tile if its name ends as that of an image does.
            is_other = isinstance(error, FormatError) and Path(file).suffix.lower() not in endings
            if len(files) == 1 or not (is_other or isinstance(error, BandsError)):
                raise error
        if all(isinstance(errors.get(file), FormatError) for file in files):
            fix = "Pass an image or its tiles. A footprint layer must be in one file."
            raise FormatError(source, "holds no image", fix)
    names = (
        {Path(tile.location).resolve() for tile in tiles}
        if any(t.sources for t in tiles)
        else set()
    )
    # A VRT of the tiles beside it would have them read twice.
    tiles = [
        tile for tile in tiles if not any(Path(name).resolve() in names for name in tile.sources)
    ]
    return tiles, [error for error in results.values() if isinstance(error, BandsError)]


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
