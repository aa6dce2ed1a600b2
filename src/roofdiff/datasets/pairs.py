"""A labelled pair as three files, or a window of them."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

import shapely
from affine import Affine

from roofdiff.datasets.examples import Example, Label
from roofdiff.datasets.masks import read_mask
from roofdiff.errors import RoofdiffError
from roofdiff.geo.grid import LONGITUDE_LATITUDE, Grid, PixelBox
from roofdiff.imagery.access import read_file
from roofdiff.imagery.bands import extent
from roofdiff.imagery.layout import PixelSizes, lay_out
from roofdiff.imagery.pair import Pair
from roofdiff.imagery.scene import Scene


@dataclass(frozen=True)
class LabelledPair:
    name: str
    before: Path
    after: Path
    label: Path
    window: PixelBox | None = None
    ignore: int | None = None

    @property
    def scene(self) -> str:
        """`test_12` for the crop `test_12_0_256`. Each window of a large raster stands alone."""
        crop = None if self.window else re.fullmatch(r"(\D*\d+)(\D+\d+)+", self.name)
        return crop[1] if crop else self.name

    @property
    def extent(self) -> PixelBox:
        return self.window or read_file(self.label, extent)

    def piece(self, window: PixelBox) -> "LabelledPair":
        return replace(self, name=f"{self.name}_{window.left}_{window.top}", window=window)

    def read_label(self) -> Label:
        return read_mask(self.label, self.window, self.ignore)

    def open(self, sizes: PixelSizes, pixel_size: float | None, register: bool) -> Example:
        """The files lie pixel on pixel, whatever their georeferences say."""
        before, after = Scene.open(self.before), Scene.open(self.after)
        grid = Grid(*read_file(self.label, extent)[2:], Affine.identity())
        for scene in (before, after):
            if scene.grid.window != grid.window:
                ours, theirs = (f"{g.width} × {g.height}" for g in (scene.grid, grid))
                cause = f"is {ours} pixels, and its label {self.label} is {theirs}"
                raise RoofdiffError(scene.name, cause, "Make the three files one size.")
        window, placed, footprint = self.window or grid.window, after.grid, None
        if placed.crs:
            pixel_size = math.sqrt(math.prod(placed.ground_size()))
            footprint = shapely.transform(
                shapely.box(*window), lambda points: placed.to_map(points, LONGITUDE_LATITUDE)
            )
        before, after = (scene.with_grids(lambda _: grid) for scene in (before, after))
        layout = lay_out(before, after, sizes, pixel_size, None).cropped(window)
        return Example(Pair.aligned(layout, register, threads=1), self.read_label(), footprint)
