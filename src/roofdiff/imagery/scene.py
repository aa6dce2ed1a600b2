"""One image: a file or a mosaic of tiles, which can be read on any grid."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import shapely

from roofdiff._support.types import StrPath
from roofdiff.errors import public
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid, Points
from roofdiff.geo.locations import absolute, short_name
from roofdiff.imagery.access import Handles
from roofdiff.imagery.discovery import locate
from roofdiff.imagery.file_selection import imagery_among, rank
from roofdiff.imagery.overlaps import require_one_acquisition
from roofdiff.imagery.pixels import Pixels, mosaic
from roofdiff.imagery.radiometry import (
    MIN_BLUE_EVIDENCE,
    blue_evidence,
    has_unnamed_bands,
    with_band_order,
    with_stretches,
)
from roofdiff.imagery.resample import Resampler
from roofdiff.imagery.tile import Tile

Source = StrPath | Sequence[StrPath]  # a file, folder, glob or URL, or several of them


@dataclass(frozen=True)
class Scene:
    name: str  # as the user gave it, without any password
    tiles: tuple[Tile, ...]  # where they overlap, the first wins
    sources: tuple[str, ...]  # absolute locations, for reopening it
    left_out: tuple[str, ...] = ()  # notes on the files that were not used
    blueness: float | None = None  # its `blue_evidence`, if it has four unnamed bands
    handles: Handles = field(default_factory=Handles, repr=False, compare=False)

    @classmethod
    def open(
        cls,
        source: Source,
        bands: Sequence[int] | None = None,
        coarsest_m: float = math.inf,
        threads: int = 1,
    ) -> "Scene":
        """Open a source. Among several files, skips those with pixels over `coarsest_m` metres."""
        given = [source] if isinstance(source, str | os.PathLike) else source
        sources, notes = [os.fspath(one) for one in given], list[str]()
        name = public(sources[0]) + (f" and {len(sources) - 1} more" if sources[1:] else "")
        tiles = imagery_among(
            {one: locate(one) for one in sources}, bands, coarsest_m, notes, threads
        )
        unnamed = list(filter(has_unnamed_bands, tiles))
        blueness = blue_evidence(unnamed) if unnamed else None
        found_at = tuple(absolute(public(one)) for one in sources)
        scene = cls(name, tuple(with_stretches(tiles)), found_at, tuple(notes), blueness)
        if len(tiles) > 1:
            require_one_acquisition(scene.tiles, scene._read_tiles, name)
        return scene if blueness is None else scene.in_band_order(blueness)

    def in_band_order(self, blueness: float) -> "Scene":
        """Return the scene with any four unnamed bands read as BGR, if the evidence is strong."""
        tiles = (with_band_order(tile, blueness > MIN_BLUE_EVIDENCE) for tile in self.tiles)
        return replace(self, tiles=tuple(tiles))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out or assumed."""
        if not (tile := next(filter(has_unnamed_bands, self.tiles), None)):
            return self.left_out
        order = "blue, green, red" if tile.bands.rgb[0] == 3 else "red, green, blue"
        return *self.left_out, (
            f"The four bands of {short_name(tile.location)} have no names. From their values, "
            f"the first three were taken to be {order}. If that is wrong, pass --bands."
        )

    def _read_tiles(self, tiles: list[Tile], grid: Grid, window: PixelBox) -> Pixels:
        return replace(self, tiles=tuple(tiles)).on(grid).read(window)

    @cached_property
    def main(self) -> Tile:
        """The middle one of the best-ranked tiles. The output follows its CRS and pixel size."""
        best = [tile for tile in self.tiles if rank(tile) == rank(self.tiles[0])]
        return best[len(best) // 2]

    @property
    def grid(self) -> Grid:
        return self.main.grid

    @cached_property
    def fill_levels(self) -> frozenset[int]:
        """The levels, 0 (black) or 255 (white), that its tiles declare as nodata."""
        return frozenset(level for t in self.tiles if (level := t.bands.fill_level) is not None)

    @property
    def is_placed(self) -> bool:
        return self.tiles[0].is_placed

    def with_grids(self, change: Callable[[Grid], Grid]) -> "Scene":
        return replace(self, tiles=tuple(replace(t, grid=change(t.grid)) for t in self.tiles))

    def footprint(self, grid: Grid) -> shapely.Geometry:
        """Return the area that its tiles cover, in a grid's pixels."""
        return shapely.union_all([tile.grid.outline_on(grid) for tile in self.tiles])

    def tiles_near(self, grid: Grid, window: PixelBox) -> Iterator[tuple[Tile, shapely.Polygon]]:
        """Yield the tiles that may touch a window, best first, with their outlines on `grid`."""
        if grid.crs not in self._indexes:
            outlines = [tile.grid.outline_on(grid) for tile in self.tiles]
            self._indexes[grid.crs] = grid, shapely.STRtree(outlines)
        indexed, tree = self._indexes[grid.crs]
        for index in sorted(tree.query(grid.shape_on(indexed, shapely.box(*window)))):
            yield self.tiles[index], indexed.shape_on(grid, tree.geometries[index])

    @cached_property
    def _indexes(self) -> dict[str | None, tuple[Grid, shapely.STRtree]]:
        """A cache of spatial indexes of the tiles: one per CRS, since callers use many grids."""
        return {}

    def on(self, grid: Grid, displace: Callable[[Points], Points] | None = None) -> "View":
        return View(self, grid, displace)


@dataclass(frozen=True)
class View:
    """A scene on one grid. `displace` maps each pixel to the position that it is read from."""

    scene: Scene
    grid: Grid
    displace: Callable[[Points], Points] | None

    def read(self, window: PixelBox) -> Pixels:
        return mosaic(window, [(part, tile.read) for part, tile in self._parts(window)])

    def decoding_cost(self, window: PixelBox) -> float:
        """Return the highest `Resampler.decoding_cost` of the tiles in a window."""
        return max((tile.decoding_cost for _, tile in self._parts(window)), default=0)

    def _parts(self, window: PixelBox) -> Iterator[tuple[PixelBox, Resampler]]:
        """Yield the part of the window that each tile may cover and its resampler, best first."""
        corners = np.reshape(window, (2, 2)).astype(float)
        reach = 1 + math.ceil(np.abs(self._displaced(corners) - corners).max() * 2)
        for tile, outline in self.scene.tiles_near(self.grid, window.grown(reach)):
            part = PixelBox.around(*outline.bounds).grown(reach).clipped(window)
            if part.area:
                ratio = math.sqrt(tile.grid.window.area / outline.area)
                yield part, self._resampler(tile, ratio)

    def _displaced(self, points: Points) -> Points:
        return self.displace(points) if self.displace else points

    def _resampler(self, tile: Tile, ratio: float) -> Resampler:
        def to_source(points: Points) -> Points:
            return tile.grid.to_pixels(self.grid.to_map(self._displaced(points)), self.grid.crs)

        return Resampler(tile, self.scene.handles, to_source, ratio)
