"""One date: a file or a mosaic of tiles, readable on any grid."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import shapely

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid, Points
from roofdiff.imagery import discovery
from roofdiff.imagery.access import Handles, read_file
from roofdiff.imagery.pixels import Pixels
from roofdiff.imagery.resample import Resampler
from roofdiff.imagery.stretch import Stretch
from roofdiff.imagery.tile import Tile

STRETCH_PROBES = (256, 4096, 65536)  # more, while they find too few valid pixels
STRETCH_PIXELS = 50_000


@dataclass(frozen=True)
class Scene:
    name: str  # safe to show and store
    tiles: tuple[Tile, ...]
    stretch: Stretch | None
    handles: Handles = field(default_factory=Handles, repr=False, compare=False)

    @classmethod
    def open(cls, source: StrPath, bands: Sequence[int] | None = None) -> "Scene":
        source = os.fspath(source)
        tiles = tuple(Tile.open(location, bands) for location in discovery.locate(source))
        located = any(tile.grid.crs for tile in tiles)
        for tile in tiles if len(tiles) > 1 else ():
            if not tile.is_placed or (located and not tile.grid.crs):
                cause = "has no georeference, so it cannot be placed among the other tiles"
                fix = "Give one image, or a glob that matches only the georeferenced tiles."
                raise RoofdiffError(tile.location, cause, fix)
        return cls(discovery.public(source), tiles, _stretch(tiles))

    @cached_property
    def grid(self) -> Grid:
        """The grid of the middle tile, which stands for them all."""
        return self.tiles[len(self.tiles) // 2].grid

    @property
    def is_placed(self) -> bool:
        return self.tiles[0].is_placed

    def with_grids(self, change: Callable[[Grid], Grid]) -> "Scene":
        return replace(self, tiles=tuple(replace(t, grid=change(t.grid)) for t in self.tiles))

    def footprint(self, grid: Grid) -> shapely.Geometry:
        """The ground that its tiles cover, in a grid's pixels."""
        return shapely.union_all(self.on(grid).outlines.geometries)

    def on(self, grid: Grid, displace: Callable[[Points], Points] | None = None) -> "View":
        return View(self, grid, displace)


@dataclass(frozen=True)
class View:
    """A scene as seen on one grid. `displace` says where each pixel is really to be found."""

    scene: Scene
    grid: Grid
    displace: Callable[[Points], Points] | None

    @cached_property
    def outlines(self) -> shapely.STRtree:
        return shapely.STRtree([tile.grid.outline_on(self.grid) for tile in self.scene.tiles])

    def read(self, window: PixelBox) -> Pixels:
        pixels = Pixels.missing(window)
        corners = np.reshape(window, (2, 2)).astype(float)
        reach = 1 + math.ceil(np.abs(self._displaced(corners) - corners).max() * 2)
        for index in sorted(self.outlines.query(shapely.box(*window.grown(reach)))):
            outline = self.outlines.geometries[index]
            part = PixelBox.around(*outline.bounds).grown(reach).clipped(window)
            if part.area:
                tile = self.scene.tiles[index]
                ratio = math.sqrt(tile.grid.window.area / outline.area)
                pixels.part(part.within(window)).cover(self._resampler(tile, ratio).read(part))
        return pixels

    def _displaced(self, points: Points) -> Points:
        return self.displace(points) if self.displace else points

    def _resampler(self, tile: Tile, ratio: float) -> Resampler:
        def to_source(points: Points) -> Points:
            return tile.grid.to_pixels(self.grid.to_map(self._displaced(points)), self.grid.crs)

        return Resampler(tile, self.scene.stretch, self.scene.handles, to_source, ratio)


def _stretch(tiles: Sequence[Tile]) -> Stretch | None:
    deep = [tile for tile in tiles if tile.bands.dtype != "uint8"]
    if not deep:
        return None
    for probes in STRETCH_PROBES:
        chosen = deep[:: math.ceil(4 * len(deep) / probes)]
        per_side = math.isqrt(probes // len(chosen))
        samples = np.concatenate(
            [read_file(t.location, partial(t.bands.sample, per_side=per_side)) for t in chosen]
        )
        if len(samples) >= STRETCH_PIXELS:
            break
    return Stretch.fitted(samples)
