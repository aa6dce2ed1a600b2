"""One image: a file or a mosaic of tiles, which can be read on any grid."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import shapely

from roofdiff._support.types import StrPath
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid, Points
from roofdiff.geo.locations import absolute, public
from roofdiff.imagery.access import Handles
from roofdiff.imagery.discovery import locate
from roofdiff.imagery.file_selection import imagery_among, rank
from roofdiff.imagery.pixels import Pixels, mosaic
from roofdiff.imagery.radiometry import with_band_order, with_stretches
from roofdiff.imagery.resample import Resampler
from roofdiff.imagery.tile import Tile

Source = StrPath | Sequence[StrPath]  # a file, folder, glob or URL, or several of them


@dataclass(frozen=True)
class Scene:
    name: str  # as the user gave it, without any password
    tiles: tuple[Tile, ...]  # where they overlap, the first wins
    sources: tuple[str, ...]  # absolute locations, for reopening it
    notes: tuple[str, ...] = ()  # what was left out or assumed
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
        locations = dict.fromkeys(location for one in sources for location in locate(one))
        tiles = imagery_among(list(locations), bands, coarsest_m, notes, threads)
        tiles = with_stretches(with_band_order(tiles, notes))
        name = public(sources[0]) + (f" and {len(sources) - 1} more" if sources[1:] else "")
        found_at = tuple(absolute(public(one)) for one in sources)
        return cls(name, tuple(tiles), found_at, tuple(notes))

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
